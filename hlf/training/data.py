"""The neural detector's inputs as a LightningDataModule."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from hlf.models.encoders.scaling import fit_scaling, scaled
from hlf.models.task import Task
from hlf.training.fitting import encoder_cache, relevant_keyframes
from hlf.training.inputs import python_job, training_keys
from hlf.training.preparation import Preparation, build_system

_STEPS_PER_EPOCH = (10, 100)


class ConceptDataModule(LightningDataModule):
    """Labelled keyframes, split, described and encoded as ``hlf.train`` does with these arguments.

    A batch is ``(B, inputs)`` standardised float32 values, which join all of the experiment's
    features, and their ``(B, C)`` int8 labels: 1, 0, or -1 for not judged. The first fold is the
    validation set. ``datasets`` has the tensors of ``train``, ``val`` and ``test``.
    """

    def __init__(
        self,
        data: Any = None,
        concepts: str | Iterable[str] = "all",
        experiment: str = "spyrou",
        *,
        overrides: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        **keys: Any,
    ) -> None:
        super().__init__()
        with python_job("train", training_keys(data, concepts, experiment, overrides, keys)) as job:
            system = build_system(job.settings)
            dataset = Preparation(job, system).dataset()
            training, task = dataset.training, dataset.task(job.seed, job.observer)
            everything, memo = dataset.chosen(dataset.features), encoder_cache(training, task)
            columns = []
            for feature in filter(lambda f: f.descriptor in system.descriptors, system.features):
                feature.fit(training[feature.descriptor], relevant_keyframes(training), task, memo)
                columns.append(feature(everything[feature.descriptor], job.device).values.cpu())
        values, split = torch.cat(columns, dim=1).nan_to_num(), dataset.split
        values = scaled(values, fit_scaling(values[split.train], "value", [values.shape[1]]))
        labels, val = torch.tensor(everything.collection.labels), split.folds == 0
        sets = {"train": split.train[~val], "val": split.train[val], "test": split.test}
        self.datasets = {name: TensorDataset(values[r], labels[r]) for name, r in sets.items()}
        self.inputs, self.concepts = values.shape[1], list(task.concepts)
        self.batch_size = batch_size or job.settings["keys"].get("trainer.batch_size", 128)
        self._ensemble: Ensemble | None = None

    @classmethod
    def for_ensemble(cls, ensemble: "Ensemble") -> Self:
        """What ``train.py`` uses: each fold trains a member on the others, and validates it."""
        data = cls.__new__(cls)
        LightningDataModule.__init__(data)
        data.inputs, data.concepts = ensemble.values.shape[1], list(ensemble.task.concepts)
        data._ensemble = ensemble
        return data

    def train_dataloader(self) -> Iterable[Any]:
        return self._ensemble or self._loader("train")

    def val_dataloader(self) -> Iterable[Any]:
        if self._ensemble:
            return DataLoader(self._ensemble.held_out, batch_size=None)  # type: ignore[arg-type]
        return self._loader("val")

    def test_dataloader(self) -> Iterable[Any]:
        return self._loader("test")

    predict_dataloader = test_dataloader

    def _loader(self, name: str) -> Iterable[Any]:
        return DataLoader(self.datasets[name], batch_size=self.batch_size, shuffle=name == "train")


@dataclass
class Ensemble:
    """An epoch of batches for ``F x C`` networks, each from its own of the ``(N, D)`` values.

    All share the random numbers, so that none depends on its companions.
    """

    values: Tensor
    task: Task
    negatives_per_positive: float | None
    batch_size: int

    def __post_init__(self) -> None:
        task, folds = self.task, range(self.task.fold_count)
        fitted = torch.stack([task.fitted_rows(self.negatives_per_positive, f).T for f in folds])
        self._counts = fitted.sum(-1, keepdim=True)  # (F, C, 1)
        self._rows = (~fitted).to(torch.uint8).argsort(dim=-1, stable=True)  # fitted rows first
        self.generator = task.generator("batches")
        self.held_out = [
            (self.values[task.folds == f], task.labels[task.folds == f], f) for f in folds
        ]

    def __len__(self) -> int:
        fewest, most = _STEPS_PER_EPOCH
        return min(max(len(self.values) // (2 * self.batch_size), fewest), most)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        labels = self.task.labels.T.expand(len(self._rows), -1, -1)
        epoch = torch.rand(len(self), self.batch_size, generator=self.generator, dtype=torch.double)
        for draws in epoch.to(labels.device):
            rows = self._rows.gather(-1, (draws * self._counts).long())  # (F, C, B)
            values = self.values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
            yield values, labels.gather(-1, rows).permute(2, 1, 0)
