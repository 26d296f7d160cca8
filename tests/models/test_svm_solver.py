import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from hlf.models.detectors.svm import solve
from tests.models.test_kernels import own_distances, problem


def libsvm(kernel, bounds):
    """Margins of all rows, from a far tighter solution than the solver's."""
    used = bounds != 0
    model = SVC(kernel="precomputed", tol=1e-6)
    model.fit(kernel[used][:, used], bounds[used] > 0, sample_weight=abs(bounds[used]))
    return model.decision_function(kernel[:, used])


def assert_agrees(distances, bounds, gammas):
    solution = solve(distances, bounds, [(gamma, 2.0) for gamma in gammas])
    weights, biases, converged = (part.cpu() for part in solution)
    bounds = bounds.cpu()
    assert converged.all()
    assert (weights * bounds >= 0).all()
    assert (weights.abs() <= bounds.abs()).all()
    for p, gamma in enumerate(gammas):
        kernel = np.exp(-gamma * distances.double().cpu().numpy())
        margins = kernel @ weights[p].numpy() + biases[p].item()
        np.testing.assert_allclose(margins, libsvm(kernel, bounds[p].numpy()), atol=5e-3)


@pytest.mark.parametrize("panel", [150, 1000])
def test_a_mixed_batch_agrees_with_libsvm(panel, device, monkeypatch):
    monkeypatch.setattr("hlf.models.detectors.svm._CPU_PANEL", panel)
    blocks, task = problem(400, device)
    signs, row = task.labels.T * 2.0 - 1, torch.arange(400, device=device)
    cases = [
        (cost * sign * (row >= first), gamma)
        for sign, first in ((signs[0], 0), (signs[1], 0), (signs[0], 30), (signs[1], 55))
        for cost in (0.1, 1, 30)
        for gamma in (0.5, 3.0)
    ]
    bounds, gammas = zip(*cases, strict=True)
    assert_agrees(own_distances(blocks), torch.stack(bounds), gammas)


@given(st.integers(0, 999), st.sampled_from([0.3, 1, 10]), st.sampled_from([0.5, 1.0, 4.0]))
def test_small_problems_with_contradicting_duplicates_agree_with_libsvm(seed, cost, gamma):
    blocks, task = problem(40, seed=seed)
    rows = torch.arange(50) % 40
    signs = task.labels[rows, 0] * 2.0 - 1
    signs[45:] *= -1
    assert_agrees(own_distances(blocks)[rows][:, rows], cost * signs[None], [gamma])


def test_a_problem_with_one_class_scores_that_class(device):
    bounds = torch.tensor([[1.0, 1], [-1, -1], [0, 0]], device=device)
    weights, biases, _ = solve(1 - torch.eye(2, device=device), bounds, [(1.0, 1.0)] * 3)
    assert not weights.any()
    assert biases.tolist() == [1, -1, -1]


@pytest.mark.parametrize("panel", [256, 1000])
def test_a_nearly_singular_kernel_with_a_high_cost_stays_accurate(panel, device, monkeypatch):
    monkeypatch.setattr("hlf.models.detectors.svm._CPU_PANEL", panel)
    blocks, task = problem(700, device)
    distances, bounds = own_distances(blocks[1:]), 100 * (task.labels[:, 0] * 2.0 - 1)
    weights, biases, _ = solve(distances, bounds[None], [(0.1, 100.0)])
    kernel = np.exp(-0.1 * distances.double().cpu().numpy())
    margins = kernel @ weights[0].cpu().numpy() + biases.item()
    np.testing.assert_allclose(margins, libsvm(kernel, bounds.cpu().numpy()), atol=0.02)
