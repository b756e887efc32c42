"""The training loop, on one process or on several under torchrun."""

import logging
import math
import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor, nn
from torch.utils.data import default_collate
from tqdm import tqdm

from ragtrack_core.allocator import reuse_freed_memory
from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.model.config import LIGHT_GRIDS
from ragtrack_core.model.weights import save_network, stored_tensors
from ragtrack_core.runtime import onednn
from ragtrack_core.runtime.devices import choose_device, choose_precision, without_tf32
from ragtrack_core.training import checkpoint, memory
from ragtrack_core.training.batches import batches, joined
from ragtrack_core.training.compose import Composer
from ragtrack_core.training.corpus import Track
from ragtrack_core.training.loss import WEIGHTS, Objective
from ragtrack_core.training.recipe import Recipe
from ragtrack_core.training.sampling import Samples
from ragtrack_core.training.schedule import Schedule
from ragtrack_core.training.start import optimizer_for, starting_network

logger = logging.getLogger(__name__)
Validation = Callable[[Path], dict[str, float]]
WEIGHTS_FILE, CHECKPOINT_FILE = "model.safetensors", "checkpoint.safetensors"
_LOG_EVERY = 10


class Trainer:
    def __init__(self, recipe: Recipe, output: Path, device: str = "auto", precision: str = "auto") -> None:
        started = time.monotonic()
        self.recipe, self.weights = recipe, output / WEIGHTS_FILE
        self._output, self._checkpoint = output, output / CHECKPOINT_FILE
        self._rank, self._processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        if recipe.batch % (ways := self._processes * (recipe.accumulate or 1)):
            raise InputError(f"a batch of {recipe.batch} cannot be split {ways} ways")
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
        onednn.choose_attention(self.network.encoder, self._dtype)
        reuse_freed_memory()
        if recipe.freeze_batch_norm:
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        self._optimizer = optimizer_for(self.network, recipe)
        self._rates = [group["lr"] for group in self._optimizer.param_groups]
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=self._dtype == torch.float16)
        self._average = {name: t.clone() for name, t in stored_tensors(self.network).items() if recipe.average_weights}
        self.step, seconds = checkpoint.restore(self._checkpoint, recipe, self.network, self._average, self._optimizer)
        self._schedule = Schedule(recipe, seconds, started)
        self._plain_objective = Objective(self.network, recipe.neighbour_weight, recipe.light_passes)
        self._objective: Any = self._plain_objective
        if self._processes > 1:
            # Long enough for the others to wait while the first process validates.
            distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=timedelta(hours=6))
            self._objective = nn.parallel.DistributedDataParallel(self._objective, find_unused_parameters=True)

    def compile(self) -> None:
        for block in self.network.encoder.blocks:
            block.compile(dynamic=False)

    def run(self, tracks: Sequence[Track], validate: Validation | None = None, workers: int = 0) -> list[float]:
        """Train to the recipe's last step or minute. Returns the loss of each step taken."""
        recipe, leads, samples = self.recipe, self._rank == 0, Samples(tracks, self.recipe)
        curves = _tensorboard(self._output, self.step) if leads else None
        parts = recipe.accumulate or int(self._agreed(self.fewest_parts(samples, memory.room_on(self._device))))
        size = recipe.batch // (self._processes * parts)
        first, history = self.step * recipe.batch + self._rank * size, []
        loaded = batches(samples, first, size, self._processes * size, workers, self._device)
        # However little time is left, a new run takes one step.
        done = self._done() if self.step else min(self._done(), 0.999)
        with tqdm(
            total=None if recipe.minutes else recipe.steps, initial=self.step, unit="step", disable=not leads
        ) as bar:
            while done < 1:
                history.append(self._advance(islice(loaded, parts), parts, done))
                bar.update()
                is_last = (done := self._done()) >= 1
                is_saved = is_last or self.step % recipe.checkpoint_every == 0
                if is_saved or self.step % _LOG_EVERY == 0:
                    values = dict(
                        zip(("total", *WEIGHTS), torch.stack(history[-_LOG_EVERY:]).mean(0).tolist(), strict=True)
                    )
                    if not math.isfinite(values["total"]):
                        raise RagtrackError(f"the loss is not finite at step {self.step}; the last checkpoint is kept")
                    bar.set_postfix(loss=f"{values['total']:.3f}", done=f"{min(done, 1):.0%}")
                    self._log(curves, "loss", values)
                if leads and is_saved:
                    state = self.network, self._average, self._optimizer
                    checkpoint.save(self._checkpoint, self.step, self._schedule.seconds, recipe, *state)
                if leads and validate and not is_last and self.step % recipe.validate_every == 0:
                    self._log(curves, "validation", validate(self._export()))
        if leads:
            weights = self._export()
            self._log(curves, "validation", validate(weights) if validate else {})
        if self._processes > 1:
            distributed.destroy_process_group()
        return [float(row[0]) for row in history]

    def fewest_parts(self, samples: Samples, room: float) -> int:
        """For a batch to fit in this many bytes."""

        def forward(count: int) -> None:
            batch = joined([default_collate([samples[index] for index in range(count)])], self._device)
            self._loss(self._plain_objective, batch, one_stream=False, grid=max(LIGHT_GRIDS))

        statistics = {name: buffer.clone() for name, buffer in self.network.named_buffers()}
        parts = memory.fewest_parts(self.recipe.batch // self._processes, room, forward)
        self.network.load_state_dict(statistics, strict=False)
        return parts

    def _agreed(self, value: float) -> float:
        """The largest over all processes, whose clocks and memories differ."""
        if self._processes == 1:
            return value
        distributed.all_reduce(shared := torch.tensor(float(value), device=self._device), distributed.ReduceOp.MAX)
        return shared.item()

    def _done(self) -> float:
        done = self._schedule.done(self.step)
        return self._agreed(done) if self.recipe.minutes else done

    def _loss(self, objective: Any, batch: dict[str, Any], one_stream: bool, grid: int) -> tuple[Tensor, Tensor]:
        recipe = self.recipe
        composer = Composer(batch, self.network.config, recipe.synthesis, recipe.exits, one_stream)
        crops, light = composer.crops(), (composer.centred_crop(), grid) if recipe.light_passes else None
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            return objective(crops, batch["texts"], light)

    def _advance(self, parts: Iterator[dict[str, Any]], count: int, done: float) -> Tensor:
        recipe, results, seed = self.recipe, [], hash((self.recipe.seed, self.step, self._rank))
        torch.manual_seed(seed)
        chance = random.Random(seed)
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * self._schedule.rate_factor(self.step, done)
        for part, batch in enumerate(parts, 1):
            choices = chance.random() < recipe.one_stream, chance.choice(LIGHT_GRIDS)
            with self._objective.no_sync() if self._processes > 1 and part < count else nullcontext(), without_tf32():
                loss, terms = self._loss(self._objective, batch, *choices)
                self._scaler.scale(loss / count).backward()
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
