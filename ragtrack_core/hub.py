"""Pretrained models from the Hugging Face hub, read from the local cache whenever they are there."""

import re
from dataclasses import dataclass
from pathlib import Path

from ragtrack_core.errors import WeightsError, first_line

# No pickles and no Python: nothing that is downloaded can run.
_SUPPORT_FILES = ["*.json", "*.txt", "*.jinja", "*.model"]
_LONGEST_TIMEOUT = 86_400
"""The hub's client overflows on the huge values that people set to mean `never`."""


def _is_complete(files: list[Path]) -> bool:
    shards = files and re.search(r"-of-(\d+)", files[0].name)
    return len(files) >= (int(shards[1]) if shards else 1)


@dataclass(frozen=True)
class HubModel:
    """A hub repository or a local folder, and a pattern for the weights wanted from it."""

    name: str
    weights: str = "model*.safetensors"

    def local_folder(self) -> Path | None:
        """Where it is on this machine, if it is."""
        if Path(self.name).expanduser().is_dir():
            return Path(self.name).expanduser()
        try:
            return self._snapshot(local_only=True)
        except Exception:  # The client's errors share no base class.
            return None

    def folder(self) -> Path:
        try:
            # The cache comes first: asking the hub would stall a robot that has no network.
            return self.local_folder() or self._snapshot(local_only=False)
        except Exception as error:  # The client passes on its HTTP library's own errors.
            raise WeightsError(
                f"{self.name} is not on this machine and could not be downloaded ({first_line(error)}). "
                "Run `ragtrack download` once with a network."
            ) from error

    def _snapshot(self, local_only: bool) -> Path:
        from huggingface_hub import constants, snapshot_download

        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
        # The weights come last, so that having them means having everything.
        for patterns in (_SUPPORT_FILES, [self.weights]):
            folder = Path(snapshot_download(self.name, allow_patterns=patterns, local_files_only=local_only))
        if not _is_complete(list(folder.glob(self.weights))):
            raise WeightsError(f"it has no {self.weights}")
        return folder

    def file(self) -> Path:
        return self.folder() / self.weights


DINOV2 = HubModel("facebook/dinov2-small", "model.safetensors")
CLIP = HubModel("timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors")
CLIP_WORDS = HubModel(CLIP.name, "tokenizer.json")
DETECTOR = HubModel("google/owlvit-base-patch32")
MATCHER = HubModel("google/siglip-base-patch16-224")
OUTLINER = HubModel("facebook/sam2.1-hiera-tiny")
DEFAULTS = (DINOV2, CLIP, DETECTOR, MATCHER, OUTLINER)
