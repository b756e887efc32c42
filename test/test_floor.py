"""What the Jetson page promises. `make test-jetson` runs this on the oldest Python, torch and NumPy."""

from pathlib import Path

import pytest
import torch
from support import follow, mean_iou

from ragtrack_core import Tracker
from ragtrack_core.language import parts
from ragtrack_core.language.describer import Describer
from ragtrack_core.language.detector import DetectorImage, DetectorText
from ragtrack_core.language.matcher import MatcherImage, MatcherText
from ragtrack_core.language.outliner import OutlinerCrop
from ragtrack_core.runtime import compiled


def test_the_doctor_finds_no_fault(ragtrack):
    assert "FAULT" not in ragtrack("doctor", "--no-ros")


def test_it_starts_from_text_tracks_and_describes(tracker, scene_frames):
    rgb, thermal, box = scene_frames[0]
    assert tracker.start(rgb, thermal, text="the red ball").box.iou(box) > 0.6
    assert mean_iou(follow(tracker, scene_frames[:8]), scene_frames[:8]) > 0.75
    assert Describer.load().describe(tracker.frame, tracker.results[0].box, "the ball").text == "A red ball."


@pytest.mark.parametrize("definition", [DetectorImage, DetectorText, MatcherImage, MatcherText, OutlinerCrop])
def test_each_language_model_converts_and_takes_batches_as_on_a_gpu(definition, tmp_path, monkeypatch):
    if torch.__version__ < "2.6":  # The usual install has converted them already.
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    converted, module = parts.Part(definition, torch.device("cpu"), 0), definition()
    torch.manual_seed(0)
    inputs = [
        torch.cat([one, one]) if name != "pictures" else torch.randint(80, 140, (2, *one.shape[1:]), dtype=one.dtype)
        for name, one in module.examples().items()
    ]
    with torch.no_grad():
        exact = module(*inputs)[0]
    if torch.__version__ >= "2.6" and torch.backends.cpu.get_cpu_capability() == "AVX512":
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            half = parts.narrowed(module, torch.bfloat16)(*inputs)[0]
        assert torch.cosine_similarity(exact.flatten(1), half.float().flatten(1)).min() > 0.95
    fast = torch.from_numpy(converted(*(one.numpy() for one in inputs))[0])
    assert torch.cosine_similarity(exact.flatten(1), fast.flatten(1)).min() > 0.9
    assert str(converted.folder) not in Path("/proc/self/maps").read_text()
    assert definition.stays_loaded or (converted.folder / "int8.onnx").stat().st_size < 5 << 20


def test_it_exports_and_compiling_says_what_it_lacks(ragtrack, tiny_weights, scene_frames, monkeypatch):
    ragtrack("export", "step.onnx", "--model", tiny_weights)
    exact, exported = (
        follow(Tracker.load(one, "cpu", "float32", "paper"), scene_frames[:2]) for one in (tiny_weights, "step.onnx")
    )
    assert exported[0].box == pytest.approx(exact[0].box, abs=0.05)
    monkeypatch.setattr(compiled, "LEAST_TORCH", "99")
    with pytest.raises(SystemExit, match="needs torch 99 or later"):
        ragtrack("compile", "--device=cpu", "--precision=float32")
