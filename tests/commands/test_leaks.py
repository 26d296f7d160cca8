"""Nothing that was trained on is scored, unless the figures say so."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hlf.data.demo import paint_scene
from tests.media.videos import slide_show
from tests.scenes import noisy, read_metrics, shifted

FAST = ["frames.size=96x64", "experiment=handcrafted", "regions.count=4", "thesaurus.k=8"]


def scene(seed):
    return Image.fromarray(paint_scene(seed).image)


def write_table(pictures, name="labels", **columns):
    Path(name).mkdir()
    paths = [f"{name}/{number}.jpg" for number in range(len(pictures))]
    for path, picture in zip(paths, pictures, strict=True):
        picture.save(path, quality=90)
    table = pd.DataFrame({"path": paths, **columns})
    table.to_csv(f"{name}.csv", index=False)
    return table


def places(run="out"):
    """Each row's side and fold as one text, which is blank for a row that is not scored."""
    split = pd.read_csv(f"{run}/split.csv", dtype=str).fillna("")
    return split["fold"].where(split["split"] != "test", "test")


def train(hlf, data="labels.csv", status=0):
    return hlf("train", f"data.path={data}", "output=out", *FAST, status=status)


@pytest.mark.parametrize(
    ("copies", "edit"),
    [(5, lambda s, n: shifted(s, 4 * n, 4 * (n % 2))), (12, lambda s, n: noisy(s, 8, n))],
    ids=["bursts", "noisy"],
)
def test_near_copies_stay_on_one_side_and_in_one_fold(hlf, copies, edit):
    photo = np.arange(20 * copies) // copies
    write_table([edit(scene(int(p)), n % copies) for n, p in enumerate(photo)], coin=photo % 2)
    train(hlf)
    assert (places().groupby(photo).nunique() == 1).all()
    assert (places() == "test").mean() == pytest.approx(0.3, abs=0.06)
    assert read_metrics(Path("out"))["representative"]


def test_a_fixed_cameras_pictures_still_train_and_the_figures_say_what_they_are(hlf):
    night = np.arange(60) % 2
    dimmed = scene(1).point(lambda level: 0.6 * level)
    write_table(
        [noisy(dimmed if dark else scene(1), 10, n) for n, dark in enumerate(night)], night=night
    )
    assert "60 keyframes look alike" in train(hlf).err
    assert (places() == "test").mean() == pytest.approx(0.3, abs=0.1)
    assert not read_metrics(Path("out"))["representative"]


def tapes(count, first=0):
    """Each opens with a black leader and an ident, neither twice the same file."""
    pictures, videos = [], []
    for tape in range(first, first + count):
        pictures += [noisy(Image.new("RGB", (192, 128), (12,) * 3), 3, tape)]
        pictures += [noisy(scene(999), 3, tape), *(scene(4 * tape + n) for n in range(4))]
        videos += [f"Tape {tape}"] * 6
    return pictures, videos


def test_a_shared_ident_and_leader_are_neither_grouped_nor_scored(hlf):
    pictures, videos = tapes(10)
    videos[2::6] = [video.lower().replace(" ", "  ") for video in videos[2::6]]
    write_table(pictures, video=videos, coin=[0, 0, 1, 0, 1, 0] * 10)
    assert "20 keyframe(s) are not scored" in train(hlf).err
    by_tape = places().to_numpy().reshape(10, 6)
    assert (by_tape[:, :2] == "").all()
    assert (by_tape[:, 2:] == by_tape[:, 2:3]).all()
    assert sorted(by_tape[:, 2]).count("test") == 3
    assert len(pd.read_csv("out/scores.csv")) == 12

    pictures, videos = tapes(3, first=10)
    write_table(pictures, "new", video=videos, coin=[0, 0, 1, 0, 1, 0] * 3)
    hlf("eval", "model=out", "data.path=new.csv", "output=scored")
    assert len(pd.read_csv("scored/scores.csv")) == 12
    assert read_metrics(Path("scored"))["representative"]


def test_regrouping_the_videos_makes_another_run(hlf):
    table = write_table([scene(n) for n in range(36)], video=np.arange(36) // 3, coin=[0, 1] * 18)
    train(hlf)
    table.assign(video=100 + table["video"]).to_csv("labels.csv", index=False)
    assert "finished already" in train(hlf).err
    table.assign(video=np.arange(36) % 12).to_csv("labels.csv", index=False)
    assert "data changed" in train(hlf, status=1).err


@pytest.fixture
def keyframes(hlf):
    for tape in range(8):
        slide_show(Path(f"videos/{tape}.mp4"), [paint_scene(4 * tape + n).image for n in range(4)])
    hlf("shots", "input=videos", "output=keyframes")
    return pd.read_csv("keyframes/labels.csv")


@pytest.mark.parametrize("form", ["renamed", "of hlf 0.1"])
def test_keyframes_sorted_into_concept_folders_keep_their_videos(hlf, keyframes, form):
    tape_of = {}
    for number, row in keyframes.iterrows():
        source = Path("keyframes", row["path"])
        target = Path(
            "sorted", "ab"[number % 2], f"{number}.jpg" if form == "renamed" else source.name
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        if form == "renamed":
            shutil.copy(source, target)
        else:
            Image.fromarray(np.asarray(Image.open(source))).save(target, quality=95, subsampling=0)
        tape_of[str(target)] = row["video"]
    train(hlf, "sorted")
    assert (
        places().groupby(pd.read_csv("out/split.csv")["path"].map(tape_of)).nunique() == 1
    ).all()


def test_serial_numbers_are_not_taken_for_times(hlf):
    for number in range(24):
        Path(folder := f"sorted/{'ab'[number % 2]}").mkdir(parents=True, exist_ok=True)
        scene(number).save(f"{folder}/photo_{number:08}.jpg", quality=95)
    train(hlf, "sorted")
    assert (places() == "test").sum() in (6, 7, 8)


def test_eval_knows_a_training_video_under_another_name(hlf, keyframes):
    keyframes["coin"] = [0, 1] * 16
    keyframes[:24][np.arange(24) % 4 < 2].to_csv("keyframes/first.csv", index=False)
    hlf("train", "data.path=keyframes/first.csv", "output=out", "split.test_share=0", *FAST)
    later = keyframes[np.arange(32) % 4 >= 2].assign(video=lambda t: "moved/" + t["shot"].str[4])
    for name, rows, flagged in (("old", later[2:], 10), ("new", later[12:], 0)):
        rows.to_csv(f"keyframes/{name}.csv", index=False)
        err = hlf("eval", "model=out", f"data.path=keyframes/{name}.csv", f"output={name}").err
        assert ("trained on the videos of 10 of these 14" in err) == bool(flagged)
        assert read_metrics(Path(name))["representative"] != bool(flagged)


def test_eval_knows_training_photos_that_were_saved_again_and_videos_by_name(hlf):
    write_table([scene(n) for n in range(24)], video=np.arange(24) // 2, coin=[0, 1] * 12)
    hlf("train", "data.path=labels.csv", "output=out", "split.test_share=0", *FAST)
    pictures = [scene(n).resize((300, 200)) for n in range(18, 30)]
    write_table(pictures, "new", video=[""] * 11 + [3], coin=[0, 1] * 6)
    for _ in ("first", "finished already"):
        err = hlf("eval", "model=out", "data.path=new.csv", "output=scored").err
        assert "trained on 6 of these 12" in err
        assert "videos of 1 of these 12" in err
    assert not read_metrics(Path("scored"))["representative"]
