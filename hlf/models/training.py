"""Training all the perceptrons of a detector in one LightningModule."""

from __future__ import annotations

import logging
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from hlf.data.collection import PRESENT, UNJUDGED
from hlf.evaluation.ranking import average_precision
from hlf.models.base import Task
from hlf.models.mlp import Mlp, fold_logits, logits

_STEPS_PER_EPOCH = (10, 100)
# AP alone ties or jumps when positives are few; a little of the loss steadies the choice.
_LOSS_SHARE = 0.1
_NEWEST_SHARE = 0.3  # of the running average of the weights, which evens out the batches' noise


class ConceptNetworks(LightningModule):
    """``F x C`` independent networks, each drawing batches from its own rows.

    Every concept keeps the averaged weights of its best epoch, and stops ``patience`` later.
    """

    def __init__(
        self,
        weights: dict[str, Tensor],
        inputs: Tensor,
        task: Task,
        mlp: Mlp,
        advance: Callable[[int], None],
    ) -> None:
        super().__init__()
        self.weights = nn.ParameterDict({k: v.to(inputs.device) for k, v in weights.items()})
        self.inputs, self.task, self.mlp, self.advance = inputs, task, mlp, advance
        folds = range(task.fold_count)
        fitted = torch.stack([task.fitted_rows(mlp.negatives_per_positive, f).T for f in folds])
        self.counts = fitted.sum(-1, keepdim=True)  # (F, C, 1)
        self.rows = (~fitted).to(torch.uint8).argsort(dim=-1, stable=True)  # fitted rows first
        self.targets = (task.labels == PRESENT).T.float().expand(len(folds), -1, -1)
        self.held_rows = [(task.folds == fold).nonzero()[:, 0] for fold in folds]
        self.best = {name: value.detach().clone() for name, value in self.weights.items()}
        self.averaged = {name: value.clone() for name, value in self.best.items()}
        self.held_out = torch.full(task.labels.shape, torch.nan, device=inputs.device)
        self.best_merit = self.held_out.new_full((len(task.concepts),), -torch.inf).double()
        self.waited = torch.zeros_like(self.best_merit)
        self.losses: list[Tensor] = []
        self.on_sigterm = signal.getsignal(signal.SIGTERM)

    def on_train_start(self) -> None:
        # A launcher's own handler lets a pre-empted job live until it is requeued.
        if callable(self.on_sigterm) and signal.getsignal(signal.SIGTERM) != self.on_sigterm:
            signal.signal(signal.SIGTERM, self.on_sigterm)

    def training_step(self, batch: tuple[Tensor, Tensor], _: int) -> Tensor:
        draws, keep = batch
        rows = self.rows.gather(-1, (draws * self.counts).long())  # (F, C, B)
        inputs = self.inputs.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        losses = binary_cross_entropy_with_logits(
            logits(dict(self.weights), inputs, keep),
            self.targets.gather(-1, rows),
            reduction="none",
        ).mean(-1)
        self.losses.append(losses.detach())
        return losses.sum()

    @torch.no_grad()
    def on_train_epoch_end(self) -> None:
        for name, average in self.averaged.items():
            average.lerp_(self.weights[name], max(_NEWEST_SHARE, 1 / (1 + self.current_epoch)))
        scores = torch.full_like(self.held_out, torch.nan)
        for fold, rows in enumerate(self.held_rows):
            scores[rows] = fold_logits(self.averaged, fold, self.inputs[rows])
        ap = average_precision(scores, self.task.labels)
        loss = binary_cross_entropy_with_logits(scores, self.targets[0].T, reduction="none")
        loss = loss.masked_fill(self.task.labels == UNJUDGED, torch.nan).nanmean(0)
        merit = (ap - _LOSS_SHARE * loss).nan_to_num(nan=-1.0)
        active = self.waited < self.mlp.trainer.patience
        better = active & (merit > self.best_merit)
        self.best_merit = merit.where(better, self.best_merit)
        self.held_out = scores.where(better, self.held_out)
        self.waited = (self.waited + 1).masked_fill(better, 0)
        for name, best in self.best.items():
            best.copy_(self.averaged[name].where(better[:, None, None], best))
        self._report(active, {"loss": torch.stack(self.losses).mean((0, 1)), "val_ap": ap})
        self.losses.clear()
        self.trainer.should_stop = bool((self.waited >= self.mlp.trainer.patience).all())

    def _report(self, active: Tensor, curves: dict[str, Tensor]) -> None:
        shown = active.tolist()
        for curve, values in curves.items():
            points = zip(self.task.concepts, values.tolist(), shown, strict=True)
            by_concept = {concept: value for concept, value, show in points if show}
            self.task.observer.epoch(self.current_epoch, curve, by_concept)
        self.advance(1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        schedule = self.mlp.trainer
        return torch.optim.AdamW(
            self.parameters(),
            schedule.learning_rate,
            weight_decay=schedule.weight_decay,
            fused=True,
        )


class _Draws:
    """An epoch of random numbers. All networks share them, so none depends on its companions."""

    def __init__(self, task: Task, mlp: Mlp) -> None:
        fewest, most = _STEPS_PER_EPOCH
        self._steps = min(max(len(task.labels) // (2 * mlp.trainer.batch_size), fewest), most)
        self._mlp, self._device = mlp, task.labels.device
        self._generator = task.generator("batches")

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        shape, dropout = (self._steps, self._mlp.trainer.batch_size), self._mlp.dropout
        draws = torch.rand(shape, generator=self._generator, dtype=torch.float64)
        keep = torch.rand(*shape, self._mlp.hidden, generator=self._generator) >= dropout
        return zip(draws.to(self._device), keep.to(self._device) / (1 - dropout), strict=True)


def train_networks(
    weights: dict[str, Tensor], inputs: Tensor, task: Task, mlp: Mlp
) -> tuple[dict[str, Tensor], Tensor]:
    """Fit ``(F, C, ...)`` weights to ``(N, D)`` inputs. Gives them and the held-out logits."""
    device, epochs = inputs.device, mlp.trainer.max_epochs
    with _quiet(), torch.enable_grad(), task.observer.progress("Training", epochs) as advance:
        networks = ConceptNetworks(weights, inputs, task, mlp, advance)
        trainer = Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            max_epochs=epochs,
            barebones=True,
            plugins=[LightningEnvironment()],  # under Slurm it would look for other ranks
        )
        _fit(trainer, networks, _Draws(task, mlp))
    return networks.best, networks.held_out


def _fit(trainer: Trainer, networks: ConceptNetworks, draws: Any) -> None:
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(networks, draws)
    except SystemExit as stop:
        # Lightning exits on both signals: with status 0 on SIGTERM, and deaf to Ctrl-C after one.
        if trainer.received_sigterm:
            raise SystemExit(128 + signal.SIGTERM) from None
        if not isinstance(stop.__context__, KeyboardInterrupt):  # a launcher is requeuing the job
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Lightning's advice is about trainers and data loaders that hlf's users do not set up."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
