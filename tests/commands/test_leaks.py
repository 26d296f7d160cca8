"""Nothing that was trained on is scored, unless the figures say so."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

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


def train(hlf, data="labels.csv", *overrides, output="out", status=0):
    return hlf("train", f"data.path={data}", f"output={output}", *FAST, *overrides, status=status)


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
    (caveat,) = read_metrics(Path("scored"))["caveats"]
    assert '6 of the 12 negatives of "coin" are not scored' in caveat


def newscasts(count=8):
    """Every other shot is of one studio, where the anchor never sits quite the same."""
    pictures = []
    for number in range(8 * count):
        pictures.append(scene(999 if number % 2 else number))
        if number % 2:
            pictures[-1].paste(scene(number).resize((20, 28)), (60 + number % 50, 70))
    numbers = np.arange(len(pictures))
    columns = {"video": numbers // 8, "studio": numbers % 2, "coin": numbers // 2 % 2}
    return pictures, columns


def test_a_recurring_studio_is_no_ident_and_is_scored_with_a_caveat(hlf):
    pictures, columns = newscasts()
    write_table(pictures, **columns)
    assert "32 keyframes look alike" in train(hlf).err
    assert (places() != "").all()
    write_table(pictures, "new", **columns | {"video": 100 + columns["video"]})
    hlf("eval", "model=out", "data.path=new.csv", "output=scored")
    assert len(pd.read_csv("scored/scores.csv")) == 64
    assert not read_metrics(Path("scored"))["representative"]


@pytest.mark.parametrize("filmed", [True, False])
def test_the_concept_changes_no_split_and_outer_folds_test_each_row_once(hlf, filmed):
    pictures, columns = newscasts(10)
    pictures[2::16] = [noisy(scene(998), 2, n) for n in range(5)]  # an ident, if there are videos
    write_table(pictures, **columns | ({} if filmed else {"video": ""}))
    for concept in ("coin", "studio"):
        train(hlf, "labels.csv", f"concept={concept}", output=concept)
    assert places("coin").tolist() == places("studio").tolist()
    tested = 0
    for fold in range(5):
        train(hlf, "labels.csv", "split.folds=5", f"split.fold={fold}", output=f"fold{fold}")
        tested += places(f"fold{fold}") == "test"
    assert tested.tolist() == [int(not filmed or row % 16 != 2) for row in range(80)]


@pytest.mark.parametrize("video", ["", np.arange(48) // 8], ids=["photos", "videos"])
def test_very_dark_scenes_are_no_leader(hlf, video):
    night = np.arange(48) % 2
    pictures = [scene(n).point(lambda v, n=n: v // 32 ** (n % 2)) for n in range(48)]
    write_table(pictures, video=video, night=night)
    train(hlf)
    assert (places() != "").all()
    assert read_metrics(Path("out"))["representative"]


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


@pytest.mark.parametrize(
    ("stems", "step", "subsampling"),
    [(2, 1, "4:4:4"), (2, 5000, "4:2:0"), (1, 5000, "4:4:4")],
    ids=["close numbers", "another format", "all in one video"],
)
def test_serial_numbers_are_not_taken_for_times(hlf, stems, step, subsampling):
    for number in range(24):
        Path(folder := f"sorted/{'ab'[number % 2]}").mkdir(parents=True, exist_ok=True)
        name = f"{folder}/set{number * stems // 24}_{step * number:08}.jpg"
        scene(number).save(name, quality=95, subsampling=subsampling)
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
        assert "may have been trained on the videos of 1 of these 12" in err
    assert not read_metrics(Path("scored"))["representative"]


def test_eval_knows_mirrored_copies_and_bars_on_either_side(hlf):
    def boxed(number):
        return ImageOps.expand(scene(number), (0, 20))

    write_table([*map(scene, range(20)), *map(boxed, range(20, 24))], coin=[0, 1] * 12)
    train(hlf, "labels.csv", "split.test_share=0")
    copies = [ImageOps.mirror(scene(0)), ImageOps.mirror(scene(1)), boxed(2), boxed(3), scene(20)]
    write_table([*copies, boxed(30), *map(scene, range(31, 35))], "new", coin=[0, 1] * 5)
    assert "trained on 5 of these 10" in hlf("eval", "model=out", "data.path=new.csv").err


def test_eval_tells_clips_of_one_name_apart_by_their_folders(hlf):
    clips = [f"card1/PRIVATE/AVCHD/BDMV/STREAM/{n // 4:05}.MTS" for n in range(24)]
    write_table([scene(n) for n in range(24)], video=clips, coin=[0, 1] * 12)
    train(hlf, "labels.csv", "split.test_share=0")
    others = ["card2/00001.MTS", clips[4].replace("card1", "card2")]
    same = ["E:\\Card1\\00001.mts", f"moved/{clips[8]}", "00003.MTS", "card1/00000.MTS"]
    write_table([scene(n) for n in range(30, 36)], "new", video=others + same, coin=[0, 1] * 3)
    err = " ".join(hlf("eval", "model=out", "data.path=new.csv").err.split())
    assert "may have been trained on the videos of 4 of these 6 keyframes" in err
    assert "such as new/2.jpg" in err
