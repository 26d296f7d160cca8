"""``hlf eval``: score a saved model on labelled data, or anyone's TREC run."""

from dataclasses import replace
from pathlib import Path

from hlf.cache.content import content_keys, hash_file
from hlf.data.cells import fold
from hlf.data.collection import UNJUDGED, Collection
from hlf.data.duplicates import merge_marks
from hlf.data.reading import select_concepts
from hlf.data.splits import require_negatives
from hlf.descriptors.features import Features
from hlf.errors import InputError
from hlf.evaluation.trec import score_run
from hlf.models.system import System
from hlf.workflows.assessment import (
    assess,
    picked_note,
    show_metrics,
    write_assessment,
    write_metrics,
)
from hlf.workflows.detect import chosen_concepts, open_model
from hlf.workflows.job import Job
from hlf.workflows.outputs import check_ranking, write_page
from hlf.workflows.overrides import key_of, readable
from hlf.workflows.preparation import data_digest, describe
from hlf.workflows.run_folder import RunFolder
from hlf.workflows.skipped import write_skipped
from hlf.workflows.sources import labelled_keyframes


def run(job: Job) -> float | None:
    model, run_file, qrels = (job.path(key) for key in ("model", "run", "qrels"))
    if model and not run_file and not qrels:
        _score_model(job)
    elif run_file and qrels and not model:
        _score_run(job, run_file, qrels)
    else:
        raise InputError(
            "Give either model=runs/NAME/model and data.path=labels.csv, "
            "or run=run.txt and qrels=qrels.txt."
        )
    return show_metrics(job)["mean_ap"]


def _score_run(job: Job, run_file: Path, qrels: Path) -> None:
    for override in job.overrides:
        if key_of(override).partition(".")[0] in ("concept", "data", "backbone"):
            raise InputError(
                f"{readable(override)} would change nothing: a run is scored on all the topics of "
                "its qrels. Leave it out."
            )
    folder = RunFolder(job.output, job.command, job.settings)
    scores = score_run(run_file, qrels, job.settings["ranking"]["run_length"])
    for note in scores.notes:
        job.observer.note(note)
    inputs = {"run": hash_file(run_file).decode(), "qrels": hash_file(qrels).decode()}
    with folder.opened(inputs, swept=job.swept):
        write_metrics(job.output, scores.metrics, scores.curves)


def _score_model(job: Job) -> None:
    system, folder = open_model(job)
    collection = _to_score(job, system, labelled_keyframes(job, text=system.reads_text))
    check_ranking(job, collection.concepts)
    for note in collection.notes:
        job.observer.note(note)
    keys = content_keys(collection.keyframes["file"].tolist(), job.cache, job.observer)
    collection, keys = merge_marks(collection, keys)
    features = Features.of(collection, system.size, job.cache, job.device, job.observer, keys)
    with folder.opened({"data": data_digest(features)}, swept=job.swept) as finished:
        notes = []
        if seen := system.seen_in_training(features):
            notes.append(
                f"The model was trained on {seen:,} of these {len(features):,} keyframes, so its "
                "scores here are too high."
            )
            job.observer.note(notes[0])
        if finished:
            return
        features = describe(features, system.cached, job.observer)
        assessment = assess(job, system, features, notes + picked_note(features))
        write_assessment(job, system, assessment)
        write_skipped(job.output, features.collection.skipped, job.observer)
        write_page(job, assessment.results)


def _to_score(job: Job, system: System, collection: Collection) -> Collection:
    """The test rows if any are marked, with the concepts that the model and the data share."""
    wanted = chosen_concepts(system, job.settings["concept"])
    if len(wanted) == len(system.concepts):
        labelled = {fold(name) for name in collection.concepts}
        absent = [name for name in wanted if fold(name) not in labelled]
        if len(absent) == len(wanted):
            raise InputError(
                f"The model knows {', '.join(wanted)}, but the data labels "
                f"{', '.join(collection.concepts) or 'nothing'}. Give the columns the same names."
            )
        wanted = [name for name in wanted if name not in absent]
        if absent:
            note = f"The data has no labels for {', '.join(absent)}."
            collection = replace(collection, notes=(*collection.notes, note))
    collection = collection.with_concepts(select_concepts(collection, wanted))
    require_negatives(collection)
    marked = (collection.keyframes["split"] == "test").to_numpy()
    if (collection.labels == UNJUDGED).all():
        raise InputError(
            f"No keyframe is labelled yet for {', '.join(collection.concepts)}, so there is "
            "nothing to score. Fill in the table, or rank the keyframes with `hlf detect`."
        )
    return collection.take(marked) if marked.any() else collection
