from collections import defaultdict
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.plugins.pr_curve.metadata import parse_plugin_metadata
from tensorboard.util.tensor_util import make_ndarray

from hlf.observer import SILENT
from hlf.report.loggers import RunLog
from hlf.report.tensorboard import Board
from tests.report.samples import ODD_NAMES, RIGHT_THIRD, judged, results_of


def read(folder):
    """Each tag's values by step. A run is one file, in the folder itself."""
    (file,) = folder.iterdir()
    tags = defaultdict(dict)
    for event in LegacyEventFileLoader(str(file)).Load():
        for value in event.summary.value:
            tags[value.tag][event.step] = value
    return dict(tags)


@contextmanager
def opened(folder):
    yield (board := Board(folder))
    board.finalize()


def points(values):
    return [(step, value.simple_value) for step, value in values.items()]


def test_odd_names_keep_their_own_curves(tmp_path):
    names = [*ODD_NAMES, "a_b", "a b", "\udce9"]
    with RunLog(SILENT, {"_target_": "tensorboard"}).started(tmp_path, {}) as board:
        for epoch in range(2):
            board.epoch(epoch, "edges/loss", {name: at + epoch for at, name in enumerate(names)})
        board.epoch(2, "edges/loss", {"007": float("nan")})
    tags = {tag: at for tag, at in read(tmp_path / "tensorboard").items() if "loss" in tag}
    assert list(tags) == [f"edges/loss/{name}" for name in [*names[:-1], r"\udce9"]]
    assert [*map(points, tags.values())] == [[(0, at), (1, at + 1)] for at in range(len(names))]


def test_validation_curves_end_with_the_kept_model_in_the_run_of_the_hparams(tmp_path):
    hparams, output = {"thesaurus.k": 50, "detector": "svm"}, tmp_path / "a.b=0.5,thesaurus.k=50"
    own = {"ap": 0.75, "val_ap": 0.5, "channels": {"edges": {"val_ap": 0.25}, "text": {}}}
    with RunLog(SILENT, {"_target_": "tensorboard"}).started(output, hparams) as log:
        for epoch, ap in enumerate([0.25, 0.125]):
            log.within("edges").epoch(epoch, "val_ap", {"sky": ap})
        log.within("fusion").epoch(0, "val_ap", {"sky": 0.125})
        log.results(judged(), {"mean_ap": 0.75, "mean_val_ap": 0.5, "concepts": {"sky": own}})
    tags = read(output / "tensorboard")
    content = tags["_hparams_/session_start_info"][0].metadata.plugin_data.content
    session = parse_session_start_info_plugin_data(content)
    assert {k: getattr(v, v.WhichOneof("kind")) for k, v in session.hparams.items()} == hparams
    assert session.group_name.startswith("b=0.5,k=50 (")
    assert str(tmp_path) not in session.group_name
    assert points(tags["edges/val_ap/sky"]) == [(0, 0.25), (1, 0.125), (2, 0.25)]
    assert points(tags["fusion/val_ap/sky"]) == [(0, 0.125), (1, 0.5)]
    assert points(tags["Mean AP"]) == points(tags["ap/sky"]) == [(0, 0.75)]
    assert points(tags["Mean validation AP"]) == points(tags["val_ap/sky"]) == [(0, 0.5)]


def test_a_pr_curve_counts_judged_shots_at_each_threshold(tmp_path):
    with opened(tmp_path) as board:
        board.pictures(judged())
    curve = make_ndarray(read(tmp_path)["pr/sky"][0].tensor)
    # True and false positives, true and false negatives, precision, recall.
    assert curve[:, 0] == pytest.approx([3, 2, 0, 0, 3 / 5, 1])
    assert curve[:, curve.shape[1] // 2] == pytest.approx([2, 1, 1, 1, 2 / 3, 2 / 3])


@pytest.mark.parametrize("shots", [3, 3001])
def test_a_pr_curve_has_its_stated_length_and_reaches_full_recall(tmp_path, shots):
    with opened(tmp_path) as board:
        board.pictures(results_of(np.linspace(0, 1, shots), np.arange(shots) % 2 == 0))
    value = read(tmp_path)["pr/sky"][0]
    recall = make_ndarray(value.tensor)[5]
    assert len(recall) == parse_plugin_metadata(value.metadata.plugin_data.content).num_thresholds
    assert recall[[0, -1]] == pytest.approx([1, 1 / ((shots + 1) // 2)])


def test_unlabelled_results_get_pictures_and_no_curve(tmp_path):
    with opened(tmp_path) as board:
        board.pictures(results_of([0.5, 0.2], region_types=[RIGHT_THIRD] * 30))
    tags = read(tmp_path)
    assert "pr/sky" not in tags
    assert {"region_types/1-25", "region_types/26-30"} < set(tags)
    sheet = Image.open(BytesIO(tags["top_keyframes/sky"][0].image.encoded_image_string))
    assert sheet.getpixel((sheet.width * 3 // 4, 50)) == pytest.approx((200, 200, 200), abs=3)
    sheet = Image.open(BytesIO(tags["region_types/26-30"][0].image.encoded_image_string))
    veiled = 0.32 * 200 + 0.68 * 8
    reds = [sheet.getpixel((x, 50))[0] for x in (20, 60, 110)]
    assert reds == pytest.approx([veiled, veiled, 200], abs=4)


@pytest.mark.parametrize(
    ("values", "tag", "steps"),
    [
        ([200, 50, 100], "ap_against_k/sky", (50, 200)),
        ([1.1, 0.001, 0.3], "ap_against_k_x1000/sky", (1, 1100)),
    ],
)
def test_swept_values_become_rising_steps_beside_their_plot(tmp_path, values, tag, steps):
    Image.new("RGB", (30, 20), "red").save(plot := tmp_path / "k.png")
    with opened(tmp_path / "board") as board:
        board.against("k", values, {"sky": [0.75, 0.25, float("nan")]}, plot)
    tags = read(tmp_path / "board")
    assert points(tags[tag]) == [(steps[0], 0.25), (steps[1], 0.75)]
    image = Image.open(BytesIO(tags["ap_against_k"][0].image.encoded_image_string))
    assert (image.size, image.getpixel((0, 0))) == ((30, 20), (255, 0, 0))
