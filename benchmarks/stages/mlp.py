"""Training all concepts' perceptrons, beside scikit-learn's on the same rows and folds."""

import functools
import warnings
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier

from benchmarks.harness import Row, Setup, timed
from benchmarks.stages.svm import FEWEST_FRAMES, make_task
from benchmarks.stages.thesaurus import fitted_thesaurus, region_sets
from hlf.evaluation.ranking import average_precision
from hlf.models.task import Block, Task
from hlf.training.mlp import Mlp


def peer_fit(vectors: np.ndarray, task: Task, mlp: Mlp, held_out: np.ndarray) -> None:
    """A network for each concept and fold, stopped by scikit-learn's own default rule."""
    labels, folds = task.labels.cpu().numpy(), task.folds.cpu().numpy()
    for fold in range(task.fold_count):
        fitted = task.fitted_rows(mlp.negatives_per_positive, fold).cpu().numpy()
        for column, rows in enumerate(fitted.T):
            network = MLPClassifier(mlp.hidden, random_state=0)
            with warnings.catch_warnings(action="ignore"):
                network.fit(vectors[rows], labels[rows, column])
            held_out[folds == fold, column] = network.predict_proba(vectors[folds == fold])[:, 1]


def measure(setup: Setup) -> Iterator[Row]:
    thesaurus, mlp = fitted_thesaurus(setup), Mlp()
    for number, count in enumerate(sorted({max(n, FEWEST_FRAMES) for n in setup.counts})):
        vectors = thesaurus(region_sets(setup, count))
        vectors = (vectors - vectors.mean(0)) / vectors.std(0)
        task = make_task(vectors)
        fit, theirs = (
            functools.partial(mlp.fit, [Block(vectors)], task),
            np.zeros(task.labels.shape),
        )
        if not number:
            fit()  # imports Lightning
        peer = timed(functools.partial(peer_fit, vectors.cpu().numpy(), task, mlp, theirs))
        scores = fit().cpu(), torch.from_numpy(theirs)
        aps = [average_precision(own, task.labels.cpu()).mean() for own in scores]
        yield Row(
            "MLP training",
            f"{count:,} x {vectors.shape[1]}, {len(task.concepts)} concepts",
            timed(fit),
            "scikit-learn",
            peer,
            remark=f"3 folds; held-out mean AP {aps[0]:.2f} against {aps[1]:.2f}",
        )
