import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlf.report.results import Ranking
from tests.report.samples import results_of

SHOTS = st.lists(st.tuples(st.sampled_from([0, 0.25, 0.5, 1, np.nan]), st.integers(-1, 1)))


@given(SHOTS)
def test_the_area_under_the_curve_is_the_mean_precision_at_the_positives(shots):
    scores, labels = np.array([*shots, (0.5, 1)]).T
    recall, precision, _ = Ranking(results_of(scores, labels), 0).curve(100).T
    at_positives = [
        labels[(scores >= score) & (labels >= 0)].mean() if score >= 0 else 0
        for score in scores[labels == 1]
    ]
    assert np.diff(recall, prepend=0) @ precision == pytest.approx(np.mean(at_positives))


@given(SHOTS)
def test_outcomes_follow_the_threshold_and_leave_out_the_unjudged(shots):
    scores, labels = np.array([*shots, (0.5, 1)]).T
    ranking = Ranking(results_of(scores, labels, thresholds=np.array([0.5])), 0)
    found = {kind: set(ranking.keyframes[at]) for kind, at in ranking.outcomes().items()}
    detected = scores >= 0.5
    assert found["hits"] == set(np.flatnonzero(detected & (labels == 1)))
    assert found["alarms"] == set(np.flatnonzero(detected & (labels == 0)))
    assert found["misses"] == set(np.flatnonzero(~detected & (labels == 1)))


def test_without_a_threshold_there_are_as_many_false_positives_as_misses():
    outcomes = Ranking(results_of([5, 4, 3, 2, 1], [1, -1, 0, 0, 1]), 0).outcomes()
    assert [places.tolist() for places in outcomes.values()] == [[0], [2], [4]]
