"""Scoring a system on labelled keyframes, as train and eval both do."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hlf.collection import PRESENT
from hlf.evaluation.metrics import plain, summarize
from hlf.evaluation.ranking import average_precision, interpolated_precision, pr_curve
from hlf.evaluation.shots import by_shot
from hlf.extraction.dataset import FeatureSet
from hlf.files import write_csv, write_json
from hlf.launch.job import Job
from hlf.models.system import System
from hlf.report.plots import plot_bars, plot_recall_precision
from hlf.report.results import Results
from hlf.report.terminal import print_metrics
from hlf.results.outputs import results_of, table_of, write_trec_runs
from hlf.results.scoring import score
from hlf.results.skipped import write_skipped

Metrics = dict[str, Any]

PICKED_NOTE = (
    "Some of these labels were hand-picked from a ranking, so the figures are not representative "
    "of the archive. For figures that are, label a random sample and score it with `hlf eval`."
)
_MEASURES = {"xinf_ap": "xinfAP", "inf_ap": "infAP", "ap": "AP"}


@dataclass(frozen=True)
class Assessment:
    """``results`` rank the shots; ``confidences`` are their keyframes' own, ``(N, C)``."""

    results: Results
    confidences: NDArray[np.float64]
    metrics: Metrics

    def write(self, job: Job, system: System) -> None:
        results, keyframes = self.results, self.results.keyframes
        write_csv(job.output / "scores.csv", table_of(keyframes, self.confidences))
        labels = np.where(keyframes.labels < 0, "", keyframes.labels.astype(str))
        write_csv(job.output / "truth.csv", table_of(keyframes, labels, ["path", "shot", "video"]))
        write_trec_runs(job, results, system, judged=True)
        scores, truth = torch.tensor(results.scores), torch.tensor(results.shots.labels)
        curves = {
            name: interpolated_precision(*pr_curve(scores[:, at], truth[:, at])).tolist()
            for at, name in enumerate(keyframes.concepts)
            if (truth[:, at] == PRESENT).any()
        }
        write_metrics(job.output, self.metrics, curves)
        write_skipped(job.output, keyframes.skipped, job.observer)


def assess(
    job: Job, system: System, test: FeatureSet, caveats: Sequence[str], notes: Sequence[str]
) -> Assessment:
    """Score keyframes whose concepts are among the system's. There may be none.

    Args:
        caveats: Why the figures are not representative, if they are not.
    """
    collection, several = test.collection, len(system.channels) > 1
    columns = system.columns_of(collection.concepts)
    scores = score(system, test, job.observer, by_channel=several)
    notes = [*caveats, *notes]
    results = results_of(job.output.name, test, scores.confidences[:, columns], system, notes)
    shots = results.shots
    metrics = summarize(shots.concepts, results.scores, shots.labels, system.thresholds[columns])
    if scores.channels is not None:
        weights, labels = system.fusion.shares(), torch.from_numpy(shots.labels)
        for at, channel in enumerate(system.channels):
            best = by_shot(collection, scores.channels[:, at, columns])[1]
            aps = average_precision(torch.from_numpy(best), labels)
            for own, ap, column in zip(metrics["concepts"].values(), aps, columns, strict=True):
                own.setdefault("channels", {})[channel] = {
                    "ap": plain(ap),
                    "val_ap": plain(system.state["channel_val_ap"][at, column]),
                    "weight": None if weights is None else plain(weights[at, column]),
                }
    metrics["skipped"] = len(collection.skipped)
    metrics |= {"representative": not caveats, "caveats": list(caveats)}
    return Assessment(replace(results, metrics=metrics), scores.confidences[:, columns], metrics)


def picked_note(features: FeatureSet) -> list[str]:
    return [PICKED_NOTE] * bool(features.collection.keyframes["picked"].any())


def write_metrics(folder: Path, metrics: Metrics, curves: Mapping[str, Sequence[float]]) -> None:
    """Write ``metrics.json``, and its plots after the Karlsruhe paper's figures 1 and 2."""
    if curves:
        measure = next(key for key in _MEASURES if f"mean_{key}" in metrics)
        values = {name: own.get(measure) for name, own in metrics["concepts"].items()}
        plot_recall_precision(folder / "recall_precision.png", curves)
        plot_bars(folder / "by_concept.png", values, _MEASURES[measure])
    write_json(folder / "metrics.json", metrics)


def show_metrics(job: Job) -> Metrics:
    """Print the job's finished results, and give them."""
    metrics = json.loads((job.output / "metrics.json").read_bytes())
    print_metrics(metrics)
    job.note(*metrics.get("caveats", ()))
    job.note(f"Results are in {job.output}")
    return metrics
