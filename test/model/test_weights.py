import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from ragtrack_core import InputError, WeightsError, hub
from ragtrack_core.model.torch_file import read_state_dict
from ragtrack_core.model.weights import load_network, named_file, save_network


def rewritten(source, target, change):
    with safe_open(source, "pt") as file:
        metadata = file.metadata()
    tensors = {name: tensor.clone() for name, tensor in load_file(source).items()}
    change(tensors, metadata)
    save_file(tensors, target, metadata)
    return target


def test_shipped_weights_survive_a_round_trip_and_stay_small(tmp_path):
    save_network(load_network("small"), tmp_path / "again.safetensors", torch.float16)
    torch.testing.assert_close(
        load_file(tmp_path / "again.safetensors"), load_file(named_file("small")), rtol=0, atol=0
    )
    assert named_file("small").stat().st_size < 20e6


def configured(**fields):
    return lambda _, metadata: metadata.update(config=json.dumps(json.loads(metadata["config"]) | fields))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda tensors, _: tensors.pop("search_position"), "lacks search_position"),
        (lambda tensors, _: tensors.update(search_position=torch.zeros(3)), "search_position is"),
        (lambda tensors, _: tensors["search_position"].fill_(torch.nan), "NaN"),
        (lambda _, metadata: metadata.update(version="2"), "format version 2"),
        (lambda _, metadata: metadata.update(config="[]"), "damaged configuration"),
        (configured(width=2**70), "width must be a whole number"),
        (configured(patch=-1), "patch must be a whole number"),
        (configured(head_widths=[8, 1e30]), "head_widths must be a whole number"),
        (configured(heads=5), "heads must divide width"),
        (lambda _, metadata: metadata.pop("format"), "not of ragtrack weights"),
    ],
)
def test_wrong_weights_name_the_file_and_the_cause(tiny_weights, tmp_path, change, cause):
    with pytest.raises(WeightsError, match=f"bad.safetensors.*{cause}"):
        load_network(rewritten(tiny_weights, tmp_path / "bad.safetensors", change))


def test_missing_truncated_and_foreign_files(tiny_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    torch.save({"net": {"layer.weight": torch.ones(9000)}}, other := tmp_path / "other.pth")
    (tmp_path / "cut.pth").write_bytes(other.read_bytes()[:5000])
    (tmp_path / "cut.safetensors").write_bytes(tiny_weights.read_bytes()[:50_000])
    causes = {"gone.pth": "not a file", "cut.pth": "truncated", "cut.safetensors": "truncated", "other.pth": "lacks"}
    for name, cause in causes.items():
        with pytest.raises(WeightsError, match=f"{name}.*{cause}"):
            load_network(tmp_path / name)
    with pytest.raises(WeightsError, match="ragtrack convert"):
        load_network("base")


def test_nothing_in_a_checkpoint_is_run_or_imported(tmp_path):
    class Calls:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    weight = torch.arange(12.0).reshape(3, 4).T[1:]
    torch.save({"net": {"w": weight}, "settings": Calls(), "path": Path("x")}, tmp_path / "c.pth")
    modules = set(sys.modules)
    assert torch.equal(read_state_dict(tmp_path / "c.pth")["w"], weight)
    assert not (tmp_path / "ran").exists()
    assert set(sys.modules) == modules


def test_a_model_that_is_not_cached_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(WeightsError, match="nobody/nothing.*ragtrack download"):
        hub.HubModel("nobody/nothing").folder()


@pytest.mark.parametrize("ablation", [{"top_k": 9}, {"keep_ratio": 0}, {"fusion_layers": (1, 2)}, {"width": 8}])
def test_impossible_ablations_are_refused(tiny_weights, ablation):
    with pytest.raises(InputError):
        load_network(tiny_weights, ablation)


def test_loading_does_not_import_sympy(tiny_weights):
    code = f"import ragtrack_core, sys; ragtrack_core.Tracker.load({str(tiny_weights)!r}, 'cpu', 'float32')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'sympy' not in sys.modules"], check=True)
