"""The neural detector as a LightningModule."""

from collections.abc import Sequence
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from hlf.collection import PRESENT, UNJUDGED
from hlf.evaluation.ranking import average_precision
from hlf.models.detectors.perceptrons import Perceptrons


class ConceptMLP(LightningModule):
    """A perceptron for each concept: ``(B, inputs)`` values to ``(B, C)`` logits.

    A batch is the values and their ``(B, C)`` labels: 1, 0, or -1 for not judged. It logs
    ``loss``, ``val_loss``, ``val_ap``, ``val_ap/CONCEPT``, ``test_ap`` and ``test_ap/CONCEPT``.

    Args:
        members: The networks of each concept, whose logits are averaged. A training batch may
            give each its own ``(M, C, B, inputs)`` values, with ``(B, C, M)`` labels. The third
            item of a validation batch names the one member that has not seen it.
    """

    def __init__(
        self,
        inputs: int,
        concepts: Sequence[str],
        hidden: int | Sequence[int] = 64,
        dropout: float = 0.3,
        learning_rate: float = 0.01,
        weight_decay: float = 0.3,
        members: int = 1,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.concepts = list(concepts)
        self._widths = [hidden] if isinstance(hidden, int) else hidden
        self.perceptrons = Perceptrons(inputs, len(concepts), self._widths, members)
        self.perceptrons.initialise(lambda *_: None)
        self.generator: torch.Generator | None = None  # of dropout; by default torch's own
        self.curves: dict[str, Tensor] = {}  # the latest (C,) values of what is logged
        self._losses: list[Tensor] = []
        self._scored: list[tuple[Tensor, Tensor]] = []

    def forward(self, inputs: Tensor, member: int | None = None) -> Tensor:
        members = slice(None) if member is None else slice(member, member + 1)
        return self.perceptrons(inputs, members, self._masks(inputs)).mean(0).T

    def training_step(self, batch: Sequence[Tensor], _: int) -> Tensor:
        logits = self.perceptrons(batch[0], masks=self._masks(batch[0]))
        losses = _mean_loss(logits, torch.atleast_3d(batch[1]).permute(2, 1, 0))
        self._losses.append(losses.detach())
        return losses.sum()

    def validation_step(self, batch: Sequence[Any], _: int) -> None:
        self._scored.append((self(batch[0], *batch[2:]).float(), batch[1]))

    test_step = validation_step

    def predict_step(self, batch: Tensor | Sequence[Tensor], _: int = 0) -> Tensor:
        return self(batch if isinstance(batch, Tensor) else batch[0]).sigmoid()

    def on_train_epoch_end(self) -> None:
        self._log("loss", torch.stack(self._losses).mean((0, 1)), by_concept=False)
        self._losses.clear()

    def on_validation_epoch_end(self) -> None:
        logits, labels = self._all_scored()
        self._log("val_ap", average_precision(logits, labels))
        self._log("val_loss", _mean_loss(logits.T, labels.T), by_concept=False)

    def on_test_epoch_end(self) -> None:
        self._log("test_ap", average_precision(*self._all_scored()))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.hparams["learning_rate"], self.hparams["weight_decay"]
        fused = not self.trainer.gradient_clip_val  # mixed precision cannot clip for a fused one
        return torch.optim.AdamW(self.parameters(), rate, weight_decay=decay, fused=fused)

    def _masks(self, inputs: Tensor) -> list[Tensor]:
        """Dropout is the same in all the networks, so that none depends on its companions."""
        rate, widths = self.hparams["dropout"], self._widths if self.training else ()
        draws = (torch.rand(inputs.shape[-2], n, generator=self.generator) for n in widths)
        return [(draw.T.contiguous() >= rate).to(inputs) / (1 - rate) for draw in draws]

    def _all_scored(self) -> tuple[Tensor, Tensor]:
        logits, labels = map(torch.cat, zip(*self._scored, strict=True))
        self._scored.clear()
        if self.trainer.world_size > 1:  # AP is no mean of the processes' own
            gathered: Any = self.all_gather([logits, labels])
            logits, labels = (part.flatten(0, 1) for part in gathered)
        return logits, labels

    def _log(self, curve: str, values: Tensor, by_concept: bool = True) -> None:
        self.curves[curve] = values
        self.log(curve, values.nanmean().float(), prog_bar=True)
        if by_concept:
            names = (f"{curve}/{concept}" for concept in self.concepts)
            self.log_dict(dict(zip(names, values.float(), strict=True)))


def _mean_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy over the judged ones of the last dimension's rows."""
    targets, judged = (labels == PRESENT).to(logits).expand_as(logits), labels != UNJUDGED
    losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (losses * judged).sum(-1) / judged.sum(-1).clamp(min=1)
