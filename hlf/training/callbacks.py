"""Callbacks for a ``ConceptMLP``, whose concepts each have their own best epoch."""

import signal
from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from torch import Tensor

from hlf.observer import SILENT, Observer

# AP alone ties or jumps when positives are few; a little of the loss steadies the choice.
_LOSS_SHARE = 0.1
_NEWEST_SHARE = 0.3  # of the running average of the weights, which evens out the batches' noise


class BestByConcept(Callback):
    """Validates a running average of the weights, and keeps each concept's best.

    A concept stops ``patience`` validations after its best, and training when all have.
    """

    def __init__(
        self,
        patience: int = 10,
        observer: Observer = SILENT,
        advance: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._patience, self._observer, self._advance = patience, observer, advance

    def on_train_start(self, trainer: Trainer, network: Any) -> None:
        self._averaged, self._best = _copy(network), _copy(network)
        self._criterion = torch.full((len(network.concepts),), -torch.inf, device=network.device)
        self._waited = torch.zeros_like(self._criterion)
        self._active, self._validations = self._waited == 0, 0

    def on_validation_start(self, trainer: Trainer, network: Any) -> None:
        if _is_fitting(trainer):
            self._newest, self._validations = _copy(network), self._validations + 1
            for average, newest in zip(self._averaged, self._newest, strict=True):
                average.lerp_(newest, max(_NEWEST_SHARE, 1 / self._validations))
            _assign(network, self._averaged)

    def on_validation_end(self, trainer: Trainer, network: Any) -> None:
        if _is_fitting(trainer):
            _assign(network, self._newest)
            criterion = network.curves["val_ap"] - _LOSS_SHARE * network.curves["val_loss"]
            criterion, self._active = criterion.nan_to_num(-1.0), self._waited < self._patience
            better = self._active & (criterion > self._criterion)
            self._criterion = criterion.where(better, self._criterion)
            self._waited = (self._waited + 1).masked_fill(better, 0)
            for best, average in zip(self._best, self._averaged, strict=True):
                best.copy_(average.where(better[:, None, None], best))
            trainer.should_stop |= bool((self._waited >= self._patience).all())
            self._report(trainer, network, "val_ap")

    def on_train_epoch_start(self, trainer: Trainer, network: Any) -> None:
        if trainer.current_epoch:  # the module's own hook comes after a callback's
            self._report(trainer, network, "loss", epochs_ago=1)
        self._advance(1)

    def on_train_end(self, trainer: Trainer, network: Any) -> None:
        self._report(trainer, network, "loss", epochs_ago=1)
        if self._validations:
            _assign(network, self._best)

    def _report(self, trainer: Trainer, network: Any, curve: str, epochs_ago: int = 0) -> None:
        values = network.curves[curve].tolist()
        points = zip(network.concepts, values, self._active.tolist(), strict=True)
        by_concept = {concept: value for concept, value, active in points if active}
        self._observer.epoch(trainer.current_epoch - epochs_ago, curve, by_concept)


class LaunchersSigterm(Callback):
    """Puts back a launcher's handler, which lets a pre-empted job live until it is requeued."""

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, network: Any) -> None:
        if callable(self._handler) and signal.getsignal(signal.SIGTERM) != self._handler:
            signal.signal(signal.SIGTERM, self._handler)


def _is_fitting(trainer: Trainer) -> bool:
    return trainer.state.fn == "fit" and not trainer.sanity_checking


def _copy(network: torch.nn.Module) -> list[Tensor]:
    return [weights.detach().clone() for weights in network.parameters()]


@torch.no_grad()
def _assign(network: torch.nn.Module, values: list[Tensor]) -> None:
    for weights, value in zip(network.parameters(), values, strict=True):
        weights.copy_(value)
