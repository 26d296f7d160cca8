import pytest
import torch
from sklearn.metrics import average_precision_score

from hlf.models.task import Block, Task
from hlf.observer import Observer
from hlf.training.mlp import Mlp


def problem(seed, count=600):
    """A concept that no line separates, and one with 20 positives."""
    values = torch.randn(count, 6, generator=torch.Generator().manual_seed(seed))
    rare = values[:, 2] >= values[:, 2].topk(20).values[-1]
    return values, torch.stack([values[:, 0] * values[:, 1] > 0, rare], dim=1).to(torch.int8)


def fit(values, labels, concepts=("xor", "rare"), observer=None, epochs=25, **settings):
    folds = torch.arange(len(values), device=values.device) % 3
    mlp = Mlp(trainer={"max_epochs": epochs, "learning_rate": 0.02, "patience": 4}, **settings)
    task = Task(concepts, labels, folds, observer=observer or Observer())
    return mlp, mlp.fit([Block(values)], task)


def test_it_learns_a_curved_boundary_and_a_concept_with_20_positives(device):
    mlp, _ = fit(*(tensor.to(device) for tensor in problem(0)))
    values, labels = problem(1)
    scores = mlp([Block(values.to(device))]).cpu()
    assert average_precision_score(labels[:, 0], scores[:, 0]) > 0.95  # chance: 0.5
    assert average_precision_score(labels[:, 1], scores[:, 1]) > 0.6  # chance: 0.03


def test_a_concepts_network_does_not_depend_on_its_companions():
    values, labels = problem(0)
    _, together = fit(values, labels, epochs=6)
    _, alone = fit(values, labels[:, 1:], ("rare",), epochs=6)
    torch.testing.assert_close(alone[:, 0], together[:, 1], atol=1e-3, rtol=0)


def test_rows_that_are_not_judged_are_not_learned_as_absent():
    values, labels = problem(0)
    labels[:, 0] = (values[:, 0] > 0).to(torch.int8)
    hidden = (labels[:, 0] == 1) & (torch.arange(600) % 5 > 0)  # four positives in five
    labels[hidden, 0] = -1
    _, held_out = fit(values, labels, negatives_per_positive=None)
    assert (held_out[hidden, 0] > 0).float().mean() > 0.7


def test_held_out_scores_cannot_see_their_own_labels():
    values = torch.randn(150, 200, generator=torch.Generator().manual_seed(0))
    labels = (torch.arange(150) < 75).to(torch.int8)[:, None]
    mlp, held_out = fit(values, labels, ("noise",))
    assert average_precision_score(labels, mlp([Block(values)])) > 0.9
    assert average_precision_score(labels, held_out) < 0.7


def test_training_stops_early_and_keeps_the_best_epoch():
    class Curves(Observer):
        aps = ()

        def epoch(self, epoch, curve, by_concept):
            self.aps += (by_concept["rare"],) * (curve == "val_ap")

    (values, labels), curves = problem(0), Curves()
    _, held_out = fit(values, labels[:, 1:], ("rare",), curves, epochs=200)
    assert len(curves.aps) < 200
    assert average_precision_score(labels[:, 1], held_out) == pytest.approx(curves.aps[-5])


@pytest.mark.parametrize(("ratio", "negatives"), [(1, 4), (2.5, 10), (99, 20), (None, 20)])
def test_only_fitted_negatives_are_down_sampled(ratio, negatives):
    labels = torch.tensor([1] * 6 + [0] * 30 + [-1] * 6, dtype=torch.int8)[:, None]
    task = Task(("a",), labels, torch.arange(42) % 3)
    rows = task.fitted_rows(ratio, fold=0)[:, 0]
    assert sorted(labels[rows, 0].tolist()) == [0] * negatives + [1] * 4
    assert not rows[task.folds == 0].any()
