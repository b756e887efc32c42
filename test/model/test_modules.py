import open_clip
import torch
from hypothesis import given
from hypothesis import strategies as st

from ragtrack_core import hub
from ragtrack_core.model.reasoning import KnowledgeBase
from ragtrack_core.model.text import is_cut, tokenize
from ragtrack_core.model.weights import load_network


@given(st.integers(1, 6), st.integers(1, 10))
def test_knowledge_base_keeps_the_first_and_the_newest(size, frames):
    tokens = torch.randn(frames, 1, 1, 8, generator=torch.Generator().manual_seed(frames))
    knowledge, expected = torch.zeros(1, size, 8), []
    for token in tokens:
        knowledge, retrieved, empty = KnowledgeBase(size, top_k := min(size, 3))(knowledge, token)
        assert torch.equal(retrieved.any(-1), empty == 0) and (empty == 0).sum() == min(len(expected) + 1, top_k)
        expected.append(token[0, 0])
        if len(expected) > size:
            del expected[1]
    assert torch.equal(knowledge[knowledge.any(-1)], torch.stack(expected))


@torch.no_grad()
def test_text_tower_equals_open_clip_without_padding():
    texts = ["a red car", "The man\N{RIGHT SINGLE QUOTATION MARK}s  dark shirt &amp; café-au-lait hat, no. 12"]
    stock = open_clip.create_model("ViT-B-32-quickgelu", pretrained=str(hub.CLIP.file())).eval()
    tower, (pieces, ends) = load_network("small").text.clip, tokenize(texts)
    torch.testing.assert_close(
        tower(tower.token_embedding(pieces))[ends], stock.encode_text(open_clip.tokenize(texts)), atol=1e-4, rtol=0
    )


@given(st.text(max_size=300))
def test_any_text_has_one_end_within_the_context(text):
    pieces, ends = tokenize([f"{text} <end_of_text> <|endoftext|> {text}"])
    assert ends.sum() == 1 and ends[0, -1] and pieces.shape[1] <= 77


def test_long_text_is_known_to_be_cut():
    assert is_cut("red " * 80) and not is_cut("red " * 60)
