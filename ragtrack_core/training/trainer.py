"""The training loop, on one process or on several under torchrun."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.model.weights import save_network, stored_tensors
from ragtrack_core.runtime.devices import choose_device, choose_precision
from ragtrack_core.training import checkpoint
from ragtrack_core.training.compose import Composer
from ragtrack_core.training.corpus import Track
from ragtrack_core.training.loss import WEIGHTS, Objective
from ragtrack_core.training.recipe import Recipe
from ragtrack_core.training.sampling import Samples
from ragtrack_core.training.start import optimizer_for, starting_network

logger = logging.getLogger(__name__)
Validation = Callable[[Path], dict[str, float]]
_LOG_EVERY = 10


def _rate_factor(recipe: Recipe, step: int) -> float:
    done = step / recipe.steps
    decay = (0.1 if done >= 0.5 else 1) if recipe.schedule == "step" else 0.02 + 0.49 * (1 + math.cos(math.pi * done))
    return decay * min(1, (step + 1) / max(1, recipe.warmup_steps))


class Trainer:
    def __init__(self, recipe: Recipe, output: Path, device: str = "auto", precision: str = "auto") -> None:
        self.recipe, self.weights = recipe, output / "model.safetensors"
        self._output, self._checkpoint = output, output / "checkpoint.safetensors"
        self._rank, self._processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        if recipe.batch % (self._processes * recipe.accumulate):
            raise InputError(f"a batch of {recipe.batch} cannot be split {self._processes * recipe.accumulate} ways")
        if self.weights.exists() and not self._checkpoint.exists():
            raise InputError(
                f"{self.weights} exists and is not from a run that can resume; choose another --output folder"
            )
        self._device = choose_device(device)
        on_gpu = self._device.type == "cuda"
        if on_gpu and self._processes > 1:
            self._device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        self._dtype = choose_precision(precision, self._device)
        if on_gpu:
            torch.cuda.set_device(self._device)
            if precision == "auto" and torch.cuda.get_device_capability() >= (8, 0):
                self._dtype = torch.bfloat16
        torch.manual_seed(recipe.seed)
        self.network = starting_network(recipe.start).to(self._device).train()
        if recipe.freeze_batch_norm:
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        self._optimizer = optimizer_for(self.network, recipe)
        self._rates = [group["lr"] for group in self._optimizer.param_groups]
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=self._dtype == torch.float16)
        self._average = {name: t.clone() for name, t in stored_tensors(self.network).items() if recipe.average_weights}
        self.step = checkpoint.restore(self._checkpoint, recipe, self.network, self._average, self._optimizer)
        self._objective: Any = Objective(self.network, recipe.neighbour_weight)
        if self._processes > 1:
            # Long enough for the others to wait while the first process validates.
            distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=timedelta(hours=6))
            self._objective = nn.parallel.DistributedDataParallel(self._objective, find_unused_parameters=True)

    def compile(self) -> None:
        for block in self.network.encoder.blocks:
            block.compile(dynamic=False)

    def run(self, tracks: Sequence[Track], validate: Validation | None = None, workers: int = 0) -> list[float]:
        """Train to the recipe's last step. Returns the loss of each step taken."""
        recipe, leads = self.recipe, self._rank == 0
        curves = _tensorboard(self._output, self.step) if leads else None
        batches, history = iter(self._loader(tracks, workers)), []
        with tqdm(total=recipe.steps, initial=self.step, unit="step", disable=not leads) as bar:
            while self.step < recipe.steps:
                history.append(self._advance(batches))
                bar.update()
                is_last = self.step == recipe.steps
                is_saved = is_last or self.step % recipe.checkpoint_every == 0
                if is_saved or self.step % _LOG_EVERY == 0:
                    values = dict(
                        zip(("total", *WEIGHTS), torch.stack(history[-_LOG_EVERY:]).mean(0).tolist(), strict=True)
                    )
                    if not math.isfinite(values["total"]):
                        raise RagtrackError(f"the loss is not finite at step {self.step}; the last checkpoint is kept")
                    bar.set_postfix(loss=f"{values['total']:.3f}")
                    self._log(curves, "loss", values)
                if leads and is_saved:
                    checkpoint.save(self._checkpoint, self.step, recipe, self.network, self._average, self._optimizer)
                if leads and validate and not is_last and self.step % recipe.validate_every == 0:
                    self._log(curves, "validation", validate(self._export()))
        if leads:
            weights = self._export()
            self._log(curves, "validation", validate(weights) if validate else {})
        if self._processes > 1:
            distributed.destroy_process_group()
        return [float(row[0]) for row in history]

    def _loader(self, tracks: Sequence[Track], workers: int) -> DataLoader[Any]:
        recipe = self.recipe
        size = recipe.batch // (self._processes * recipe.accumulate)
        firsts = range(
            self.step * recipe.batch + self._rank * size, recipe.steps * recipe.batch, self._processes * size
        )
        order = (list(range(first, first + size)) for first in firsts)
        return DataLoader(
            Samples(tracks, recipe), batch_sampler=order, num_workers=workers, pin_memory=self._device.type == "cuda"
        )

    def _advance(self, batches: Iterator[dict[str, Any]]) -> Tensor:
        recipe, results = self.recipe, []
        torch.manual_seed(hash((recipe.seed, self.step, self._rank)))
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * _rate_factor(recipe, self.step)
        for part in range(1, recipe.accumulate + 1):
            batch = next(batches)
            texts = batch.pop("texts")
            batch = {name: tensor.to(self._device, non_blocking=True) for name, tensor in batch.items()}
            crops = Composer(batch, self.network.config, recipe.synthesis).crops()
            with self._objective.no_sync() if self._processes > 1 and part < recipe.accumulate else nullcontext():
                with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
                    loss, terms = self._objective(crops, texts)
                self._scaler.scale(loss / recipe.accumulate).backward()
            results.append(torch.cat([loss.detach()[None], terms]))
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self.network.parameters(), recipe.clip_norm)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        self.step += 1
        if self._average:
            torch._foreach_lerp_(
                list(self._average.values()),
                list(stored_tensors(self.network).values()),
                max(0.0025, 4 / (self.step + 4)),
            )
        return torch.stack(results).mean(0)

    def _export(self) -> Path:
        network = deepcopy(self.network).cpu()
        network.load_state_dict(self._average, strict=False)
        save_network(network, self.weights, torch.float16 if network.config.lora_rank else torch.float32)
        return self.weights

    def _log(self, curves: Any, group: str, values: dict[str, float]) -> None:
        if group == "validation" and values:
            logger.info(
                "step %d: %s", self.step, ", ".join(f"{name.upper()} {value}" for name, value in values.items())
            )
        for name, value in values.items() if curves else ():
            curves.add_scalar(f"{group}/{name}", value, self.step)
            curves.flush()


def _tensorboard(output: Path, step: int) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise InputError("training needs TensorBoard: pip install tensorboard") from error
    return SummaryWriter(output / "tensorboard", purge_step=step + 1)
