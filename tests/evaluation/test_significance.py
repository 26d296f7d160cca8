import itertools
import json

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score as ap

from hlf.errors import InputError
from hlf.evaluation import significance


def compare(a, b, labels, groups, resamples=199, seed=0):
    names = [f"c{column}" for column in range(labels.shape[1])]
    return significance.compare(a, b, labels, names, groups, resamples=resamples, seed=seed)


def systems(videos, shots, concepts, advantage=0.0, seed=0):
    """Two systems whose errors are shared by the shots of a video."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(videos), shots)
    labels = (rng.random((videos, concepts)) < 0.4)[groups].astype(np.int8)
    a, b = (
        skill * labels + rng.normal(size=(videos, concepts))[groups] + rng.random(labels.shape) / 4
        for skill in (1 + advantage, 1)
    )
    return a, b, labels, groups


def rejected(result):
    return np.mean([row["p_value"] <= 0.05 for row in result["concepts"].values()])


def test_p_value_is_that_of_trying_every_exchange():
    rng = np.random.default_rng(1)
    labels, groups = rng.integers(2, size=30), np.arange(30) % 5
    a, b = rng.integers(6, size=30) + 2.0 * labels, 100.0 * rng.integers(6, size=30)
    ranks = rankdata([a, b], axis=1)
    swaps = (np.array(swap)[groups] for swap in itertools.product([False, True], repeat=5))
    null = np.array(
        [ap(labels, np.where(s, *ranks[::-1])) - ap(labels, np.where(s, *ranks)) for s in swaps]
    )

    mean = compare(a[:, None], b[:, None], labels[:, None], groups)["mean"]

    assert (mean["ap_a"], mean["ap_b"]) == pytest.approx((ap(labels, a), ap(labels, b)))
    assert mean["difference"] == pytest.approx(null[0])
    assert mean["p_value"] == np.mean(abs(null) >= abs(null[0]) - 1e-12)


def test_intervals_draw_whole_videos():
    # Two videos give three draws, and each is likelier than the interval's tails.
    labels, groups = np.array([1, 0, 0, 1, 0, 0]), np.array(["x"] * 3 + ["y"] * 3, dtype=object)
    a, b = np.array([9.0, 1, 2, 4, 5, 3]), np.array([1.0, 2, 3, 6, 5, 4])

    mean = compare(a[:, None], b[:, None], labels[:, None], groups)["mean"]

    assert mean["interval_a"] == pytest.approx([1 / 2, 1])
    assert mean["interval_b"] == pytest.approx([1 / 3, 1])
    assert mean["interval"] == pytest.approx([-1 / 2, 2 / 3])


@pytest.mark.parametrize("units", [1000, 25])
def test_equal_systems_differ_one_time_in_twenty(monkeypatch, units):
    monkeypatch.setattr(significance, "MAX_UNITS", units)
    a, b, labels, groups = systems(videos=60, shots=4, concepts=400)

    result = compare(a, np.exp(b), labels, groups)

    assert 0.02 <= rejected(result) <= 0.085  # three standard errors
    covered = [
        low <= 0 <= high for low, high in (r["interval"] for r in result["concepts"].values())
    ]
    assert 0.89 <= np.mean(covered) <= 0.985


def test_ignoring_videos_would_find_differences_that_are_not_there():
    a, b, labels, groups = systems(videos=60, shots=4, concepts=100)

    assert rejected(compare(a, b, labels, np.arange(len(groups)))) > 0.2


def test_a_better_system_is_found():
    result = compare(*systems(videos=150, shots=2, concepts=40, advantage=1))

    assert rejected(result) > 0.8
    assert result["mean"]["p_value"] == 2 / 200
    assert result["mean"]["interval"][0] > 0


def test_the_same_ranking_on_another_scale_is_no_different():
    a, _, labels, groups = systems(videos=20, shots=3, concepts=2)

    mean = compare(a, 5 * a + 100, labels, groups)["mean"]

    assert (mean["difference"], mean["p_value"], mean["interval"]) == (0, 1, [0, 0])


def test_unjudged_rows_row_order_and_concepts_without_positives_change_nothing():
    a, b, labels, groups = systems(videos=20, shots=3, concepts=2)
    labels[:, 1], labels[:7] = 0, -1
    labels[7:, 0] = np.arange(53) == 20  # many draws miss the only positive

    whole = compare(a[::-1], b[::-1], labels[::-1], groups[::-1])

    assert whole["mean"] == compare(a[7:, :1], b[7:, :1], labels[7:, :1], groups[7:])["mean"]
    assert set(whole["concepts"]["c1"].values()) == {None}
    json.dumps(whole, allow_nan=False)


@pytest.mark.parametrize(
    ("labels", "groups", "resamples", "message"),
    [
        ([0, 0], [0, 1], 99, "labelled present"),
        ([0, 1], [0, 0], 99, "one video"),
        ([0, 1], [0, 1], 0, "resamples"),
    ],
)
def test_what_cannot_be_compared_is_refused(labels, groups, resamples, message):
    with pytest.raises(InputError, match=message):
        compare(np.ones((2, 1)), np.ones((2, 1)), np.array([labels]).T, np.array(groups), resamples)
