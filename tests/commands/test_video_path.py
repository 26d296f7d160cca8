"""From videos to ranked shots, as the README shows it."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

import hlf as api
from hlf.data.demo import paint_scene
from hlf.extraction.videos import entries as video_cache
from tests.descriptors.tiny_models import WORDS, tiny_siglip
from tests.media.videos import slide_show
from tests.scenes import QUICK, read_metrics

SHOTS = 12  # of one second each, in every video
FIRE = "Explosion_Fire"


def film(path, first):
    """Write a video of scenes, and give whether each shows fire."""
    scenes = [paint_scene(seed) for seed in range(first, first + SHOTS)]
    slide_show(path, [scene.image for scene in scenes], size=(96, 64))
    return [FIRE in scene.masks for scene in scenes]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    names = [*(f"old/{n}.mp4" for n in range(10)), "new/a.mp4", "new/b.mp4", "new/c.mp4"]
    names += [f"old/{n}.mp4" for n in range(10, 20)]  # about twenty fires to learn from
    return folder, {name: film(folder / name, n * SHOTS) for n, name in enumerate(names)}


def truth_of(rows, truth, column):
    names = ["/".join(path.split("/")[-2:]) for path in rows[column]]
    seconds = ((rows["start_s"] + rows["end_s"]) / 2).astype(int)
    return np.array([truth[name][second] for name, second in zip(names, seconds, strict=True)])


def test_the_right_shots_at_the_right_times_rank_first(hlf, archive):
    folder, truth = archive
    hlf("shots", f"input={folder}/old", "output=keyframes", "concept=fire")
    labels = pd.read_csv("keyframes/labels.csv", dtype={"fire": object})
    labels["fire"] = truth_of(labels, truth, "video").astype(int).astype(str)
    labels.loc[::10, "fire"] = ""
    labels.to_csv("keyframes/labels.csv", index=False)
    hlf("train", "data.path=keyframes/labels.csv", "output=run", "thesaurus.k=50")
    split = pd.read_csv("run/split.csv").merge(labels, on="path").fillna({"fold": -1})
    assert (split.groupby("video")["fold"].nunique() == 1).all()

    hlf("detect", "model=run/model", f"input={folder}/new", "output=found")
    ranked = pd.read_csv("found/ranked/fire.csv")
    assert len(ranked) == 3 * SHOTS
    np.testing.assert_allclose(ranked["start_s"], ranked["start_s"].round(), atol=0.05)
    hits = truth_of(ranked, truth, "path")
    assert hits[:3].all()
    assert average_precision_score(hits, ranked["confidence"]) > 0.8 > 3 * hits.mean()


def test_detect_does_only_new_work_and_updates_its_output(hlf, trained, tmp_path, monkeypatch):
    film(tmp_path / "in" / "a.mp4", 900)
    Image.fromarray(paint_scene(0).image).save("in/still.png")
    (tmp_path / "in" / "broken.mp4").write_text("no video")
    arguments = ["detect", f"model={trained}", "input=in", "output=in/found"]
    hlf(*arguments)
    first = pd.read_csv("in/found/scores.csv")
    assert first["path"].value_counts().to_dict() == {"in/a.mp4": SHOTS, "in/still.png": 1}
    assert pd.read_csv("in/found/skipped.csv")["path"].tolist() == ["in/broken.mp4"]

    film(tmp_path / "in" / "b.mp4", 950)
    assert f"Described {SHOTS} of {2 * SHOTS + 1}" in hlf(*arguments).err
    pd.testing.assert_frame_equal(pd.read_csv("in/found/scores.csv")[: SHOTS + 1], first, atol=1e-6)

    monkeypatch.setattr(video_cache, "Video", None)
    assert "Described 0 of" in hlf(*arguments).err


def test_the_cache_lists_an_archives_videos_in_one_row(hlf, archive):
    hlf("shots", f"input={archive[0]}/new", "output=keyframes", "cache=own")
    listing = hlf("cache", "cache=own").out
    assert [line.split()[1] for line in listing.splitlines() if "videos" in line] == ["3"]
    assert "e-0" not in listing


def test_time_ranges_train_and_words_help_where_there_are_any(hlf, archive, tmp_path):
    folder, truth = archive
    rows = []
    for name, fires in truth.items():
        video = tmp_path / name.replace("/", "-")
        video.write_bytes((folder / name).read_bytes())
        rows += [(video.name, s, f"0:00:{s + 1:02}", "fire") for s in range(SHOTS) if fires[s]]
        cues = [
            f"{s + 1}\n00:00:{s:02},200 --> 00:00:{s:02},800\n{'a blaze' if fire else 'calm day'}\n"
            for s, fire in enumerate(fires)
            if s % 3
        ]
        video.with_suffix(".srt").write_text("\n".join(cues))
    pd.DataFrame(rows, columns=["video", "start", "end", "concept"]).to_csv(
        "ranges.csv", index=False
    )
    hlf(
        "train", "data.path=ranges.csv", "output=run", "channel=text", "fusion=weighted_sum", *QUICK
    )
    fire = read_metrics(tmp_path / "run")["concepts"]["fire"]
    assert fire["channels"]["text"]["val_ap"] == 1
    assert fire["val_ap"] > fire["channels"]["regions"]["val_ap"]
    found = api.load("run/model").detect("new-a.mp4")
    assert len(found) == SHOTS
    assert (found["fire"] > 0).all()  # shots without words too


def test_search_ranks_by_an_example_and_a_second_query_describes_nothing(hlf, archive, tmp_path):
    folder, _ = archive
    weights = tiny_siglip(tmp_path / "tiny")
    arguments = ["search", f"input={folder}/new", f"embedding.weights={weights}"]
    hlf(*arguments, f"query={WORDS[-1]}, {WORDS[-2]}", "output=hits")
    scores = pd.read_csv("hits/scores.csv")
    assert list(scores.columns) == ["path", "shot", "start_s", "end_s", "score"]
    assert scores["score"].between(0, 1).all()
    assert (tmp_path / "hits" / "report.html").exists()

    example = next((tmp_path / "hits" / "keyframes").rglob("b_00004*.jpg"))
    assert "Described 0 of" in hlf(*arguments, f"query={example}", "output=like").err
    best = api.search(example, folder / "new", overrides={"embedding.weights": weights}).iloc[0]
    assert best["shot"] == pd.read_csv("like/ranked/score.csv")["shot"][0]
    assert (best["path"][-5:], best["start_s"], best["score"]) == (
        "b.mp4",
        4,
        pytest.approx(1, abs=1e-3),
    )
