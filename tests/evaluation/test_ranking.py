import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, precision_recall_curve

from hlf.evaluation.ranking import (
    average_precision,
    balanced_threshold,
    interpolated_precision,
    pr_curve,
    precision_recall,
)

NAN = float("nan")
ROWS = st.lists(
    st.tuples(st.sampled_from([-2.0, -0.0, 0.0, 0.25, 1.0, 30.0, NAN]), st.integers(-1, 1)),
    max_size=30,
).map(lambda rows: [*rows, (0.25, 1)])


def tensors(rows, device="cpu"):
    scores, labels = zip(*rows, strict=True)
    return (
        torch.tensor(scores, dtype=torch.float64, device=device),
        torch.tensor(labels, dtype=torch.int8, device=device),
    )


def counted(scores, labels):
    kept = (labels >= 0) & ~scores.isnan()
    return labels[kept].numpy(), scores[kept].numpy()


def test_average_precision_skips_unjudged_and_unscored_rows(device):
    rows = [(9, -1), (NAN, 1), (5, 1), (4, 0), (3, 1), (-torch.inf, 1)]

    ap = average_precision(*tensors(rows, device))

    assert ap.item() == pytest.approx((1 + 2 / 3 + 3 / 4) / 3)


@given(ROWS)
def test_average_precision_is_scikit_learns(rows):
    scores, labels = tensors(rows)
    expected = average_precision_score(*counted(scores, labels))

    assert average_precision(scores, labels).item() == pytest.approx(expected, abs=1e-12)


def test_labels_broadcast_over_channels(device):
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(9, size=(60, 2, 3)).astype("f4"), rng.integers(2, size=(60, 3))
    wide = scores.astype(float)  # scikit-learn computes in the scores' own type
    expected = [average_precision_score(labels, wide[:, f], average=None) for f in range(2)]

    ap = average_precision(
        torch.tensor(scores, device=device), torch.tensor(labels, device=device).char()[:, None]
    )

    np.testing.assert_allclose(ap.cpu(), expected, rtol=1e-12)


@pytest.mark.parametrize("rows", [0, 3])
def test_nothing_is_made_up_without_positives(rows, device):
    scores = torch.arange(rows, device=device).float()[:, None]
    labels = torch.zeros_like(scores, dtype=torch.int8)
    thresholds = balanced_threshold(scores, labels)
    curve = pr_curve(scores[:, 0], labels[:, 0])

    assert average_precision(scores, labels).isnan().tolist() == [True]
    assert thresholds.tolist() == [0.5]
    assert precision_recall(scores, labels, thresholds)[1].isnan().all()
    assert interpolated_precision(*curve).tolist() == [0] * 11


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(8, 1), (6, 0), (5, -1), (2, 1), (1, 0)], (4, 1 / 2, 1 / 2)),
        ([(8, 1), (6, 1), (6, 0), (6, 0), (6, 0)], (7, 1, 1 / 2)),
        ([(8, 1), (6, 1), (5, -1)], (6, 1, 1)),
        ([(3, 1), (3, 0), (3, 0)], (3, 1 / 3, 1)),
        ([(1 + 2**-52, 1), (1, 0)], (1 + 2**-52, 1, 1)),
    ],
)
def test_balanced_threshold(rows, expected, device):
    scores, labels = (column[:, None] for column in tensors(rows, device))

    threshold = balanced_threshold(scores, labels)

    assert (threshold, *precision_recall(scores, labels, threshold)) == expected


@given(ROWS)
def test_curve_is_scikit_learns(rows):
    scores, labels = tensors(rows)
    precision, recall, _ = precision_recall_curve(*counted(scores, labels))
    best = [precision[:-1][recall[:-1] >= level / 10].max() for level in range(11)]

    curve = pr_curve(scores, labels)

    np.testing.assert_allclose(torch.stack(curve), [recall[-2::-1], precision[-2::-1]])
    np.testing.assert_allclose(interpolated_precision(*curve), best)
