"""``hlf detect``: rank the shots of videos, or images, with a saved model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hlf.collection import Collection
from hlf.descriptors.base import Descriptor, Size
from hlf.errors import InputError
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import with_pictures
from hlf.labels.reading import select_concepts
from hlf.launch.config import listed
from hlf.launch.job import Job
from hlf.launch.run_folder import RunFolder
from hlf.models.storage.folder import load_system, model_checksum
from hlf.models.system import System
from hlf.report.terminal import print_table
from hlf.results.outputs import check_ranking, results_of, write_findings
from hlf.results.scoring import score
from hlf.training.preparation import describe
from hlf.training.sources import media_keyframes


def run(job: Job) -> None:
    system, folder = open_model(job)
    concepts = chosen_concepts(system, job.settings["concept"])
    check_ranking(job, concepts)
    with folder.opened():
        cached = with_pictures(system.descriptors)
        features = described_input(job, concepts, system.size, cached, system.reads_text)
        confidences = score(system, features, job.observer).confidences
        title = ", ".join(listed(job.settings["input"]))
        results = results_of(title, features, confidences[:, system.columns_of(concepts)], system)
        write_findings(job, results, system)
    scores = results.scores
    table = {
        "concept": results.shots.concepts,
        "found": (scores >= results.thresholds).sum(0),
        "threshold": results.thresholds,
        "highest": scores.max(0),
        "best shot": [place(results.shots, row) for row in scores.argmax(0)],
    }
    print_table(pd.DataFrame(table, dtype=object), f"{len(scores):,} shots and images")
    job.note(f"Open {job.output / 'report.html'} to see them.")


def open_model(job: Job) -> tuple[System, RunFolder]:
    """The job's model, and an output folder that knows the model by its content."""
    if (model := job.path("model")) is None:
        raise InputError("model= is required, such as model=runs/NAME/model.")
    options = {key: job.settings[key] for key in ("trust_code", "backbone")}
    system = load_system(model, job.device, **options)
    return system, job.run_folder(model=model_checksum(model))


def chosen_concepts(system: System, wanted: Any) -> list[str]:
    known = Collection.of({"path": [], "file": []}, system.concepts)
    return [system.concepts[column] for column in select_concepts(known, wanted)]


def described_input(
    job: Job, concepts: Sequence[str], size: Size, descriptors: list[Descriptor], text: bool = False
) -> FeatureSet:
    """The readable keyframes of ``input``, with nothing judged for these concepts."""
    inputs, reference = listed(job.settings["input"]), job.path("reference")
    found = media_keyframes(inputs, job.cache, job.observer, reference=reference, text=text)
    job.note(*found.notes)
    features = FeatureSet.of(found.unjudged(concepts), size, job.cache, job.device, job.observer)
    return describe(features, descriptors, job.observer)


def place(shots: Collection, row: int) -> str:
    """Where a shot is, for the terminal."""
    path, start_s = shots.keyframes.loc[row, ["path", "start_s"]]
    if np.isnan(start_s):
        return path
    minutes, seconds = divmod(int(start_s), 60)
    return f"{path} at {minutes // 60}:{minutes % 60:02}:{seconds:02}"
