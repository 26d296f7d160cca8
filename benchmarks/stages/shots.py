"""Shot finding against PySceneDetect and bare decoding, and its memory on a long video.

``python -m benchmarks.stages.shots FOLDER`` compares F1 on the videos in a folder instead. Each
``NAME.ext`` needs a ``NAME.truth.csv`` with the columns first_frame, last_frame and required.
"""

import csv
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.harness import Row, Setup, Timing, timed
from hlf.media.shots.finding import find_shots, scan_shots
from hlf.media.video.decoding import Video
from tests.media.videos import RATE, write_video

_SHOT_FRAMES = 100
_TOLERANCE = 2  # frames
# File, size, frames, codec and its options, at the bit rates of Video CD and of streaming.
_VIDEOS = (
    ("352x288 MPEG-1.mpg", (352, 288), 3000, "mpeg1video", {"b": "1150k", "bf": "2", "g": "15"}),
    ("720p H.264.mp4", (1280, 720), 600, "libx264", {"b": "2500k", "preset": "veryfast"}),
)
_MEASURE = """
import sys, time, psutil, threading
from hlf.media.shots.finding import find_shots
job = threading.Thread(target=find_shots, args=sys.argv[1:])
start, peak = time.perf_counter(), 0
job.start()
while job.is_alive():
    peak = max(peak, psutil.Process().memory_info().rss)
    job.join(0.005)
print(time.perf_counter() - start, peak / 1e6)
"""


def measure(setup: Setup) -> Iterator[Row]:
    for name, size, count, codec, options in _VIDEOS:
        path = setup.scratch / name
        write_video(path, _footage(setup, size, count), codec=codec, options=options)
        ours, peer, bare = (
            timed(partial(reader, path), budget_s=3)
            for reader in (find_shots, _pyscenedetect, _decode)
        )
        yield Row(
            "shots",
            f"{count:,} frames, {path.stem}",
            ours,
            "PySceneDetect adaptive",
            peer,
            f"{count / ours.seconds:,.0f} frames/s; bare decoding {count / bare.seconds:,.0f}",
        )

    minute, hour = setup.scratch / "minute.mpg", setup.scratch / "hour.mpg"
    write_video(minute, _footage(setup, (176, 144), 60 * RATE), codec="mpeg1video", options={})
    hour.write_bytes(minute.read_bytes() * 60)  # program streams can simply be joined
    for path in (minute, hour):
        remark = "memory is the peak of a whole fresh process"
        yield Row("shots", f"one {path.stem}, 176x144", _in_fresh_process(path), remark=remark)


def _footage(setup: Setup, size: tuple[int, int], count: int) -> Iterator[np.ndarray]:
    """Slow zooms on photos, with a cut every four seconds."""
    for number in range(count):
        shot, step = divmod(number, _SHOT_FRAMES)
        if step == 0:
            photo = setup.picture(shot, size)
        margin = 0.1 * step / _SHOT_FRAMES
        box = (margin * size[0], margin * size[1], size[0], size[1])
        yield np.asarray(photo.resize(size, Image.Resampling.BILINEAR, box=box))


def _decode(path: Path) -> None:
    with av.open(str(path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def _in_fresh_process(path: Path) -> Timing:
    output = subprocess.check_output([sys.executable, "-c", _MEASURE, path], text=True)
    return Timing(*map(float, output.split()))


def _pyscenedetect(path: Path) -> list[int]:
    import scenedetect

    scenes = scenedetect.detect(str(path), scenedetect.AdaptiveDetector())
    return [start.frame_num for start, _ in scenes[1:]]


def _hlf(path: Path) -> list[int]:
    video = Video(path)
    return [video.frame_at(shot.start_s) for shot in scan_shots(video)[0][1:]]


def compare_f1(folder: Path) -> dict[str, dict[str, float]]:
    """Each detector's F1 over a folder's clips, and how many gradual transitions it finds."""
    return {"hlf": _score(_hlf, folder), "PySceneDetect adaptive": _score(_pyscenedetect, folder)}


def _score(boundaries_of: Callable[[Path], list[int]], folder: Path) -> dict[str, float]:
    counts = dict.fromkeys(("found", "missed", "false", "gradual found", "gradual missed"), 0)
    for truth in sorted(folder.glob("*.truth.csv")):
        stem = truth.name.removesuffix(".truth.csv")
        unmatched = boundaries_of(next(file for file in folder.iterdir() if file.stem == stem))
        for row in csv.DictReader(truth.read_text().splitlines()):
            first, last = int(row["first_frame"]), int(row["last_frame"])
            hits = [
                frame for frame in unmatched if first - _TOLERANCE <= frame <= last + _TOLERANCE
            ]
            if hits:
                unmatched.remove(hits[0])
            if row["required"] == "1":
                outcome = "found" if hits else "missed"
                counts[outcome] += 1
                counts[f"gradual {outcome}"] += last > first
        counts["false"] += len(unmatched)
    errors = counts["missed"] + counts["false"]
    return {"f1": round(2 * counts["found"] / max(2 * counts["found"] + errors, 1), 3), **counts}


if __name__ == "__main__":
    for detector, figures in compare_f1(Path(sys.argv[1])).items():
        print(detector, figures)
