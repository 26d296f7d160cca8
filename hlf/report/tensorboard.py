"""A run's TensorBoard events.

They are built from TensorBoard's own messages, because PyTorch's writer puts the metrics of an
HParams entry into another run's folder and cuts PR curves at 127 thresholds.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.pr_curve.metadata import create_summary_metadata
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from hlf.collection import ABSENT, PRESENT
from hlf.observer import Observer
from hlf.report.overlay import region_picture
from hlf.report.ranking import Ranking
from hlf.report.results import Results
from hlf.report.text import figure, printable

THRESHOLDS = 501
TOP_KEYFRAMES = 12
REGION_TYPES_PER_SHEET = 25
_CAPTION_HEIGHT = 18
_GREY = "#30333d"
_LABEL_COLOURS = {PRESENT: "#12804d", ABSENT: "#cf3040"}


class Board(Observer):
    """Writes to one folder, which TensorBoard shows as one run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        # TensorBoard's EventFileWriter has a thread, which a full disk ends with a traceback.
        name = f"events.out.tfevents.{int(time.time()):010d}.hlf"
        self._writer = RecordWriter((folder / name).open("ab"))
        self._append(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._writer.close()

    def epoch(self, epoch: int, curve: str, by_concept: Mapping[str, float]) -> None:
        self._scalars({f"{curve}/{name}": value for name, value in by_concept.items()}, epoch)

    def results(self, results: Results, *, hparams: Mapping[str, Any]) -> None:
        """Write the final figures, PR curves and pictures, and the run's row of the HParams tab."""
        self._figures(results.metrics or {})
        settings = {printable(key): _setting(value) for key, value in hparams.items()}
        trial = f"{self._folder.parent.name} ({self._folder})"  # the tab shows only its start
        self._write(hparams_pb(settings, trial_id=printable(trial)).value)
        for index, name in enumerate(results.shots.concepts):
            ranking = Ranking.of(results, index)
            if (ranking.labels == PRESENT).any():
                self._write([_pr_curve(f"pr/{name}", ranking)])
            if tiles := _top_tiles(results, ranking):
                self._write([_sheet(f"top_keyframes/{name}", tiles, columns=4, width=176)])
        for start in range(0, len(results.region_types), REGION_TYPES_PER_SHEET):
            entries = results.region_types[start : start + REGION_TYPES_PER_SHEET]
            tiles = [(region_picture(entry), entry.name, _GREY) for entry in entries]
            tag = f"region_types/{start + 1}-{start + len(tiles)}"
            self._write([_sheet(tag, tiles, columns=5, width=128)])

    def against(
        self, key: str, values: Sequence[float], curves: Mapping[str, Sequence[float]]
    ) -> None:
        """Write curves of AP whose steps are the values of a swept key.

        Steps are whole numbers, so fractions are multiplied by a power of ten that the tag names.
        """
        points = sorted((value, at) for at, value in enumerate(values) if math.isfinite(value))
        scale = 1
        while any(not math.isclose(v * scale, round(v * scale), rel_tol=1e-6) for v, _ in points):
            scale *= 10
        group = f"ap_against_{key}" + (f"_x{scale}" if scale > 1 else "")
        for value, at in points:
            by_tag = {f"{group}/{name}": curve[at] for name, curve in curves.items()}
            self._scalars(by_tag, round(value * scale))

    def _figures(self, metrics: Mapping[str, Any]) -> None:
        concepts = metrics.get("concepts", {})
        held_out = [own["val_ap"] for own in concepts.values() if own.get("val_ap") is not None]
        self._scalars(
            {
                # The HParams tab shows only the first few metrics, and capitals sort first.
                "Mean AP": metrics.get("mean_ap"),
                "Mean validation AP": sum(held_out) / len(held_out) if held_out else None,
                **{f"ap/{name}": own.get("ap") for name, own in concepts.items()},
            }
        )

    def _scalars(self, by_tag: Mapping[str, float | None], step: int = 0) -> None:
        values = [
            Summary.Value(tag=printable(tag), simple_value=value)
            for tag, value in by_tag.items()
            if value is not None and not math.isnan(value)
        ]
        self._write(values, step)

    def _write(self, values: Iterable[Any], step: int = 0) -> None:
        summary = Summary(value=values)
        self._append(Event(wall_time=time.time(), step=step, summary=summary))

    def _append(self, event: Event) -> None:
        self._writer.write(event.SerializeToString())
        self._writer.flush()


def _setting(value: Any) -> bool | float | str:
    value = value.item() if isinstance(value, np.generic) else value
    is_number = isinstance(value, int | float) and math.isfinite(value)
    return value if is_number else printable(value)


def _pr_curve(tag: str, ranking: Ranking) -> Any:
    """TensorBoard takes the columns for evenly spaced thresholds from 0 to 1."""
    hits, alarms = ranking.counts(ranking.reaching(np.linspace(0, 1, THRESHOLDS)))
    present, absent = (np.count_nonzero(ranking.labels == label) for label in (PRESENT, ABSENT))
    precision = hits / np.maximum(hits + alarms, 1)
    rows = [hits, alarms, absent - alarms, present - hits, precision, hits / present]
    return Summary.Value(
        tag=printable(tag),
        metadata=create_summary_metadata(printable(tag), "", THRESHOLDS),
        tensor=make_tensor_proto(np.array(rows, dtype=np.float32)),
    )


def _top_tiles(results: Results, ranking: Ranking) -> list[tuple[Image.Image, str, str]]:
    previews = results.previews(ranking.keyframes[:TOP_KEYFRAMES].tolist())
    return [
        (Image.open(BytesIO(jpeg)), figure(score), _LABEL_COLOURS.get(label, _GREY))
        for jpeg, score, label in zip(previews, ranking.scores, ranking.labels, strict=False)
        if jpeg
    ]


def _sheet(
    tag: str, tiles: Sequence[tuple[Image.Image, str, str]], *, columns: int, width: int
) -> Any:
    """Pictures in rows, each above its caption on its colour."""
    height = width * 3 // 4
    across, down = width + 4, height + _CAPTION_HEIGHT + 4
    size = (across * min(columns, len(tiles)), down * math.ceil(len(tiles) / columns))
    sheet = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for index, (picture, caption, colour) in enumerate(tiles):
        x, y = index % columns * across + 2, index // columns * down + 2
        sheet.paste(ImageOps.pad(picture.convert("RGB"), (width, height)), (x, y))
        sheet.paste(colour, (x, y + height, x + width, y + height + _CAPTION_HEIGHT))
        draw.text((x + 5, y + height + 2), printable(caption), "white", font)
    encoded = BytesIO()
    sheet.save(encoded, "JPEG", quality=85)  # small, since the writer's checksum is pure Python
    image = Summary.Image(
        width=sheet.width, height=sheet.height, encoded_image_string=encoded.getvalue()
    )
    return Summary.Value(tag=printable(tag), image=image)
