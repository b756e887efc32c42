"""The network that training starts from, and which of its tensors learn how fast."""

import logging
from dataclasses import replace

import torch

from ragtrack_core.errors import WeightsError
from ragtrack_core.model.config import SMALL
from ragtrack_core.model.network import Network
from ragtrack_core.model.pretrained import dinov2_start, frozen_tensors
from ragtrack_core.model.weights import load_network, locate, read_tensors
from ragtrack_core.training.recipe import Recipe

logger = logging.getLogger(__name__)
_PRETRAINED = ("stem.", "encoder.blocks.", "encoder.norm.", "template_position", "search_position", "reasoning_token")


def starting_network(start: str) -> Network:
    if start == "dinov2":
        config, tensors = SMALL, dinov2_start(SMALL)
    else:
        config, tensors = read_tensors(locate(start))
        if not config.itpn or "encoder.fusions.0.project_rgb.weight" in tensors:
            return load_network(start)
        # The authors' pretraining file has one modality and no language, so the text tower is OpenAI's.
        config = replace(config, stock_clip=True)
        tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("text.clip.")}
    network = Network(config)
    try:
        new = network.load_state_dict(tensors | frozen_tensors(config), strict=False).missing_keys
    except RuntimeError as error:
        raise WeightsError(f"{start} does not fit `{config.name}`: {error}") from error
    if lacking := [name for name in new if name.startswith(_PRETRAINED[:3]) and not name.endswith((".up", ".down"))]:
        raise WeightsError(f"{start} has no pretrained backbone: it lacks {lacking[0]}")
    logger.info("%d tensors are new and start from random values", len(new))
    return network


def optimizer_for(network: Network, recipe: Recipe) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            factor = recipe.backbone_factor if name.startswith(_PRETRAINED) else 1
            factor = recipe.lora_factor if name.endswith((".up", ".down")) else factor
            decay = recipe.weight_decay if parameter.ndim > 1 and "position" not in name else 0
            groups.setdefault((factor, decay), []).append(parameter)
    settings = [
        {"params": tensors, "lr": recipe.learning_rate * factor, "weight_decay": decay}
        for (factor, decay), tensors in groups.items()
    ]
    return torch.optim.AdamW(settings, fused=network.search_position.is_cuda)
