"""The SVMs' whole grid search and refit, beside scikit-learn's on the same rows and folds."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.harness import Row, Setup, timed
from hlf.descriptors.base import Frames
from hlf.descriptors.frame.colour import ColourHistogram, ColourMoments
from hlf.models.detectors.distances import Space
from hlf.models.detectors.svm import Svm
from hlf.models.task import Block, Task

# The share of positives in each of twelve concepts of a real photo collection.
PREVALENCES = (0.32, 0.23, 0.07, 0.06, 0.06, 0.055, 0.05, 0.045, 0.04, 0.026, 0.026, 0.02)
FOLDS = 3
FEWEST_FRAMES = 500  # fewer leave the rarest concept's folds without positives


def make_features(setup: Setup, count: int) -> tuple[Block, Block]:
    batches = [Frames(b.to(setup.device)) for b in setup.frames(count, (96, 64)).split(256)]
    moments, histograms = (
        torch.cat([frames[descriptor] for frames in batches]).float()
        for descriptor in (ColourMoments(), ColourHistogram())
    )
    standard = (moments - moments.mean(0)) / moments.std(0).clamp(min=1e-6)
    return Block(standard, "l2"), Block(histograms, "l1")


def make_task(moments: torch.Tensor) -> Task:
    """Label the frames on which a random projection of the moments, plus noise, is highest."""
    random = torch.Generator().manual_seed(0)
    signal = moments.cpu() @ torch.randn(moments.shape[1], len(PREVALENCES), generator=random)
    noisy = signal / signal.std(0) + torch.randn(signal.shape, generator=random)
    ranks = noisy.argsort(0, descending=True).argsort(0)
    labels = (ranks < len(ranks) * torch.tensor(PREVALENCES)).to(moments.device, torch.int8)
    folds = (torch.randperm(len(labels), generator=random) % FOLDS).to(moments.device)
    return Task(tuple(map(str, range(len(PREVALENCES)))), labels, folds)


def peer_fit(
    block: Block, task: Task, svm: Svm, precomputed: bool = False, refit: bool = True
) -> None:
    """SVC has no Laplacian kernel, so it is given a function, or each gamma's whole matrix."""
    rows = torch.arange(len(task.labels), device=task.labels.device)
    points = Space.fit([block]).points([block], rows).double().cpu().numpy()
    if block.distance == "l2":
        searches = [(points, SVC(), {"C": svm.costs, "gamma": svm.gammas})]
    elif not precomputed:
        kernels = [functools.partial(laplacian_kernel, gamma=gamma) for gamma in svm.gammas]
        searches = [(points, SVC(kernel=kernel), {"C": svm.costs}) for kernel in kernels]
    else:
        distances = pairwise_distances(points, metric="manhattan", n_jobs=-1)
        searches = [
            (np.exp(-gamma * distances), SVC(kernel="precomputed"), {"C": svm.costs})
            for gamma in svm.gammas
        ]
    *fitted, refitted = (
        task.fitted_rows(svm.negatives_per_positive, fold).cpu().numpy()
        for fold in (*range(FOLDS), None)
    )
    held_out = [np.flatnonzero(task.folds.cpu().numpy() == fold) for fold in range(FOLDS)]
    for concept, labels in enumerate(task.labels.T.cpu().numpy()):
        folds = [(np.flatnonzero(fitted[f][:, concept]), held_out[f]) for f in range(FOLDS)]
        options = {"cv": folds, "scoring": "average_precision", "refit": False, "n_jobs": -1}
        results = [
            (GridSearchCV(model, grid, **options).fit(inputs, labels), inputs)
            for inputs, model, grid in searches
        ]
        if not refit:
            continue
        best, inputs = max(results, key=lambda result: result[0].best_score_)
        used = refitted[:, concept]
        final = SVC(kernel=best.estimator.kernel, **best.best_params_)
        final.fit(inputs[used][:, used] if precomputed else inputs[used], labels[used])


def measure(setup: Setup) -> Iterator[Row]:
    svm = Svm()
    for count in sorted({max(count, FEWEST_FRAMES) for count in setup.counts}):
        moments, histograms = make_features(setup, count)
        task = make_task(moments.values)
        if count == max(min(setup.counts), FEWEST_FRAMES):  # starts workers and loads libraries
            GridSearchCV(SVC(), {"C": range(1, 33)}, n_jobs=-1).fit(np.eye(10), [0, 1] * 5)
            svm.fit([moments], task)
        sizes = [task.fitted_rows(svm.negatives_per_positive, f).sum(0) for f in range(FOLDS)]
        fitted = torch.cat(sizes).double()
        # Every gamma computes the same distances again, so one is timed and scaled.
        middle, settings = Svm(gammas=svm.gammas[1:2]), len(svm.gammas)
        one = timed(functools.partial(peer_fit, histograms, task, middle, refit=False))
        gaussian, matrices = (
            timed(functools.partial(peer_fit, block, task, svm, precomputed=block is histograms))
            for block in (moments, histograms)
        )
        ours = [timed(functools.partial(svm.fit, [block], task)) for block in (moments, histograms)]
        for stage, block, peer_name, peer in (
            ("Gaussian", moments, "GridSearchCV(SVC)", gaussian),
            ("Laplacian", histograms, "GridSearchCV(SVC), from one gamma", one.scaled(settings)),
            ("Laplacian", histograms, "GridSearchCV(SVC) on precomputed kernels", matrices),
        ):
            yield Row(
                f"SVM search, {stage}",
                f"{count} x {block.values.shape[1]}, {len(PREVALENCES)} concepts",
                ours[block is histograms],
                peer_name,
                peer,
                remark=f"{len(svm.costs)}x{len(svm.gammas)} grid, {FOLDS} folds, all cores",
                # Every fold's kernel is written and read once, after one pass for the distances.
                bytes_moved=8 * len(svm.gammas) * float(fitted.square().sum()),
                operations=count * block.values.numel(),
            )
