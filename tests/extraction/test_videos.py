import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hlf.collection import Collection
from hlf.errors import InputError
from hlf.extraction.videos import entries as video_cache
from hlf.extraction.videos.reading import export_keyframes, read_videos
from hlf.extraction.videos.spoken import add_transcripts
from tests.media.videos import scene, slide_show
from tests.scenes import files_up_to

READ = """
import sys, pathlib
from hlf.extraction.videos.reading import read_videos
cache, *files = map(pathlib.Path, sys.argv[1:])
print(len(read_videos([(f.name, f) for f in files], cache)), "av" in sys.modules)
"""


def show(path, *seeds):
    return slide_show(path, [scene(seed) for seed in seeds], 0.8)


def shows(file, seed):
    return np.abs(np.asarray(Image.open(file), int) - scene(seed)).mean() < 6


@pytest.fixture
def read(tmp_path):
    def read(*files, **options):
        named = [(os.path.relpath(file, tmp_path), file) for file in files]
        return read_videos(named, tmp_path / "cache", **options)

    return read


@pytest.fixture
def decoded(monkeypatch):
    """The names of the videos that were decoded."""
    names, save = [], video_cache.save_keyframes

    def counting(video, *others):
        names.append(video.path.name)
        return save(video, *others)

    monkeypatch.setattr(video_cache, "save_keyframes", counting)
    return names


def test_a_row_for_each_keyframe(tmp_path, read):
    path = show(tmp_path / "in/my news.mp4", 1, 2)
    rows = read(path, path).keyframes
    assert rows[["start_s", "end_s", "time_s"]].to_numpy().tolist() == [
        [0, 0.8, 0.4],
        [0.8, 1.6, 1.2],
    ]
    assert set(rows.path) == {"in/my news.mp4"}
    assert set(rows.video) == set(rows.source) == {str(path.resolve())}
    assert rows.shot.str.fullmatch(r"shotmy%20news-[0-9a-f]{8}_[12]").all()
    assert all(map(shows, rows.file, (1, 2)))


def test_no_videos_give_no_rows(read):
    assert len(read(transcripts=True)) == 0


def test_ids_are_unique_and_outlast_new_videos(tmp_path, read):
    first = show(tmp_path / "m/a.mp4", 1, 2)
    before = read(first).keyframes.shot.tolist()
    others = [show(tmp_path / "b/a.mp4", 3, 4), show(tmp_path / "m/a.mkv", 5, 6)]
    others.append(Path(shutil.copy2(first, tmp_path)))
    after = read(*others, first).keyframes.shot
    assert after.nunique() == 8
    assert after.tolist()[-2:] == before


def test_only_new_content_is_decoded(tmp_path, read, decoded):
    a, b = show(tmp_path / "a.mp4", 1), show(tmp_path / "b.mp4", 2)
    read(a, b)
    decoded.clear()
    rows = read(a.rename(tmp_path / "renamed.mp4"), show(b, 3)).keyframes
    assert decoded == ["b.mp4"]
    assert all(map(shows, rows.file, (1, 3)))


def test_a_warm_run_does_not_import_av_and_marks_its_entry_used(tmp_path, read):
    path = show(tmp_path / "a.mp4", 1, 2)
    entry = Path(read(path).keyframes.file[0]).parent
    os.utime(entry, (0, 0))
    output = subprocess.check_output([sys.executable, "-c", READ, tmp_path / "cache", path])
    assert output.split() == [b"2", b"False"]
    assert entry.stat().st_mtime > 0


def test_bad_videos_are_reported_also_when_warm(tmp_path, read, decoded):
    (text := tmp_path / "text.mp4").write_text("no video")
    cut_off = show(tmp_path / "cut.mkv", 1, 2, 3, 4)
    cut_off.write_bytes(cut_off.read_bytes()[: cut_off.stat().st_size * 2 // 3])
    cold, warm = (read(text, cut_off, tmp_path / "absent.mp4") for _ in range(2))
    assert sorted(skipped.path for skipped in cold.skipped) == ["absent.mp4", "cut.mkv", "text.mp4"]
    assert warm.skipped == cold.skipped
    assert shows(warm.keyframes.file[0], 1)
    assert sorted(decoded) == 2 * ["cut.mkv"] + 2 * ["text.mp4"]  # to be sure, and never again


@pytest.mark.parametrize("name", ["10.jpg", "shots.json"])
@pytest.mark.parametrize("harm", ["deleted", "emptied", "altered"])
def test_a_damaged_entry_is_made_again(tmp_path, read, name, harm):
    path = show(tmp_path / "a.mp4", 1, 2)
    before = read(path).keyframes
    file = Path(before.file[0]).with_name(name)
    content = file.read_bytes()
    file.write_bytes(content.replace(b"4", b"5") if harm == "altered" else b"")
    if harm == "deleted":
        file.unlink()
    pd.testing.assert_frame_equal(read(path).keyframes, before)
    assert file.read_bytes() == content


def test_a_killed_job_loses_only_the_open_video(tmp_path, read, decoded):
    done, open_one = show(tmp_path / "done.mp4", 1), show(tmp_path / "open.mp4", 2, 3)
    read(done)
    decoded.clear()
    die = "import os, PIL.Image; PIL.Image.Image.save = lambda *a, **k: os.kill(os.getpid(), 9)"
    job = subprocess.run([sys.executable, "-c", die + READ, tmp_path / "cache", done, open_one])
    assert job.returncode == -9
    assert len(read(done, open_one)) == 3
    assert decoded == ["open.mp4"]


def test_a_full_disk_is_an_error_and_leaves_nothing(tmp_path, read, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    path = show(tmp_path / "a.mp4", 1)
    monkeypatch.setattr(Image.Image, "save", fail)
    with pytest.raises(OSError, match="No space"):
        read(path)
    assert not list((tmp_path / "cache/videos").iterdir())


def test_a_keyframe_that_a_full_disk_cuts_short_is_not_kept(tmp_path, read):
    path = show(tmp_path / "a.mp4", 1)
    with files_up_to(1000), pytest.raises(OSError, match="too large"):
        read(path)
    assert not list((tmp_path / "cache/videos").iterdir())


def test_jobs_share_the_work(tmp_path, read, decoded):
    files = [show(tmp_path / f"{seed}.mp4", seed) for seed in range(5)]
    with ThreadPoolExecutor(3) as jobs:
        assert list(jobs.map(lambda _: len(read(*files)), range(3))) == [5, 5, 5]
    assert sorted(decoded) == [file.name for file in files]


def test_given_shots_replace_detection(tmp_path, read):
    given, other = show(tmp_path / "7.mp4", 1, 2), show(tmp_path / "8.mp4", 3)
    read(given)
    (tmp_path / "7.msb").write_text("0 0\n1 9\n10 44\n45 60\n")
    collection = read(given, other, reference=tmp_path)
    rows = collection.keyframes[:3]
    assert rows.shot.tolist() == ["shot7_1", "shot7_2", "shot7_3"]
    assert rows.end_s.tolist() == [0.04, 0.4, 1.6]
    assert all(map(shows, collection.keyframes.file, (1, 1, 2, 3)))
    assert "1 of its given shots start after" in collection.skipped[0].reason
    assert "8.mp4" in collection.notes[0]

    with pytest.raises(InputError, match="none of the videos"):
        read(other, reference=tmp_path)
    with pytest.raises(InputError, match="shot7_1"):
        read(given, show(tmp_path / "7.mkv", 4), reference=tmp_path)


def test_transcripts_are_read_when_asked_and_never_cached(tmp_path, read):
    path, mute = show(tmp_path / "a.mp4", 1, 2), show(tmp_path / "mute.mp4", 3)
    for word in ("snow", "road"):
        (tmp_path / "a.en.srt").write_text(f"1\n00:00:01,000 --> 00:00:01,500\n{word}\n")
        collection = read(path, mute, transcripts=True)
        assert collection.keyframes.text.tolist() == ["", word, ""]
    assert "mute.mp4" in collection.notes[0]
    assert read(path).keyframes.text.tolist() == ["", ""]
    assert add_transcripts(read(path)).keyframes.text.tolist() == ["", "road"]


def test_export_copies_once_and_overwrites_nothing(tmp_path, read):
    collection = read(show(tmp_path / "a.mp4", 1, 2))
    kept, taken = map(Path, export_keyframes(collection, tmp_path / "out").keyframes.file)
    assert (kept.parent.parent, kept.name) == (tmp_path / "out", "a_00000400.jpg")
    written = kept.stat().st_ino
    taken.write_bytes(b"another picture")

    again = export_keyframes(collection, tmp_path / "out").keyframes.file

    assert kept.stat().st_ino == written
    assert taken.read_bytes() == b"another picture"
    assert all(map(shows, again, (1, 2)))


def test_export_leaves_images_where_they_are(tmp_path):
    images = Collection.of({"path": ["a.jpg"], "file": [str(tmp_path / "a.jpg")]})
    assert export_keyframes(images, tmp_path / "out").keyframes.equals(images.keyframes)
