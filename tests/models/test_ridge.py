import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import kernel_ridge

from hlf.models.detectors.ridge import KernelRidge, platt, regress
from tests.models.test_kernels import own_distances, problem, reference_distances


def reference(kernel, labels, rows, penalty):
    mean = labels[rows].mean()
    model = kernel_ridge.KernelRidge(alpha=penalty, kernel="precomputed")
    return model.fit(kernel[rows][:, rows], labels[rows] - mean).predict(kernel[:, rows]) + mean


@pytest.mark.parametrize("penalties", [(0.3, 1, 3), (0.001, 1000), 0.01])
def test_scores_are_one_rising_line_of_scikit_learns(penalties, device):
    blocks, task = problem(device=device, thresholds=(0.3, 1.0, 0.0))
    task.labels[::3, 1], task.labels[50:, 2] = -1, -1
    ridge = KernelRidge(penalties=penalties)
    held_out, scores = ridge.fit(blocks, task).cpu(), ridge(blocks).cpu()
    distances, folds = reference_distances(blocks), task.folds.cpu().numpy()

    for concept, labels in enumerate(task.labels.T.cpu().numpy()):
        kernel = np.exp(-ridge.state["gamma"][concept].item() * distances)
        penalty, judged = ridge.state["penalty"][concept].item(), labels >= 0
        by_fold = [reference(kernel, labels, judged & (folds != f), penalty) for f in range(3)]
        expected = np.r_[np.choose(folds, by_fold), reference(kernel, labels, judged, penalty)]
        logits = np.r_[held_out[:, concept], scores[:, concept]]
        slope, intercept = np.polyfit(expected, logits, 1)
        assert slope > 0
        np.testing.assert_allclose((logits - intercept) / slope, expected, atol=1e-3)


@given(st.integers(0, 999), st.floats(0.1, 1), st.floats(0.05, 5))
def test_problems_on_different_rows_are_each_solved(seed, share, penalty):
    kernel = own_distances(problem(60, seed=seed)[0]).neg().exp()
    random = torch.Generator().manual_seed(seed)
    fitted = torch.rand(3, 60, generator=random) < share
    targets, penalties = torch.randn(3, 60, generator=random) * fitted, [penalty, 1.0, 0.3]
    weights = regress(kernel, targets, fitted, penalties)
    assert not weights[~fitted].any()
    reached = (weights @ kernel + torch.tensor(penalties)[:, None] * weights) * fitted
    torch.testing.assert_close(reached, targets, atol=1e-3, rtol=0)


@pytest.mark.parametrize("max_support", [900, 100])
def test_held_out_confidences_add_up_to_the_positives(max_support, device):
    blocks, task = problem(900, device)
    confidences = KernelRidge(max_support=max_support).fit(blocks, task).sigmoid()
    torch.testing.assert_close(confidences.sum(0), task.labels.sum(0).float(), rtol=0.02, atol=0)


def test_platt_recovers_the_line_that_made_the_labels(device):
    random = torch.Generator().manual_seed(0)
    scores = 0.1 * torch.randn(30_000, 1, generator=random)
    labels = torch.bernoulli((20 * scores - 3).sigmoid(), generator=random).to(torch.int8)
    scores[:500], labels[:500] = torch.nan, 1
    scores[500:999], labels[500:999] = 9, -1
    line = platt(scores.to(device), labels.to(device))
    assert line[:, 0].tolist() == pytest.approx([20, -3], rel=0.05)


@given(st.lists(st.tuples(st.floats(-2, 2, width=32), st.integers(-1, 1)), min_size=1, max_size=30))
def test_platt_always_keeps_the_order(rows):
    scores, labels = (torch.tensor(column)[:, None] for column in zip(*rows, strict=True))
    line = platt(scores, labels.to(torch.int8))
    assert line.isfinite().all()
    assert line[0] > 0


def test_two_separable_positives_do_not_give_certainty():
    labels = (torch.arange(200) < 2).to(torch.int8)[:, None]
    slope, intercept = platt(labels.float(), labels)
    assert (slope + intercept).sigmoid().item() == pytest.approx(3 / 4, abs=0.02)  # Platt's target
