from itertools import product

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC

from hlf.models.detectors.svm import Svm
from tests.models.test_kernels import problem, reference_distances


def libsvm(svm, distances, task, concept, cost, gamma, fold):
    rows = task.fitted_rows(svm.negatives_per_positive, fold)[:, concept].cpu().numpy()
    labels, kernel = task.labels[:, concept].cpu().numpy()[rows], np.exp(-gamma * distances)
    weight = {1: (labels == 0).sum() / labels.sum()} if svm.class_weighted else None
    model = SVC(C=cost, kernel="precomputed", class_weight=weight, tol=1e-6)
    return model.fit(kernel[rows][:, rows], labels).decision_function(kernel[:, rows])


@pytest.mark.parametrize(("ratio", "weighted"), [(1.5, False), (None, True)])
def test_the_search_and_the_refit_agree_with_libsvm(ratio, weighted, device):
    blocks, task = problem(device=device)
    task.labels[::5, 0] = -1
    svm = Svm(
        costs=(0.3, 10), gammas=(0.5, 8), negatives_per_positive=ratio, class_weighted=weighted
    )
    held_out, scores = svm.fit(blocks, task).cpu(), svm(blocks).cpu()
    distances, folds = reference_distances(blocks), task.folds.cpu().numpy()

    for concept, labels in enumerate(task.labels.T.cpu().numpy()):
        expected, ap = {}, {}
        for setting in product(svm.costs, svm.gammas):
            by_fold = [libsvm(svm, distances, task, concept, *setting, f) for f in range(3)]
            expected[setting] = np.choose(folds, by_fold)
            judged = labels >= 0
            ap[setting] = average_precision_score(labels[judged], expected[setting][judged])
        chosen = svm.state["cost"][concept].item(), svm.state["gamma"][concept].item()
        assert ap[chosen] == pytest.approx(max(ap.values()), abs=1e-3)
        np.testing.assert_allclose(held_out[:, concept], expected[chosen], atol=5e-3)
        refitted = libsvm(svm, distances, task, concept, *chosen, None)
        np.testing.assert_allclose(scores[:, concept], refitted, atol=5e-3)


def test_only_support_vectors_are_kept(device):
    blocks, task = problem(device=device, thresholds=(0.0,))
    svm = Svm(costs=10, gammas=0.5)
    svm.fit(blocks, task)
    assert svm.state["weights"].all()
    assert len(svm.state["support"]) < 0.6 * len(task.labels)


def test_stopping_short_is_reported(monkeypatch):
    monkeypatch.setattr("hlf.models.detectors.svm.MAX_STEPS", 10)
    blocks, task = problem()
    Svm(costs=100, gammas=0.1).fit(blocks, task)
    assert "6 of 6 SVMs stopped short" in task.observer.notes[0]
