"""The files that train, eval, detect and search all write."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlf.collection import PLACE_COLUMNS, Collection
from hlf.evaluation.runs import feature_numbers, write_runs
from hlf.evaluation.shots import by_shot, shot_ids
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Preview, RegionMap
from hlf.files import safe_name, write_csv
from hlf.launch.job import Job
from hlf.launch.overrides import key_of
from hlf.models.system import System
from hlf.report.html import write_report
from hlf.report.results import Highlight, Results
from hlf.results.scoring import region_gains
from hlf.results.skipped import write_skipped


def results_of(
    title: str,
    features: FeatureSet,
    confidences: NDArray[np.float64],
    system: System | None = None,
    notes: Sequence[str] = (),
) -> Results:
    """Rank shots by their keyframes' confidences, whose columns are the collection's concepts."""
    collection = features.collection
    shots, scores, best = by_shot(collection, confidences)

    def previews(rows: Sequence[int]) -> list[bytes]:
        return features.take(rows).files(Preview())

    notes = [*collection.notes, *notes]
    results = Results(title, shots, scores, best, collection, previews, notes=notes)
    if system is None:
        return results
    columns = system.columns_of(collection.concepts)
    results = replace(results, thresholds=system.thresholds[columns])
    if (segmentation := system.segmentation) is None:
        return results

    def explain(concept: int, rows: Sequence[int]) -> list[Highlight]:
        chosen = features.take(rows)
        gains = region_gains(system, chosen)[..., columns[concept]]
        return list(map(Highlight, chosen.files(RegionMap(segmentation)), gains))

    return replace(results, explain=explain)


def table_of(collection: Collection, values: Any, columns: list[str] = PLACE_COLUMNS) -> Any:
    """Where each row is, then its value for each concept."""
    by_concept = pd.DataFrame(values, columns=list(collection.concepts))
    return pd.concat([collection.keyframes[columns], by_concept], axis=1)


def check_ranking(job: Job, concepts: Sequence[str]) -> None:
    """Refuse bad ``ranking`` settings before the slow work that they would waste."""
    feature_numbers(concepts, job.settings["ranking"]["numbers"])


def note_unlogged(job: Job) -> None:
    """For work that has train's keys but logs nothing. ``from=`` brings them too, so no error."""
    if any(key_of(override).startswith("logger") for override in job.overrides):
        job.note("logger= changes nothing here: only training into an output folder logs.")


def write_trec_runs(job: Job, results: Results, system: System | None, *, judged: bool) -> None:
    ranking: Mapping[str, Any] = job.settings["ranking"]
    shots, priors = results.shots, None
    if ranking["prior_cut"] and system is not None:
        priors = system.state["priors"][system.columns_of(shots.concepts)].tolist()
    write_runs(
        job.output,
        shot_ids(shots),
        shots.concepts,
        results.scores,
        labels=shots.labels if judged else None,
        length=ranking["run_length"],
        priors=priors,
        numbers=ranking["numbers"],
    )


def write_findings(job: Job, results: Results, system: System | None) -> None:
    """Everything that ``detect`` and ``search`` write."""
    shots = results.shots
    write_csv(job.output / "scores.csv", table_of(shots, results.scores))
    for name, scores in zip(shots.concepts, results.scores.T, strict=True):
        order = np.argsort(-scores, kind="stable")
        ranked = shots.keyframes[PLACE_COLUMNS].iloc[order].assign(confidence=scores[order])
        ranked.insert(0, "rank", np.arange(1, len(order) + 1))
        write_csv(job.output / "ranked" / f"{safe_name(name)}.csv", ranked)
    write_trec_runs(job, results, system, judged=False)
    write_skipped(job.output, shots.skipped, job.observer)
    write_page(job, results)


def write_page(job: Job, results: Results) -> None:
    """Write the report. Videos' keyframes are copied beside it, so marks outlive the cache."""
    keyframes, videos = results.keyframes, str(Path(job.cache, "videos"))
    if any(file.startswith(videos) for file in keyframes.keyframes["file"]):
        from hlf.extraction.videos.reading import export_keyframes

        results = replace(results, keyframes=export_keyframes(keyframes, job.output / "keyframes"))
    write_report(results, job.output / "report.html")
