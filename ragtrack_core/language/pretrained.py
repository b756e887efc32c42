"""Loading a transformers model: from safetensors only, with none of its own code, and never half-initialised."""

from typing import Any

import torch

from ragtrack_core.errors import WeightsError, first_line
from ragtrack_core.hub import HubModel
from ragtrack_core.runtime import onednn
from ragtrack_core.runtime.devices import choose_device, choose_precision


def load_model(class_name: str, source: HubModel, **options: Any) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = source.folder()
    try:
        model, report = getattr(transformers, class_name).from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **options
        )
    except Exception as error:  # transformers raises several kinds for a folder that is not such a model.
        raise WeightsError(f"cannot load {source.name} as {class_name}: {first_line(error)}") from error
    if report["missing_keys"]:
        raise WeightsError(f"{source.name} lacks {min(report['missing_keys'])}, which would be left random")
    return model.eval().requires_grad_(False)


def precision_on(device: torch.device) -> torch.dtype:
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0):
        return torch.bfloat16  # What these models were trained in; some overflow in float16.
    return choose_precision("auto", device)


def load_transformer(auto_class: str, source: HubModel, device: str) -> tuple[Any, Any]:
    """The processor and the model."""
    import transformers

    where = choose_device(device)
    dtype = precision_on(where)
    # On a CPU in bfloat16, plain products beat the fused attention kernel.
    attention = {"attn_implementation": "eager"} if (where.type, dtype) == ("cpu", torch.bfloat16) else {}
    model = load_model(auto_class, source, dtype=dtype, **attention).to(where)
    try:
        processor = transformers.AutoProcessor.from_pretrained(source.folder(), trust_remote_code=False)
    except Exception as error:
        raise WeightsError(f"cannot load the processor of {source.name}: {first_line(error)}") from error
    for module in list(model.modules()):
        if type(module).__name__.endswith("VisionTransformer"):
            onednn.pack(module)
    return processor, model
