"""Loading a transformers model: from safetensors only, with none of its own code, and never half-initialised."""

from typing import Any

import torch

from ragtrack_core.errors import WeightsError
from ragtrack_core.hub import HubModel
from ragtrack_core.runtime import onednn
from ragtrack_core.runtime.devices import choose_device, choose_precision


def load_transformer(auto_class: str, source: HubModel, device: str) -> tuple[Any, Any]:
    """The processor and the model."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    where, folder = choose_device(device), source.folder()
    dtype = choose_precision("auto", where)
    if where.type == "cuda" and torch.cuda.get_device_capability(where) >= (8, 0):
        dtype = torch.bfloat16  # What these models were trained in; some overflow in float16.
    # On a CPU in bfloat16, plain products beat the fused attention kernel.
    attention = {"attn_implementation": "eager"} if (where.type, dtype) == ("cpu", torch.bfloat16) else {}
    try:
        processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        model, report = getattr(transformers, auto_class).from_pretrained(
            folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **attention
        )
    except Exception as error:  # transformers raises several kinds for a folder that is not such a model.
        raise WeightsError(f"cannot load {source.name} as {auto_class}: {str(error).splitlines()[0]}") from error
    if report["missing_keys"]:
        raise WeightsError(f"{source.name} lacks {min(report['missing_keys'])}, which would be left random")
    model = model.to(where).eval().requires_grad_(False)
    for module in list(model.modules()):
        if type(module).__name__.endswith("VisionTransformer"):
            onednn.pack(module)
    return processor, model
