"""The neural detector. Lightning trains it, and is not imported to score with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import torch
from annotated_types import Ge, Interval
from torch import Tensor

from hlf.component import Count, Positive, checked
from hlf.models.detectors.perceptrons import Perceptrons
from hlf.models.encoders.scaling import fit_scaling, scaled
from hlf.models.task import Block, Detector, Task

_VALUES_PER_CHUNK = 1 << 22
# The keys of ``trainer`` that hlf itself reads, with their types and defaults.
_SCHEDULE: dict[str, tuple[Any, float]] = {
    "max_epochs": (Count, 60),
    "patience": (Count, 10),
    "batch_size": (Count, 128),
    "learning_rate": (Positive, 0.01),
    "weight_decay": (Annotated[float, Ge(0)], 0.3),
}


@dataclass(kw_only=True, eq=False)
class Mlp(Detector, name="mlp", version=1):
    """A concept has a network for each fold, and takes their mean logit.

    Each network is stopped on its own fold, so every positive serves both to fit and to validate.

    Attributes:
        hidden: The width of each hidden layer.
        trainer: The schedule, and any arguments of Lightning's ``Trainer``.
    """

    hidden: tuple[Count, ...] = (64,)
    dropout: Annotated[float, Interval(ge=0, lt=1)] = 0.3
    negatives_per_positive: Positive | None = 5
    trainer: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.trainer = {key: value for key, value in self.trainer.items() if value is not None}
        for key, (hint, default) in _SCHEDULE.items():
            checked(f"trainer.{key}", self.trainer.setdefault(key, default), hint)

    def check_trainer(self) -> None:
        if options := {key: value for key, value in self.trainer.items() if key not in _SCHEDULE}:
            from hlf.training.trainer import check_options

            check_options(options)

    def fit(self, blocks: Sequence[Block], task: Task) -> Tensor:
        from hlf.training.callbacks import BestByConcept
        from hlf.training.data import ConceptDataModule, Ensemble
        from hlf.training.network import ConceptMLP
        from hlf.training.trainer import fit

        values, options = torch.cat([block.values for block in blocks], dim=1), dict(self.trainer)
        self.state = fit_scaling(values, "value", [values.shape[1]])
        self.state["networks"] = task.folds.new_tensor([task.fold_count, len(task.concepts)])
        values = scaled(values, self.state)
        ensemble = Ensemble(values, task, self.negatives_per_positive, options.pop("batch_size"))
        data = ConceptDataModule.for_ensemble(ensemble)
        rates = options.pop("learning_rate"), options.pop("weight_decay")
        network = ConceptMLP(
            data.inputs, data.concepts, self.hidden, self.dropout, *rates, task.fold_count
        )
        # Drawn by a concept's name, so that its companions change nothing.
        layers = ["first", "second", *range(len(self.hidden))]
        network.perceptrons.initialise(lambda i, c: task.generator(layers[i], task.concepts[c]))
        network.generator = ensemble.generator
        with task.observer.progress("Training", options["max_epochs"]) as advance:
            best = BestByConcept(options.pop("patience"), task.observer, advance)
            fit(network, data, best, values.device, options)
        self.perceptrons = network.perceptrons.to(values).requires_grad_(False)
        held_out = values.new_full(task.labels.shape, torch.nan)
        for unseen, _, fold in ensemble.held_out:
            held_out[task.folds == fold] = self._logits(unseen, fold)
        return held_out

    def forward(self, blocks: Sequence[Block]) -> Tensor:
        values = scaled(torch.cat([block.values for block in blocks], dim=1), self.state)
        folds = range(len(self.perceptrons.weights[0]))
        return torch.stack([self._logits(values, fold) for fold in folds]).mean(0)

    def restored(self) -> None:
        if self.state:
            folds, concepts = self.state["networks"].tolist()
            perceptrons = Perceptrons(len(self.state["center"]), concepts, self.hidden, folds)
            self.perceptrons = perceptrons.to(self.state["center"].device).requires_grad_(False)

    def _logits(self, values: Tensor, fold: int) -> Tensor:
        """``(N, D)`` values to the ``(N, C)`` logits of one fold's networks."""
        widest = self.perceptrons.weights[0].shape[1] * max(self.hidden or values.shape[1:])
        chunks = values.split(max(1, _VALUES_PER_CHUNK // widest))
        return torch.cat([self.perceptrons(c, slice(fold, fold + 1))[0].T for c in chunks])
