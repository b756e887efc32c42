"""Pretrained models from the Hugging Face hub, read from the local cache whenever they are there."""

import re
from dataclasses import dataclass
from pathlib import Path

from ragtrack_core.errors import WeightsError

# No pickles and no Python: nothing that is downloaded can run.
_SUPPORT_FILES = ["*.json", "*.txt", "*.jinja", "*.model"]


def _is_complete(files: list[Path]) -> bool:
    shards = files and re.search(r"-of-(\d+)", files[0].name)
    return len(files) >= (int(shards[1]) if shards else 1)


@dataclass(frozen=True)
class HubModel:
    """A hub repository or a local folder, and a pattern for the weights wanted from it."""

    name: str
    weights: str = "model*.safetensors"

    def folder(self) -> Path:
        if Path(self.name).expanduser().is_dir():
            return Path(self.name).expanduser()
        from huggingface_hub import snapshot_download

        # The cache comes first: asking the hub would stall a robot that has no network.
        for local_only in (True, False):
            try:
                # The weights come last, so that having them means having everything.
                for patterns in (_SUPPORT_FILES, [self.weights]):
                    folder = Path(snapshot_download(self.name, allow_patterns=patterns, local_files_only=local_only))
            except Exception as error:  # The client passes on its HTTP library's own errors.
                cause = str(error).splitlines()[0]
                continue
            if _is_complete(list(folder.glob(self.weights))):
                return folder
            cause = f"it has no {self.weights}"
        raise WeightsError(
            f"{self.name} is not on this machine and could not be downloaded ({cause}). "
            "Run `ragtrack download` once with a network."
        )

    def file(self) -> Path:
        return self.folder() / self.weights


DINOV2 = HubModel("facebook/dinov2-small", "model.safetensors")
CLIP = HubModel("timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors")
DETECTOR = HubModel("google/owlvit-base-patch32")
DESCRIBER = HubModel("HuggingFaceTB/SmolVLM-256M-Instruct")
DEFAULTS = (DINOV2, CLIP, DETECTOR, DESCRIBER)
