"""The models that language needs, loaded once for each device and each when it is first used."""

import logging
import threading
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from ragtrack_core.errors import WeightsError, first_line
from ragtrack_core.language import colours, garments, spotter
from ragtrack_core.language.detector import Detector
from ragtrack_core.language.kinds import KINDS, SHADOWS, VEILS
from ragtrack_core.language.matcher import Matcher
from ragtrack_core.language.outliner import Outliner
from ragtrack_core.model.pretrained import read_safetensors
from ragtrack_core.runtime.devices import choose_device

logger = logging.getLogger(__name__)
Network = TypeVar("Network", bound=nn.Module)
_loading = threading.Lock()


def fitted(network: Network, path: Path, format: dict[str, str]) -> Network:
    tensors, metadata = read_safetensors(path)
    if metadata != format:
        raise WeightsError(f"{path} is not a {format['format']} file of version {format['version']}")
    network.load_state_dict(tensors)
    return network.eval()


class Models:
    def __init__(self, device: torch.device) -> None:
        self.device, self._threads = device, torch.get_num_threads()
        self.busy = threading.RLock()
        """Held by whoever uses them."""

    @cached_property
    def detector(self) -> Detector:
        return Detector(self.device, self._threads, [*KINDS, *garments.NOUNS])

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.device, self._threads, [*KINDS, *SHADOWS, *VEILS, *colours.PROMPTS])

    @cached_property
    def outliner(self) -> Outliner:
        return Outliner(self.device, self._threads)

    @cached_property
    def spotter(self) -> spotter.Spotter:
        return spotter.Spotter(fitted(spotter.SpotterNetwork(), spotter.SHIPPED, spotter.FORMAT), self.device)

    @cached_property
    def colours(self) -> colours.ColourNetwork:
        return fitted(colours.ColourNetwork(), colours.SHIPPED, colours.FORMAT)

    def load_all(self) -> None:
        """On the CPU, if the GPU has no room for them or fails."""
        names = ("detector", "matcher", "outliner", "spotter", "colours")
        with self.busy:
            try:
                for name in names:
                    getattr(self, name)
                return
            except RuntimeError as error:
                if self.device.type == "cpu":
                    raise
                logger.warning("text and clicks will run on the CPU: %s", first_line(error))
            self.device = torch.device("cpu")
            for name in names:
                vars(self).pop(name, None)
            self.load_all()


_load_once = cache(Models)


def load_models(device: str) -> Models:
    with _loading:
        return _load_once(choose_device(device))
