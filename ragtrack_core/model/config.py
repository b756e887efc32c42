"""Every number and switch that tells the two sizes of the network apart."""

from dataclasses import dataclass, replace
from typing import Any

from ragtrack_core.errors import InputError

SEARCH_GRID = 16
TEMPLATE_GRID = 8
LIGHT_GRIDS = (8, 10, 12)
SEARCH_TOKENS = SEARCH_GRID**2
TEMPLATE_TOKENS = TEMPLATE_GRID**2
REFERENCE_TOKENS = 2 + 2 * TEMPLATE_TOKENS
"""The reasoning token, the text and both templates, which come before the search tokens."""
ABLATIONS = ("fusion_layers", "keep_ratio", "exchange_ratio", "knowledge_size", "top_k", "use_reasoning")
_WIDEST = 16_384
_SIZES = {
    **dict.fromkeys(("depth", "text_depth", "heads", "patch", "fuse_kernel", "knowledge_size", "top_k"), 64),
    **dict.fromkeys(("width", "mlp_width", "adapter_width", "guide_width", "reasoning_mlp_width"), _WIDEST),
    **dict.fromkeys(("text_width", "lora_rank"), _WIDEST),
}


@dataclass(frozen=True)
class ModelConfig:
    name: str
    width: int
    depth: int
    heads: int
    patch: int
    mlp_width: int
    fusion_layers: tuple[int, ...]
    """ATF runs after these blocks, counted from 1."""
    adapter_width: int
    """Zero bypasses ATF's adapter, as the authors' later commits do."""
    guide_width: int
    reasoning_mlp_width: int
    head_widths: tuple[int, ...]
    """The fused map's channels, then each tower layer's."""
    fuse_kernel: int
    itpn: bool = False
    """The authors' variant: Fast-iTPN stem, SwiGLU, CRM weights for each modality and an unscaled gate."""
    lora_rank: int = 0
    """Above zero, the blocks are frozen DINOv2-small under adapters of this rank."""
    stock_clip: bool = False
    """The text tower is OpenAI's, read from the hub instead of the weights file."""
    text_width: int = 512
    text_depth: int = 12
    keep_ratio: float = 0.85
    exchange_ratio: float = 0.5
    knowledge_size: int = 4
    top_k: int = 2
    use_reasoning: bool = True

    def __post_init__(self) -> None:
        sizes = {name: [getattr(self, name)] for name in _SIZES} | {"head_widths": list(self.head_widths)}
        for name, values in sizes.items():
            least, most = int(name not in ("adapter_width", "lora_rank")), _SIZES.get(name, _WIDEST)
            if not all(type(value) is int and least <= value <= most for value in values):
                raise InputError(f"{name} must be a whole number from {least} to {most}")
        rules = {
            "heads must divide width": self.width % self.heads == 0,
            "text_width must divide into heads of about 64": self.text_width % max(1, self.text_width // 64) == 0,
            "head_widths must hold 2 to 8 sizes": 2 <= len(self.head_widths) <= 8,
            "itpn and lora_rank exclude each other": not (self.itpn and self.lora_rank),
            "keep_ratio must be above 0 and at most 1": 0 < self.keep_ratio <= 1,
            "exchange_ratio must be from 0 to 1": 0 <= self.exchange_ratio <= 1,
            "top_k must be from 1 to knowledge_size": self.top_k <= self.knowledge_size,
            f"fusion_layers must be distinct and from 1 to {self.depth}": len(self.fusion_layers)
            == len({layer for layer in self.fusion_layers if 1 <= layer <= self.depth}),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(rule)

    @property
    def search_size(self) -> int:
        return SEARCH_GRID * self.patch

    @property
    def template_size(self) -> int:
        return TEMPLATE_GRID * self.patch

    def ablated(self, changes: dict[str, Any]) -> "ModelConfig":
        if unknown := set(changes) - set(ABLATIONS):
            raise InputError(f"unknown ablation {sorted(unknown)}; choose from {', '.join(ABLATIONS)}")
        config = replace(self, **changes)
        if len(config.fusion_layers) > len(self.fusion_layers):
            raise InputError(f"these weights have only {len(self.fusion_layers)} fusion layers")
        return config


BASE = ModelConfig(
    name="base",
    width=512,
    depth=24,
    heads=8,
    patch=16,
    mlp_width=1536,
    fusion_layers=(6, 12, 18, 24),
    adapter_width=8,
    guide_width=512,
    reasoning_mlp_width=2048,
    head_widths=(512, 256, 128, 64, 32),
    fuse_kernel=3,
    itpn=True,
)
SMALL = ModelConfig(
    name="small",
    width=384,
    depth=12,
    heads=6,
    patch=14,
    mlp_width=1536,
    fusion_layers=(3, 6, 9, 12),
    adapter_width=64,
    guide_width=96,
    reasoning_mlp_width=384,
    head_widths=(192, 128, 64, 32, 16),
    fuse_kernel=1,
    lora_rank=48,
    stock_clip=True,
)
