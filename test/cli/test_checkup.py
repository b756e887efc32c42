from pathlib import Path

import pytest
import torch

from ragtrack_core.checkup import gpu_report, install


def test_the_doctor_says_what_to_do(ragtrack, monkeypatch, tmp_path, capsys):
    (tegra := tmp_path / "nv_tegra_release").touch()
    monkeypatch.setattr(install, "TEGRA", tegra)
    monkeypatch.setattr(install, "_installed", lambda name: True)
    monkeypatch.setitem(install.FLOORS, "torch", "99")
    monkeypatch.setattr("transformers.is_torch_available", lambda: False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="fault"):
        ragtrack("doctor", "--no-ros")
    printed = capsys.readouterr().out
    for advice in ("requirements-jetson.txt", "transformers<5", "pip uninstall", "FAULT  GPU", "ragtrack download"):
        assert advice in printed


def test_the_gpu_report_says_plainly_when_there_is_none(ragtrack, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="there is no GPU"):
        ragtrack("gpu-report")
    assert not Path("results").exists()


def test_every_trial_of_the_gpu_report_runs(ragtrack, monkeypatch):
    """On the CPU's backends where there is no GPU. One trial gets its own process, and the rest are spared that."""
    apart, device = gpu_report._within, "cuda" if torch.cuda.is_available() else "cpu"
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(
        gpu_report, "_within", lambda seconds, trial: apart(seconds, trial) if "compile" in str(trial) else trial()
    )
    monkeypatch.setattr("ragtrack_core.checkup.trials._PARITY_FRAMES", 2)
    monkeypatch.setattr("ragtrack_core.checkup.trials.MAX_TARGETS", 3)
    ragtrack("gpu-report", "--device", device, "--repeats=2", "-o", "report.md")
    report = Path("report.md").read_text()
    assert report.count("| ok |") >= 2 and all(part in report for part in ("1920x1080", "a text request", "3 targets"))
