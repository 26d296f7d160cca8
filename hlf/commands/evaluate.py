"""``hlf eval``: score a saved model on labelled data, or anyone's TREC run."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hlf.collection import UNJUDGED, Collection
from hlf.commands.detect import chosen_concepts, open_model
from hlf.errors import InputError
from hlf.evaluation.trec import score_run
from hlf.extraction.cache.content import hash_file
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Miniature
from hlf.labels.reading import select_concepts
from hlf.launch.job import Job
from hlf.launch.overrides import key_of, readable
from hlf.models.storage.folder import model_checksum
from hlf.models.system import System
from hlf.results.assessment import assess, picked_note, show_metrics, write_metrics
from hlf.results.outputs import check_ranking, write_page
from hlf.splits.duplicates import shared_frames
from hlf.splits.near_copies import is_blank
from hlf.splits.splitter import losses, require_negatives
from hlf.text import caseless
from hlf.training.exposure import Mask, seen_pictures, seen_videos
from hlf.training.preparation import data_digest, describe, for_training, identified
from hlf.training.sources import labelled_keyframes
from hlf.training.splitting import same_pictures, shared_note


def run(job: Job) -> float | None:
    if _scores_a_model(job):
        _score_model(job)
    else:
        _score_run(job)
    return show_metrics(job)["mean_ap"]


def inputs(job: Job) -> dict[str, str]:
    if _scores_a_model(job):
        return _digests(job, _labelled(job, open_model(job)[0]))
    return {key: hash_file(str(job.path(key))).decode() for key in ("run", "qrels")}


def _scores_a_model(job: Job) -> bool:
    given = {key for key in ("model", "run", "qrels") if job.path(key)}
    if given not in ({"model"}, {"run", "qrels"}):
        raise InputError(
            "Give either model=runs/NAME/model and data.path=labels.csv, "
            "or run=run.txt and qrels=qrels.txt."
        )
    return "model" in given


def _score_run(job: Job) -> None:
    for override in job.overrides:
        if key_of(override).partition(".")[0] in ("concept", "data", "backbone"):
            raise InputError(
                f"{readable(override)} would change nothing: a run is scored on all the topics of "
                "its qrels. Leave it out."
            )
    folder = job.run_folder()
    run_file, qrels = (Path(str(job.path(key))) for key in ("run", "qrels"))
    scores = score_run(run_file, qrels, job.settings["ranking"]["run_length"])
    job.note(*scores.notes)
    with folder.opened(inputs(job), swept=job.swept):
        write_metrics(job.output, scores.metrics, scores.curves)


def _score_model(job: Job) -> None:
    system, folder = open_model(job)
    features = _labelled(job, system)
    with folder.opened(_digests(job, features), swept=job.swept) as finished:
        if finished:
            return
        features = describe(features, for_training(system), job.observer)
        seen = seen_pictures(system.state, features)
        filmed, named = seen_videos(system.state, features)
        shared = _shared(features, seen) & ~filmed & ~named
        notes = shared_note(features.collection, np.flatnonzero(shared))
        job.note(*notes)
        caveats = [
            *_leaks(features.collection, seen & ~shared, filmed, named),
            *losses(features.collection, np.flatnonzero(shared)),
        ]
        features = features.take(~shared)
        caveats += picked_note(features)
        assessment = assess(job, system, features, caveats, notes)
        assessment.write(job, system)
        write_page(job, assessment.results)


def _labelled(job: Job, system: System) -> FeatureSet:
    collection = _to_score(job, system, labelled_keyframes(job, text=system.reads_text))
    check_ranking(job, collection.concepts)
    job.note(*collection.notes)
    collection, keys = identified(job, collection)
    return FeatureSet.of(collection, system.size, job.cache, job.device, job.observer, keys)


def _digests(job: Job, features: FeatureSet) -> dict[str, str]:
    return {"data": data_digest(features), "model": model_checksum(Path(str(job.path("model"))))}


def _shared(features: FeatureSet, seen: Mask) -> Mask:
    """Leaders, and idents that training saw too. A test set that the user marked stays whole."""
    table, blank = features.collection.keyframes, is_blank(features[Miniature()].numpy())
    if not (seen | blank).any() or (table["split"] == "test").any():
        return np.zeros_like(seen)
    pictures = same_pictures(features)[1]
    shared = (seen | blank) & shared_frames(table["video"].to_numpy(), pictures)[1]
    return shared & ~shared.all()


def _leaks(collection: Collection, seen: Mask, filmed: Mask, named: Mask) -> list[str]:
    guessed = "may have been trained on the videos of {}, to go by their names"
    kinds = (
        (seen, "was trained on {} or on copies of them", "are"),
        (filmed & ~seen, "was trained on the videos of {}", "are"),
        (named & ~seen, guessed, "may be"),
    )
    return [
        f"The model {what.format(f'{rows.sum():,} of these {len(rows):,} keyframes')}, such as "
        f"{collection.keyframes['path'][rows.argmax()]}, so its scores here {are} too high."
        for rows, what, are in kinds
        if rows.any()
    ]


def _to_score(job: Job, system: System, collection: Collection) -> Collection:
    """The test rows if any are marked, with the concepts that the model and the data share."""
    wanted = chosen_concepts(system, job.settings["concept"])
    if len(wanted) == len(system.concepts):
        labelled = {caseless(name) for name in collection.concepts}
        absent = [name for name in wanted if caseless(name) not in labelled]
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
