from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load, save
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import roc_auc_score

from hlf.component import build
from hlf.errors import InputError
from hlf.models.detectors.distances import Space
from hlf.models.detectors.kernels import capped_rows, choose, submatrices
from hlf.models.detectors.ridge import KernelRidge
from hlf.models.detectors.svm import Svm
from hlf.models.task import NEVER_HELD_OUT, Block, Task
from hlf.observer import Observer

METRICS = {"l1": "cityblock", "l2": "sqeuclidean"}
detectors = pytest.mark.parametrize("kind", [Svm, KernelRidge])


class Notes(Observer):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)


def problem(rows=240, device="cpu", seed=0, thresholds=(0.3, 1.4)):
    """A histogram block and a Gaussian one, whose first values decide a concept each."""
    random = torch.Generator().manual_seed(seed)
    values = torch.randn(rows, 6, generator=random)
    noisy = values[:, : len(thresholds)] + 0.4 * torch.randn(rows, 1, generator=random)
    labels = (noisy > torch.tensor(thresholds)).to(device, torch.int8)
    histograms = torch.rand(rows, 9, generator=random)
    blocks = [Block(histograms.to(device), "l1"), Block(values.to(device))]
    names = tuple("abcdef"[: len(thresholds)])
    return blocks, Task(names, labels, torch.arange(rows, device=device) % 3, observer=Notes())


def take(blocks, rows):
    return [Block(block.values[rows], block.distance) for block in blocks]


def reference_distances(blocks, queries=None):
    shares = []
    for block, query in zip(blocks, queries or blocks, strict=True):
        values, metric = block.values.double().cpu(), METRICS[block.distance]
        shares.append(cdist(query.values.cpu(), values, metric) / pdist(values, metric).mean())
    return np.mean(shares, axis=0)


def own_distances(blocks):
    space, values = Space.fit(blocks), blocks[0].values
    return space.among(space.points(blocks, torch.arange(len(values), device=values.device)))


@given(st.lists(st.sampled_from(["l1", "l2"]), min_size=1, max_size=4), st.integers(2, 40))
def test_the_distance_is_the_mean_of_each_blocks_relative_distance(kinds, rows):
    random = torch.Generator().manual_seed(rows)
    blocks = [
        Block(10.0**i * torch.randn(rows, 3 + i, generator=random), kind)
        for i, kind in enumerate(kinds)
    ]
    np.testing.assert_allclose(own_distances(blocks), reference_distances(blocks), atol=1e-5)


@pytest.mark.parametrize("count", [1, 30, 500])
def test_distances_to_new_rows_are_right_across_tiles_and_chunks(count, device, monkeypatch):
    monkeypatch.setattr("hlf.models.detectors.distances._CPU_CHUNK", 800 * 400)
    blocks, queries = problem(800, device)[0], problem(count, device, seed=1)[0]
    space = Space.fit(blocks)
    support = space.points(blocks, torch.arange(800, device=device))
    chunks = [far for _, far in space.chunks(queries, torch.arange(count, device=device), support)]
    expected = reference_distances(blocks, queries)
    np.testing.assert_allclose(torch.cat(chunks).cpu(), expected, atol=1e-5)


def test_distances_stay_accurate_far_from_the_origin(device):
    blocks = [Block(problem(50, device)[0][1].values + 1000)]
    distances = own_distances(blocks).cpu()
    assert not distances.diagonal().any()
    np.testing.assert_allclose(distances, reference_distances(blocks), atol=1e-5)


@pytest.mark.parametrize("distance", METRICS)
def test_a_constant_block_changes_nothing(distance, device):
    blocks, _ = problem(333, device)
    constant = Block(torch.full((333, 5), 0.1, device=device), distance)
    torch.testing.assert_close(own_distances([constant, *blocks]), own_distances(blocks))


def test_the_cap_keeps_rare_positives_and_both_classes_of_every_concept(device):
    labels = torch.zeros(1000, 3, dtype=torch.int8, device=device)
    labels[:600, 0], labels[990:, 1], labels[:, 2] = 1, 1, -1
    labels[700:703, 2], labels[703:706, 2], labels[800:900] = 1, 0, -1
    rows = capped_rows(Task(("common", "rare", "barely judged"), labels, labels[:, 0]), 100)
    kept = set(rows.tolist())
    assert len(kept) == 100
    assert kept >= {*range(990, 1000), *range(700, 706)}
    assert not kept & set(range(800, 900))
    assert 20 < labels[rows, 0].sum() < 80


def test_a_small_gain_moves_the_choice_only_without_caution():
    # The one positive ranks 21st at the middle setting and 20th at the last: AP 1/21 and 1/20.
    scores = -torch.arange(40.0)[:, None, None, None].repeat(1, 3, 1, 1)
    scores[0, :, 0, 0] = torch.tensor([-30.5, -20.5, -19.5])
    task = Task(("a",), (torch.arange(40) == 0).to(torch.int8)[:, None], torch.zeros(40).long())
    assert choose(scores, task, margin=0).item() == 2
    assert choose(scores, task, margin=0.05).item() == 1
    assert choose(scores * 0, task, margin=0).item() == 1


@detectors
def test_a_capped_detector_says_so_and_still_scores_every_row(kind, device):
    blocks, task = problem(900, device)
    detector = kind(max_support=150)
    held_out = detector.fit(blocks, task)
    assert len(detector.state["support"]) <= 150
    assert ["150 of the 900" in note for note in task.observer.notes] == [True]
    assert roc_auc_score(task.labels.cpu(), held_out.cpu()) > 0.85
    assert torch.equal(kind(max_support=150).fit(blocks, task), held_out)


@detectors
def test_a_saved_detector_scores_alike_in_any_batch(kind, device):
    blocks, task = problem(device=device)
    detector = kind()
    detector.fit(blocks, task)
    loaded = build(detector.spec())
    loaded.state = load(save({name: value.cpu() for name, value in detector.state.items()}))
    loaded.to(device)
    queries, truth = problem(100, device, seed=1)
    scores = detector(queries)
    assert roc_auc_score(truth.labels.cpu(), scores.cpu()) > 0.9
    for rows in slice(0, 0), slice(7, 8), slice(50, 100):
        torch.testing.assert_close(loaded(take(queries, rows)), scores[rows], atol=1e-4, rtol=0)


@detectors
def test_a_concept_learns_the_same_alone(kind, device):
    blocks, task = problem(device=device)
    task.labels[::4, 1] = -1
    together, alone = kind(), kind()
    held_out = together.fit(blocks, task)
    own = alone.fit(blocks, replace(task, concepts=("b",), labels=task.labels[:, 1:]))
    torch.testing.assert_close(own, held_out[:, 1:], atol=2e-3, rtol=0)
    torch.testing.assert_close(alone(blocks), together(blocks)[:, 1:], atol=2e-3, rtol=0)


@detectors
def test_rows_that_no_fold_holds_out_have_no_held_out_score(kind, device):
    blocks, task = problem(device=device)
    task = replace(task, folds=torch.where(task.folds == 0, 0, NEVER_HELD_OUT))
    assert torch.equal(kind().fit(blocks, task).isnan().any(1), task.folds == NEVER_HELD_OUT)
    unvalidated = kind()
    assert unvalidated.fit(blocks, replace(task, folds=task.folds * 0 - 1)).isnan().all()
    assert roc_auc_score(task.labels.cpu(), unvalidated(blocks).cpu()) > 0.9


@detectors
@pytest.mark.parametrize("flaw", ["constant", "duplicates", "one positive", "none", "one row"])
def test_degenerate_data_gives_finite_scores(kind, flaw, device):
    blocks, task = problem(1 if flaw == "one row" else 120, device)
    if flaw in ("constant", "duplicates"):
        blocks = take(blocks, torch.arange(120) % (1 if flaw == "constant" else 7))
    else:
        task.labels.zero_()
        task.labels[0, 0] = int(flaw != "none")
    detector = kind()
    assert detector.fit(blocks, task).isfinite().all()
    assert detector(problem(5, device, seed=1)[0]).abs().max() < 20
    assert not task.observer.notes


@detectors
def test_reduced_precision_elsewhere_changes_nothing(kind, device):
    blocks, task = problem(device=device)
    expected = kind().fit(blocks, task)
    torch.set_float32_matmul_precision("medium")
    try:
        assert torch.equal(kind().fit(blocks, task), expected)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_grid_is_one_number_or_several_in_any_order():
    assert Svm(costs=1, gammas=[2, 0.5, 2]).spec() == Svm(costs=(1.0,), gammas=(0.5, 2.0)).spec()


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((Svm, "costs", value) for value in (0, [], "1,2", [1, None], True, float("nan"))),
        *((Svm, "negatives_per_positive", value) for value in (0, "all", float("inf"))),
        *((KernelRidge, "max_support", value) for value in (1, 100.5, None, 10**6)),
        (Svm, "class_weighted", "no"),
        (KernelRidge, "gammas", "scale"),
        (KernelRidge, "penalties", -1),
    ],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(InputError, match=name):
        kind(**{name: value})


def test_submatrices_are_the_chosen_rows_and_columns(device):
    matrix = torch.arange(1600.0, device=device).view(40, 40)
    rows = torch.stack([torch.arange(39, 2, -1), torch.arange(37)]).to(device)
    assert torch.equal(submatrices(matrix, rows), 40.0 * rows[:, :, None] + rows[:, None])


def test_submatrices_take_little_room_beside_their_result(gpu):
    matrix, rows = torch.zeros(1024, 1024, device=gpu), torch.arange(1024, device=gpu)[None]
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    submatrices(matrix, rows)
    assert torch.cuda.max_memory_allocated() - before < 1.3 * matrix.nbytes
