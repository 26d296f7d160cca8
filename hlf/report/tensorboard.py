"""A run's TensorBoard events.

They are built from TensorBoard's own messages, because PyTorch's writer puts the metrics of an
HParams entry into another run's folder and cuts PR curves at 127 thresholds.
"""

import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.pr_curve.metadata import create_summary_metadata
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from hlf.collection import ABSENT, PRESENT
from hlf.digests import digest
from hlf.extraction.pictures import decoded, encoded
from hlf.report.overlay import overlay
from hlf.report.results import Ranking, RegionType, Results
from hlf.report.text import figure, printable

THRESHOLDS = 501
TOP_KEYFRAMES = 12
REGION_TYPES_PER_SHEET = 25
_CAPTION_HEIGHT = 18
_GREY = "#30333d"
_LABEL_COLOURS = {PRESENT: "#12804d", ABSENT: "#cf3040"}


class Board:
    """Writes to one folder, which TensorBoard shows as one run. It is called as Lightning's are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        # TensorBoard's EventFileWriter has a thread, which a full disk ends with a traceback.
        name = f"events.out.tfevents.{int(time.time()):010d}.hlf"
        self._writer = RecordWriter((folder / name).open("ab"))
        self._append(file_version="brain.Event:2")

    def finalize(self, status: str = "success") -> None:
        self._writer.close()

    def log_hyperparams(self, hparams: Mapping[str, Any]) -> None:
        # The tab shows only the start of an ID, and gives runs of one ID a single row.
        name = re.sub(r"(?<![^,])[\w.]+\.(?=\w+=)", "", self._folder.parent.name)  # as in k=20
        trial = f"{name} ({digest(printable(self._folder))[:6]})"
        self._write(hparams_pb(hparams, trial_id=printable(trial)).value)

    def log_metrics(self, by_tag: Mapping[str, float], step: int) -> None:
        known = {printable(tag): value for tag, value in by_tag.items() if not math.isnan(value)}
        self._write([Summary.Value(tag=tag, simple_value=known[tag]) for tag in known], step)

    def pictures(self, results: Results) -> None:
        """Write each concept's PR curve and top keyframes, and the thesaurus."""
        for index, name in enumerate(results.shots.concepts):
            ranking = Ranking(results, index)
            if len(ranking.present):
                self._write([_pr_curve(f"pr/{name}", ranking)])
            if tiles := _top_tiles(results, ranking):
                self._write([_sheet(f"top_keyframes/{name}", tiles, columns=4, width=176)])
        for start in range(0, len(results.region_types), REGION_TYPES_PER_SHEET):
            entries = results.region_types[start : start + REGION_TYPES_PER_SHEET]
            tiles = [(_lit(entry), entry.name, _GREY) for entry in entries]
            tag = f"region_types/{start + 1}-{start + len(tiles)}"
            self._write([_sheet(tag, tiles, columns=5, width=128)])

    def against(
        self, key: str, values: Sequence[Any], curves: Mapping[str, Sequence[float]], plot: Path
    ) -> None:
        """Write the plot of AP against a swept key, and for numbers curves whose steps they are.

        Steps are whole numbers, so fractions are multiplied by a power of ten that the tag names.
        """
        with Image.open(plot) as picture:
            self._write([_image(f"ap_against_{key}", picture.convert("RGB"), "PNG")])
        if any(isinstance(value, str) for value in values):
            return
        points = sorted((value, at) for at, value in enumerate(values) if math.isfinite(value))
        scale = 1
        while any(not math.isclose(v * scale, round(v * scale), rel_tol=1e-6) for v, _ in points):
            scale *= 10
        group = f"ap_against_{key}" + (f"_x{scale}" if scale > 1 else "")
        for value, at in points:
            by_tag = {f"{group}/{name}": curve[at] for name, curve in curves.items()}
            self.log_metrics(by_tag, round(value * scale))

    def _write(self, values: Iterable[Any], step: int = 0) -> None:
        self._append(step=step, summary=Summary(value=values))

    def _append(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._writer.flush()


def _pr_curve(tag: str, ranking: Ranking) -> Any:
    """TensorBoard takes the columns for evenly spaced thresholds from 0 to 1."""
    hits, alarms = ranking.counts(ranking.reaching(np.linspace(0, 1, THRESHOLDS)))
    present, absent = len(ranking.present), len(ranking.absent)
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
        (decoded(jpeg), figure(score), _LABEL_COLOURS.get(label, _GREY))
        for jpeg, score, label in zip(previews, ranking.scores, ranking.labels, strict=False)
        if jpeg
    ]


def _lit(entry: RegionType) -> Image.Image:
    enlarged = ImageOps.contain(decoded(entry.picture).convert("RGB"), (128, 128))  # finer outline
    return overlay(np.asarray(enlarged), np.asarray(decoded(entry.mask)), gains=[0, 1])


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
    return _image(tag, sheet, "JPEG")  # small, since the writer's checksum is pure Python


def _image(tag: str, picture: Image.Image, format: str) -> Any:
    file = encoded(picture, format, quality=85)
    image = Summary.Image(width=picture.width, height=picture.height, encoded_image_string=file)
    return Summary.Value(tag=printable(tag), image=image)
