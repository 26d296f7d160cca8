import json

import numpy as np
import pytest

from hlf.evaluation.metrics import summarize


def test_a_concept_without_positives_has_no_ap_and_stays_out_of_the_mean():
    scores = np.array([[0.99, 0.9, 0.8, 0.7, 0.1]] * 3).T
    labels = np.array([[-1, 1, 0, 1, 0], [0] * 5, [-1] * 5], dtype=np.int8).T

    metrics = summarize(["sky", "snow", "sea"], scores, labels, np.array([0.7, 0.5, 0.5]))

    assert json.loads(json.dumps(metrics, allow_nan=False)) == metrics
    sky, snow, sea = metrics["concepts"].values()
    assert metrics["mean_ap"] == sky.pop("ap") == pytest.approx(5 / 6)
    assert sky == {
        "chance": 0.5,
        "precision": 2 / 3,
        "recall": 1,
        "threshold": 0.7,
        "positives": 2,
        "judged": 4,
    }
    assert (snow["ap"], snow["recall"], snow["chance"], sea["chance"]) == (None, None, 0, None)


@pytest.mark.parametrize("rows", [0, 2])
def test_no_positives_give_no_mean(rows):
    zeros = np.zeros((rows, 1))

    assert summarize(["sky"], zeros, zeros.astype(np.int8), [0.5])["mean_ap"] is None
