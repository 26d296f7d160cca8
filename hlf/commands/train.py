"""``hlf train``: learn concepts, and score them on the test split."""

import json
import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from hlf.evaluation.metrics import plain
from hlf.files import write_csv
from hlf.launch.job import Job
from hlf.launch.overrides import defines_run, key_of, readable
from hlf.models.storage.folder import save_system
from hlf.models.system import System
from hlf.report.loggers import RunLog
from hlf.report.results import Results
from hlf.report.text import printable
from hlf.results.assessment import Assessment, assess, picked_note, show_metrics
from hlf.results.outputs import check_ranking, note_unlogged, results_of, write_page
from hlf.training.fitting import fit_system
from hlf.training.preparation import Dataset, Preparation, build_system
from hlf.training.splitting import shared_note

_NO_TEST_NOTE = (
    "No keyframe is marked test, so there is no test score. Validation AP and the report's "
    "ranking come from training keyframes that were held out in turn."
)


class Trained(NamedTuple):
    assessment: Assessment
    held_out: Tensor


def run(job: Job) -> float | None:
    """Gives the mean validation AP, which is what a sweeper maximises."""
    train_into_folder(job)
    return show_metrics(job)["mean_val_ap"]


def inputs(job: Job) -> dict[str, str]:
    return Preparation(job, build_system(job.settings)).inputs()


def train_into_folder(job: Job) -> None:
    folder = job.run_folder()
    log = RunLog(job.observer, job.settings.get("logger") or {})
    system = build_system(job.settings)
    preparation = Preparation(job, system)
    check_ranking(job, preparation.concepts)
    remarks = {"overrides": job.overrides, "swept": job.swept, "device": str(job.device)}
    started_in = os.path.relpath(".", job.output.resolve())  # for from= to find relative paths
    remarks |= {"keys": job.settings["keys"], "started_in": started_in}
    with folder.opened(preparation.inputs(), **remarks) as finished:
        if finished:
            job.note("This run is finished already, so nothing is done or logged again.")
            return
        with log.started(job.output, _hparams(job)):
            dataset = preparation.dataset()
            trained = fit(replace(job, observer=log), system, dataset)
            save_system(system, job.output / "model")
            _write_split(job, dataset)
            trained.assessment.write(job, system)
            # Cut-outs of training pictures, which only the training run's own page may hold.
            cutouts: list[Any] = system.region_types
            shown = replace(_to_show(system, trained, dataset), region_types=cutouts)
            log.results(shown, trained.assessment.metrics)
            write_page(job, shown)


def fit(job: Job, system: System, dataset: Dataset) -> Trained:
    """Fit the system, and assess it on the test split. Nothing is written."""
    if not isinstance(job.observer, RunLog):
        note_unlogged(job)
    held_out = fit_system(system, dataset.training, dataset.task(job.seed, job.observer))
    caveats = [*dataset.split.leaks, *picked_note(dataset.test or dataset.training)]
    notes = shared_note(dataset.features.collection, dataset.split.shared)
    if not len(dataset.split.test):
        notes.append(_NO_TEST_NOTE)
        job.note(_NO_TEST_NOTE)
    assessment = assess(job, system, dataset.test, caveats, notes)
    metrics = assessment.metrics
    for own, ap in zip(metrics["concepts"].values(), system.state["val_ap"], strict=True):
        own["val_ap"] = plain(ap)
    metrics["mean_val_ap"] = plain(system.state["val_ap"].nanmean())
    return Trained(assessment, held_out)


def _to_show(system: System, trained: Trained, dataset: Dataset) -> Results:
    """The test set's ranking or, without one, that of the held-out training keyframes."""
    test = trained.assessment.results
    if len(dataset.split.test):
        return test
    rows = np.flatnonzero(dataset.split.folds >= 0)
    features = dataset.chosen(dataset.training.take(rows))
    confidences = trained.held_out.cpu().numpy()[rows]
    results = results_of(test.title, features, confidences, system)
    return replace(results, notes=test.notes, metrics=test.metrics)


def _write_split(job: Job, dataset: Dataset) -> None:
    split = dataset.split
    table = dataset.features.collection.keyframes[["path", "shot"]].assign(split="", fold="")
    table.loc[split.test, "split"] = "test"
    table.loc[split.train, "split"] = "train"
    table.loc[split.train[split.folds >= 0], "fold"] = split.folds[split.folds >= 0].astype(str)
    write_csv(job.output / "split.csv", table)


def _hparams(job: Job) -> dict[str, Any]:
    """What was typed, and the other settings that this system uses."""
    settings = job.settings
    chosen = {key_of(o): readable(o).partition("=")[2] or "dropped" for o in job.overrides}
    # The keys of parts, such as thesaurus.k, act only where a channel or the fusion refers to them.
    system = json.dumps([settings["channels"], settings["fusion"]])
    names = settings["feature_names"]
    is_weighed = len(names) > len(settings["channels"])
    for key, value in settings["keys"].items():
        part, leaf = key.partition(".")[0], key.rpartition(".")[2]
        is_used = part in settings or json.dumps({leaf: value})[1:-1] in system
        is_used &= part != "fusion" or len(settings["channels"]) > 1
        is_used &= part != "features" or (is_weighed and key.split(".")[1] in names)
        if key in ("detector._target_", "fusion._target_") and is_used:
            chosen.setdefault(part, value)
        elif key in chosen or (is_used and value is not None and leaf != "_target_"):
            chosen[key] = value
    return {
        key: value if isinstance(value, int | float) else printable(value)
        for key, value in chosen.items()
        if defines_run(key) and not key.startswith("logger")
    }
