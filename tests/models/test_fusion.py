import math
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import safetensors.torch
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hlf.component import build
from hlf.errors import InputError
from hlf.evaluation.ranking import average_precision
from hlf.models import fusion
from hlf.models.fusion import Correlation, GlobalSum, Learned, Max, Min, Sum, Vote, WeightedSum
from hlf.models.task import NEVER_HELD_OUT, Detector, Task

NAN = math.nan
CONFIGS = sorted((Path(__file__).parents[2] / "configs" / "fusion").glob("*.yaml"))
FIXED_RULES = [Sum, WeightedSum, GlobalSum, Min, Max, Vote, lambda: Correlation(rule=Sum())]


@dataclass(kw_only=True)
class MeanDifference(Detector):
    """The simplest detector, for one concept."""

    def fit(self, blocks, task):
        values, labels = blocks[0].values, task.labels[:, 0]

        def direction(rows):
            return values[rows & (labels == 1)].mean(0) - values[rows & (labels == 0)].mean(0)

        held_out = torch.full_like(values[:, 0], NAN)
        for fold in range(task.fold_count):
            held = task.folds == fold
            held_out[held] = values[held] @ direction(~held)
        task.observer.note(task.concepts[0])
        self.state["direction"] = direction(labels >= 0)
        return held_out[:, None]

    def forward(self, blocks):
        return blocks[0].values @ self.state["direction"][:, None]


def task_of(labels, device="cpu"):
    labels = torch.as_tensor(labels, device=device).char()
    names = tuple(f"c{column}" for column in range(labels.shape[1]))
    return Task(names, labels, torch.arange(len(labels), device=device) % 3)


def logits(*confidences, device="cpu"):
    """One row of one concept."""
    return torch.tensor(confidences, device=device).logit()[None, :, None]


def problem(device, rows=240):
    """Channel 0 knows concept 0, channel 1 knows concept 1, and channel 2 is loud noise."""
    rng = np.random.default_rng(0)
    labels = rng.random((rows, 2)) < 0.3
    scores = rng.normal(size=(rows, 3, 2)) * np.array([1, 1, 4])[:, None]
    scores[:, [0, 1], [0, 1]] += 4 * labels - 2
    return torch.tensor(scores, device=device).float(), task_of(labels, device)


@pytest.mark.parametrize(
    ("rule", "confidences", "expected"),
    [
        (Sum(), (0.9, 0.6, 0.3), 0.6),
        (Sum(), (0.9, NAN, 0.3), 0.6),
        (Sum(min_margin=0.5), (0.9, 0.55, 0.3), 0.6),
        (Sum(min_margin=0.5), (0.6, NAN, 0.5), 0.55),
        (Min(), (0.9, NAN, 0.6), 0.6),
        (Max(), (0.1, NAN, 0.3), 0.3),
        (Vote(), (0.9, 0.6, 0.3, NAN), (2 + 0.6) / 4),
    ],
)
def test_rules_by_arithmetic(rule, confidences, expected, device):
    scores = logits(*confidences, device=device)

    assert rule.fit(scores, task_of([[1]], device)).item() == pytest.approx(expected)


def test_weights_are_held_out_ap(device):
    # The positive is ranked 1st, 2nd and 4th for one concept, and 2nd, 2nd and 1st for the other.
    own = torch.tensor([[4.0, 2.5], [2.5, 2.5], [0.0, 4.0]])
    scores = torch.stack([own, *(torch.full_like(own, other) for other in (1, 2, 3))]).to(device)
    task = task_of([[1, 1]] + [[0, 0]] * 3, device)
    weighted, shared = WeightedSum(), GlobalSum()

    weighted.fit(scores, task), shared.fit(scores, task)

    np.testing.assert_allclose(
        weighted.shares().T.cpu(), [[4 / 7, 2 / 7, 1 / 7], [0.25, 0.25, 0.5]]
    )
    np.testing.assert_allclose(shared.shares().T.cpu(), [[6 / 15, 4 / 15, 5 / 15]] * 2)
    fused = weighted(logits(0.9, NAN, 0.4, device=device).expand(1, 3, 2))
    np.testing.assert_allclose(fused.cpu(), [[(3.6 + 0.4) / 5, (0.9 + 0.8) / 3]], rtol=1e-6)


def test_a_channel_without_held_out_scores_counts_only_where_it_is_alone():
    rule = WeightedSum()
    rule.fit(torch.cat([logits(0.9, NAN), logits(0.1, NAN)]), task_of([[1], [0]]))

    fused = rule(torch.cat([logits(0.2, 0.9), logits(NAN, 0.9)]))

    assert fused[:, 0].tolist() == pytest.approx([0.2, 0.9])


@pytest.mark.parametrize("make", FIXED_RULES)
@pytest.mark.parametrize("channels", [1, 3])
def test_large_scores_keep_their_order_in_any_batch(make, channels, device):
    values = [-999, -800, -50, 0.2, 0.7, 17, 20, 21, 22, 23, 50, 50.1, 800, 999]
    scores = torch.tensor(values, device=device)[:, None, None].expand(-1, channels, 1)
    rule = make()

    fused = rule.fit(scores, task_of(scores[:, 0] > 21, device))

    assert (fused.diff(dim=0) > 0).all()
    torch.testing.assert_close(rule(scores[3:5]), fused[3:5], rtol=1e-14, atol=0)


@given(st.floats(-700, 700))
def test_sigmoid_is_the_logistic_function(score):
    value = fusion.sigmoid(torch.tensor(score, dtype=torch.float64))

    assert value.item() == pytest.approx(1 / (1 + math.exp(-score)), abs=3e-9)


def test_correlation_moves_a_concept_with_its_friends_and_against_its_rivals(device):
    labels = [[1, 1, 0, 1], [0, 0, 1, 1], [1, -1, 0, 1], [-1, 1, -1, 1]]
    rule = Correlation(rule=Sum(), strength=0.5)
    rule.fit(torch.zeros(4, 1, 4, device=device), task_of(labels, device))
    rows = torch.tensor([[0.5, 0.9, 0.2, 0.7], [0.5, NAN, 0.2, 0.7]], device=device)

    fused = rule(rows.logit()[:, None]).cpu()

    assert fused[:, 0].tolist() == pytest.approx([(0.5 + 0.45 + 0.4) / 2, (0.5 + 0.4) / 1.5])
    assert fused[:, 3].tolist() == pytest.approx([0.7, 0.7])


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_every_config_learns_skips_gaps_and_survives_saving(config, device, monkeypatch):
    scores, task = problem(device)
    scores[:20], scores[20:60, 2] = NAN, NAN
    task.folds[:20], task.labels[60:70] = NEVER_HELD_OUT, -1
    rule = build(yaml.safe_load(config.read_text()))

    held_out, fused = rule.fit(scores, task), rule(scores)

    assert held_out.dtype == fused.dtype == torch.float64
    assert held_out[:20].isnan().all()
    assert (fused[:20] == 0).all()
    for confidences in (held_out[20:], fused[20:]):
        assert ((confidences > 0) & (confidences < 1)).all()
        assert average_precision(confidences, task.labels[20:]).min() > 0.35  # chance is 0.3
    loaded = build(rule.spec())
    loaded.load_state_dict(safetensors.torch.load(safetensors.torch.save(rule.state_dict())))
    loaded.to(device)
    monkeypatch.setattr(fusion, "SCORES_AT_ONCE", 600)
    torch.testing.assert_close(loaded(scores), fused, rtol=0, atol=1e-5)
    assert loaded(scores[:0]).shape == (0, 2)


@pytest.mark.parametrize("marked_val", [False, True])
def test_learned_fusion_finds_each_concepts_own_channel(marked_val, device):
    scores, task = problem(device)
    if marked_val:
        task = replace(task, folds=(task.folds == 0).long() - 1)
        scores[task.folds == NEVER_HELD_OUT] = NAN

    learned = Learned(detector=MeanDifference()).fit(scores, task)

    assert torch.equal(learned.isnan().any(1), task.folds == NEVER_HELD_OUT)
    assert average_precision(learned, task.labels).min() > 0.95
    assert average_precision(Sum().fit(scores, task), task.labels).max() < 0.85


def test_learned_fusion_gives_out_of_fold_confidences():
    # With as many channels of noise as rows, only a rule that saw a row's label can rank it.
    scores = torch.randn(200, 200, 1, generator=torch.Generator().manual_seed(0))
    task, rule = task_of(torch.arange(200)[:, None] % 2), Learned(detector=MeanDifference())

    assert average_precision(rule.fit(scores, task), task.labels) < 0.65
    assert average_precision(rule(scores), task.labels) > 0.85


def test_learned_fusion_passes_on_its_detectors_notes():
    scores, task = problem("cpu")
    observer = MagicMock()

    Learned(detector=MeanDifference()).fit(scores, replace(task, observer=observer))

    assert [call.args for call in observer.note.mock_calls] == [("c0",), ("c1",)]


def test_learned_fusion_sums_a_concept_with_one_positive():
    scores, task = problem("cpu")
    task.labels[:, 1] = torch.arange(len(scores)) == 0
    rule = Learned(detector=MeanDifference())
    rule.fit(scores, task)

    torch.testing.assert_close(rule(scores)[:, 1], scores[..., 1].double().sigmoid().mean(1))


@pytest.mark.parametrize("value", [-1, NAN, "high"])
def test_bad_settings_are_named(value):
    with pytest.raises(InputError, match=r"fusion\.min_margin"):
        Sum(min_margin=value)
    with pytest.raises(InputError, match=r"fusion\.strength"):
        Correlation(rule=Sum(), strength=value)
