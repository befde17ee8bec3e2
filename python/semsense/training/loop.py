"""The one training loop: seeded, resumable, on CPU or CUDA, alone or under torchrun."""

import inspect
import os
import shutil
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import tomlkit
import torch
import torch.distributed as dist
from tqdm import tqdm

from semsense.errors import SemsenseError
from semsense.files import refuse_existing
from semsense.plugins import load_class
from semsense.training.recipe import RECIPE, Recipe
from semsense.training.task import Task

CHECKPOINT = "checkpoint.pt"
_CACHE = "checkpoint-cache"
_SAVE_EVERY_S = 60.0


def build(recipe: Recipe) -> Task:
    torch.manual_seed(recipe.seed)
    kind = load_class(recipe.task)
    try:
        inspect.signature(kind).bind(recipe.seed, **recipe.settings)
    except TypeError as error:
        raise SemsenseError(f"the recipe's settings do not suit {recipe.task}: {error}") from None
    return kind(recipe.seed, **recipe.settings)


def train(recipe: Recipe, folder: Path, device: str | None = None, overwrite: bool = False) -> Task:
    """Train into `folder`, or go on from the checkpoint that the same recipe left there."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda":
        if not torch.cuda.is_available():
            raise SemsenseError("CUDA was asked for, but torch finds no GPU")
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device == "cuda" else "gloo")
    torch.set_flush_denormal(True)
    try:
        return _Run(recipe, folder, device, overwrite).finish()
    finally:
        torch.set_flush_denormal(False)
        if dist.is_initialized():
            dist.destroy_process_group()


class _Run:
    def __init__(self, recipe: Recipe, folder: Path, device: str, overwrite: bool) -> None:
        self.recipe, self.folder, self.device = recipe, folder, device
        self.rank = dist.get_rank() if dist.is_initialized() else 0
        # Only the first rank reads and writes, so that the machines need no shared disk.
        saved = [self._open(overwrite) if self.rank == 0 else None]
        if dist.is_initialized():
            dist.broadcast_object_list(saved)
        self.task = build(recipe).to(device)
        self.optimizers = self.task.optimizers(recipe.learning_rate, recipe.weight_decay)
        self.step, self.cpu_s = 0, 0.0
        if state := saved[0]:
            self.step, self.cpu_s = state["step"], state["cpu_s"]
            self.task.load_state_dict(state["task"])
            for optimizer, values in zip(self.optimizers, state["optimizers"], strict=True):
                optimizer.load_state_dict(values)

    def _open(self, overwrite: bool) -> dict | None:
        path = self.folder / CHECKPOINT
        if overwrite or not path.exists():
            refuse_existing(self.folder, overwrite)
            shutil.rmtree(self.folder / _CACHE, ignore_errors=True)
            self.folder.mkdir(parents=True, exist_ok=True)
            return None
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state["recipe"] != self.recipe.model_dump():
            raise SemsenseError(
                f"{path} is from another recipe; choose another folder, or --overwrite"
            )
        return state

    @property
    def done(self) -> float:
        minutes = self.recipe.minutes
        return self.cpu_s / (60 * minutes) if minutes else self.step / self.recipe.steps

    def finish(self) -> Task:
        self._save()
        cache = self.folder / _CACHE
        cache.mkdir(parents=True, exist_ok=True)
        self.task.prepare(cache)
        saved_at = time.monotonic()
        means: dict[str, list[float]] = defaultdict(list)
        shape = "{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining}{postfix}"
        with tqdm(
            total=1.0,
            initial=min(self.done, 1),
            bar_format=shape,
            mininterval=5,
            disable=self.rank > 0,
        ) as bar:
            while self.done < 1:
                self._step(means)
                bar.set_postfix({k: f"{np.mean(v[-50:]):.3f}" for k, v in means.items()}, False)
                bar.update(min(self.done, 1) - bar.n)
                if time.monotonic() - saved_at > _SAVE_EVERY_S:
                    self._save()
                    saved_at = time.monotonic()
        self._save()
        if self.rank == 0:
            self.task.cpu().eval().export(self.folder)
            # With the steps that were made, the recipe repeats the run whatever the machine's speed.
            made = self.recipe.model_dump(exclude={"minutes"}) | {"steps": self.step}
            (self.folder / RECIPE).write_text(tomlkit.dumps(made))
        return self.task

    def _step(self, means: dict[str, list[float]]) -> None:
        started = time.process_time() if self.device == "cpu" else time.monotonic()
        # Seeding each step makes a resumed run the same as an unbroken one.
        rng = np.random.default_rng([self.recipe.seed, self.step, self.rank])
        torch.manual_seed(int(rng.integers(2**62)))
        rate = self.recipe.learning_rate * self.task.schedule(self.done)
        for batch in self.task.batches(rng, self.recipe.batch, self.done):
            terms = self.task({k: torch.as_tensor(v, device=self.device) for k, v in batch.items()})
            self.task.zero_grad()
            torch.stack([term for term in terms.values() if term.requires_grad]).sum().backward()
            _average([p.grad for p in self.task.parameters() if p.grad is not None])
            size = torch.nn.utils.clip_grad_norm_(
                self.task.parameters(), self.task.largest_gradient
            )
            if not size.isfinite():
                raise SemsenseError(
                    f"training diverged at step {self.step}; lower the learning rate"
                )
            for optimizer in self.optimizers:
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
            for name, term in terms.items():
                means[name].append(term.item())
        ended = time.process_time() if self.device == "cpu" else time.monotonic()
        spent = torch.tensor([ended - started], device=self.device)
        _average([spent])  # so that all ranks stop at the same step
        self.step, self.cpu_s = self.step + 1, self.cpu_s + spent.item()

    def _save(self) -> None:
        if self.rank == 0:
            state = {
                "recipe": self.recipe.model_dump(),
                "step": self.step,
                "cpu_s": self.cpu_s,
                "task": self.task.state_dict(),
                "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            }
            partial = self.folder / f"{CHECKPOINT}.part"
            torch.save(state, partial)
            partial.replace(self.folder / CHECKPOINT)


def _average(tensors: list[torch.Tensor]) -> None:
    if dist.is_initialized():
        flat = torch.cat([t.flatten() for t in tensors])
        dist.all_reduce(flat)
        for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape) / dist.get_world_size())
