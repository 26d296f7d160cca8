from collections import defaultdict
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.plugins.pr_curve.metadata import parse_plugin_metadata
from tensorboard.util.tensor_util import make_ndarray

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


def points(values):
    return [(step, value.simple_value) for step, value in values.items()]


def test_odd_names_keep_their_own_curves(tmp_path):
    names = [*ODD_NAMES, "a_b", "a b", "\udce9"]
    with Board(tmp_path) as board:
        for epoch in range(2):
            board.epoch(epoch, "edges/loss", {name: at + epoch for at, name in enumerate(names)})
        board.epoch(2, "edges/loss", {"007": float("nan")})
    tags = read(tmp_path)
    assert list(tags) == [f"edges/loss/{name}" for name in [*names[:-1], r"\udce9"]]
    assert [*map(points, tags.values())] == [[(0, at), (1, at + 1)] for at in range(len(names))]


def test_hparams_lie_in_the_same_run_as_their_metrics(tmp_path):
    hparams = {"thesaurus.k": np.int64(50), "detector": "svm", "concept": ["a"], "seed": None}
    with Board(tmp_path) as board:
        board.results(judged(), hparams=hparams)
    tags = read(tmp_path)
    content = tags["_hparams_/session_start_info"][0].metadata.plugin_data.content
    stored = parse_session_start_info_plugin_data(content).hparams
    values = {key: getattr(value, value.WhichOneof("kind")) for key, value in stored.items()}
    assert values == {"thesaurus.k": 50, "detector": "svm", "concept": "['a']", "seed": "None"}
    assert points(tags["Mean AP"]) == points(tags["ap/sky"]) == [(0, pytest.approx(34 / 45))]
    assert points(tags["Mean validation AP"]) == [(0, 0.5)]


def test_a_pr_curve_counts_judged_shots_at_each_threshold(tmp_path):
    with Board(tmp_path) as board:
        board.results(judged(), hparams={})
    curve = make_ndarray(read(tmp_path)["pr/sky"][0].tensor)
    # True and false positives, true and false negatives, precision, recall.
    assert curve[:, 0] == pytest.approx([3, 2, 0, 0, 3 / 5, 1])
    assert curve[:, curve.shape[1] // 2] == pytest.approx([2, 1, 1, 1, 2 / 3, 2 / 3])


@pytest.mark.parametrize("shots", [3, 3001])
def test_a_pr_curve_has_its_stated_length_and_reaches_full_recall(tmp_path, shots):
    with Board(tmp_path) as board:
        board.results(results_of(np.linspace(0, 1, shots), np.arange(shots) % 2 == 0), hparams={})
    value = read(tmp_path)["pr/sky"][0]
    recall = make_ndarray(value.tensor)[5]
    assert len(recall) == parse_plugin_metadata(value.metadata.plugin_data.content).num_thresholds
    assert recall[[0, -1]] == pytest.approx([1, 1 / ((shots + 1) // 2)])


def test_unlabelled_results_get_pictures_and_no_curve(tmp_path):
    with Board(tmp_path) as board:
        board.results(results_of([0.5, 0.2], region_types=[RIGHT_THIRD] * 30), hparams={})
    tags = read(tmp_path)
    assert "pr/sky" not in tags
    assert {"region_types/1-25", "region_types/26-30"} < set(tags)
    sheet = Image.open(BytesIO(tags["top_keyframes/sky"][0].image.encoded_image_string))
    assert sheet.getpixel((sheet.width * 3 // 4, 50)) == pytest.approx((200, 200, 200), abs=3)


@pytest.mark.parametrize(
    ("values", "tag", "steps"),
    [
        ([200, 50, 100], "ap_against_k/sky", (50, 200)),
        ([1.1, 0.001, 0.3], "ap_against_k_x1000/sky", (1, 1100)),
    ],
)
def test_swept_values_become_rising_steps(tmp_path, values, tag, steps):
    with Board(tmp_path) as board:
        board.against("k", values, {"sky": [0.75, 0.25, float("nan")]})
    assert points(read(tmp_path)[tag]) == [(steps[0], 0.25), (steps[1], 0.75)]
