import pytest
import torch

from hlf.evaluation.protocol import at_test_ratio, threshold_curves


@pytest.mark.parametrize(("ratio", "negatives"), [(1, 2), (3, 6), (100, 10), (None, 10)])
def test_a_test_ratio_keeps_that_many_negatives(ratio, negatives):
    # All scores tie, so precision and AP are the share of positives.
    labels = torch.tensor([1] * 2 + [0] * 10 + [-1] * 3, dtype=torch.int8)[:, None]
    figures = at_test_ratio(torch.ones(15, 1), labels, 0.5, ratio, draws=3, seed=0)
    share = 2 / (2 + negatives)
    assert [f.item() for f in figures] == pytest.approx([share, 1, share])


def test_precision_and_recall_by_threshold():
    scores, labels = torch.tensor([[0.9], [0.6], [0.2]]), torch.tensor([[1], [0], [1]])
    precision, recall = threshold_curves(scores, labels, torch.tensor([0, 0.5, 0.8]))
    assert precision[:, 0].tolist() == pytest.approx([2 / 3, 1 / 2, 1])
    assert recall[:, 0].tolist() == [1, 0.5, 0.5]
