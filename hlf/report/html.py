"""``report.html``: one page that opens from disk, with no server or network."""

import itertools
import math
import os
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from numpy.typing import NDArray

from hlf.collection import UNJUDGED
from hlf.files import write_text
from hlf.report.results import Ranking, Results
from hlf.report.text import figure

_PAGE = Path(__file__).with_name("page")
_STYLES = ("layout", "shots", "views")
_SCRIPTS = (
    "data", "marks", "pictures", "viewer", "cards", "ranking", "accuracy", "timeline", "main"
)  # fmt: skip
MAX_SHOTS = 100_000  # above this, or above MAX_SCORES, only each concept's top shots are listed
MAX_SCORES = 2_000_000
MIN_LISTED = 500
MAX_PREVIEWS = 600
PAGE = 48
EXPLAINED = 24
EXAMPLES = 6
CURVE_POINTS = 200


def write_report(results: Results, path: Path) -> None:
    """Write the page. It finds keyframes and videos relative to ``path``."""
    environment = Environment(
        loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["figure"] = figure
    shots, metrics = results.shots, results.metrics or {}
    page = environment.get_template("report.html").render(
        results=results,
        mean_ap=metrics.get("mean_ap"),
        figures=[metrics.get("concepts", {}).get(name, {}) for name in shots.concepts],
        unit="shot" if (shots.keyframes["shot"] != "").any() else "image",
        picked=shots.keyframes["picked"].any(),
        listed=listed_per_concept(len(shots), len(shots.concepts)),
        data=page_data(results, path.parent),
        style=_joined(_STYLES, ".css"),
        script=_joined(_SCRIPTS, ".js"),
    )
    write_text(path, page)


def _joined(names: tuple[str, ...], suffix: str) -> str:
    return "\n".join((_PAGE / (name + suffix)).read_text(encoding="utf-8") for name in names)


def listed_per_concept(shots: int, concepts: int) -> int:
    if shots <= MAX_SHOTS and shots * concepts <= MAX_SCORES:
        return shots
    return min(shots, max(MIN_LISTED, MAX_SHOTS // max(concepts, 1)))


def page_data(results: Results, folder: Path) -> dict[str, Any]:
    """Everything that a page in ``folder`` shows, in the compact form of ``page/data.js``."""
    # Pictures are numbered as they come, and stored once however often they are used.
    pictures: dict[bytes, int] = defaultdict(itertools.count().__next__)
    concepts, featured = [], set()
    for index in range(len(results.shots.concepts)):
        concept, rows = _concept(results, index, pictures)
        concepts.append(concept)
        featured.update(rows)

    frames = results.keyframes.keyframes
    listed = np.zeros(len(frames), dtype=bool)
    for concept in concepts:
        listed[concept["keyframes"]] = True
    if len(frames) > len(results.shots) and not listed.all():
        listed |= _in_same_shot(frames, listed)
    renumbered = np.cumsum(listed) - 1
    for concept in concepts:
        concept["keyframes"] = _indices(renumbered[concept["keyframes"]])

    embedded = np.flatnonzero(listed).tolist() if len(frames) <= MAX_PREVIEWS else sorted(featured)
    previews = zip(embedded, results.previews(embedded) if embedded else [], strict=True)
    return {
        "concepts": concepts,
        "keyframes": _keyframes(frames, listed, folder),
        "previews": [[int(renumbered[row]), pictures[jpeg]] for row, jpeg in previews if jpeg],
        "regionTypes": [
            {
                "name": entry.name,
                "path": entry.path,
                "preview": pictures[entry.picture],
                "map": pictures[entry.mask],
            }
            for entry in results.region_types
        ],
        "pictures": [b64encode(picture).decode() for picture in pictures],
        "page": PAGE,
    }


def _concept(
    results: Results, index: int, pictures: dict[bytes, int]
) -> tuple[dict[str, Any], list[int]]:
    """One concept's part of the page, and the keyframes whose previews it wants embedded."""
    names = results.shots.concepts
    ranking = Ranking(results, index)
    outcomes = ranking.outcomes()
    examples = {kind: places[:EXAMPLES] for kind, places in outcomes.items()}
    listed = listed_per_concept(len(results.shots), len(names))
    places = np.union1d(np.arange(listed), np.concatenate([*examples.values()]))

    # Most wanted first, for when many concepts share the previews.
    first = np.arange(min(PAGE, listed))
    wanted = [first[:EXAMPLES], *examples.values(), first]
    quota = math.ceil(MAX_PREVIEWS / len(names))
    featured = pd.unique(np.concatenate(wanted))[:quota]
    explained = featured[(featured < EXPLAINED) | np.isin(featured, examples["alarms"])]
    highlights = []
    if results.explain and len(explained):
        found = results.explain(index, ranking.keyframes[explained].tolist())
        highlights = [
            [entry, pictures[why.region_map], _array(why.gains, "float32")]
            for entry, why in zip(np.searchsorted(places, explained).tolist(), found, strict=True)
        ]

    concept = {
        "name": names[index],
        "markAs": (results.mark_as or names)[index],
        "keyframes": ranking.keyframes[places],
        "scores": _array(ranking.scores[places], "float32"),
        "labels": _array(ranking.labels[places], "int8"),
        "listed": listed,
        "laterPlaces": places[listed:].tolist(),
        "judged": bool((ranking.labels != UNJUDGED).any()),
        "hasThreshold": ranking.threshold is not None,
        "detected": ranking.detected,
        "counts": {kind: len(found) for kind, found in outcomes.items()},
        "absent": len(ranking.absent),
        "examples": {kind: np.searchsorted(places, at).tolist() for kind, at in examples.items()},
        "curve": ranking.curve(CURVE_POINTS).round(5).tolist(),
        "highlights": highlights,
    }
    return concept, ranking.keyframes[featured].tolist()


def _in_same_shot(frames: pd.DataFrame, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    video, shot = frames["video"].to_numpy(), frames["shot"].to_numpy()
    wanted = {key for key in zip(video[chosen], shot[chosen], strict=True) if key[1]}
    return np.fromiter(map(wanted.__contains__, zip(video, shot, strict=True)), bool, len(frames))


def _keyframes(frames: pd.DataFrame, listed: NDArray[np.bool_], folder: Path) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name in ("path", "file", "video", "source", "shot"):
        table[name] = _texts(frames[name].to_numpy()[listed])
    for name in ("file", "source"):
        table[name]["urls"] = [_url(head, folder) for head in table[name]["heads"]]
    for name in ("start_s", "end_s", "time_s"):
        table[name] = _array(frames[name].to_numpy()[listed], "float64")

    # From all the shots, so that a timeline keeps its length when only some are listed.
    videos, video = _coded(frames["video"].to_numpy())
    lengths = np.zeros(len(videos))
    np.fmax.at(lengths, video, np.fmax(frames["end_s"].to_numpy(), frames["time_s"].to_numpy()))
    table["length_s"] = _array(lengths[video[listed]], "float32")
    return table


def _url(target: str, folder: Path) -> str:
    return f"./{quote(os.fsencode(os.path.relpath(target, folder)))}/" if target else ""


def _texts(values: Iterable[str]) -> dict[str, Any]:
    """A text column cut after each value's last slash, since folders and names both repeat."""
    parts = [value.rpartition("/") for value in values]
    heads, head = _coded(start + slash for start, slash, _ in parts)
    tails, tail = _coded(end for _, _, end in parts)
    return {"heads": heads, "head": _indices(head), "tails": tails, "tail": _indices(tail)}


def _coded(values: Iterable[str]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct values and each value's index. Unlike pandas, this takes any file name."""
    known: dict[str, int] = {}
    codes = np.fromiter((known.setdefault(value, len(known)) for value in values), np.intp)
    return list(known), codes


def _indices(values: NDArray[Any]) -> dict[str, str]:
    return _array(values, np.min_scalar_type(int(values.max(initial=0))).name)


def _array(values: Any, dtype: str) -> dict[str, str]:
    little_endian = np.asarray(values, dtype=np.dtype(dtype).newbyteorder("<"))
    return {"dtype": dtype, "base64": b64encode(little_endian.tobytes()).decode()}
