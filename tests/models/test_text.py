import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hlf.descriptors.words import word_ids
from hlf.errors import InputError
from hlf.models.detectors.text import RelativeTermFrequency
from hlf.models.task import Block, Task


def fit(rows, device="cpu"):
    """Rows are (text, label, fold)."""
    texts, labels, folds = zip(*rows, strict=True)
    labels = torch.tensor(labels, dtype=torch.int8, device=device)[:, None]
    detector = RelativeTermFrequency(smoothing=2)
    task = Task(("snow",), labels, torch.tensor(folds, device=device))
    return detector, detector.fit([Block(word_ids(texts).to(device))], task)[:, 0].tolist()


def slow_score(text, rows):
    said = [(word, label) for words, label, _ in rows if label >= 0 for word in words.split()]
    uses = [[label for other, label in said if other == word] for word in text.split()]
    if len({label for _, label in said}) < 2 or not any(uses):
        return math.nan
    prior = sum(label for _, label in said) / len(said)
    shares = [(sum(labels) + 2 * prior) / (len(labels) + 2) for labels in uses if labels]
    mean = sum(shares) / len(shares)
    return math.log(mean / (1 - mean) * (1 - prior) / prior)


def test_a_word_of_positive_shots_raises_the_score(device):
    # The prior is 1/2. "ski" has the share (2 + 1) / (2 + 2), and "tax" (0 + 1) / (2 + 2).
    detector, _ = fit([("ski ski", 1, 0), ("tax tax", 0, 1), ("ski new", -1, 0)], device)
    texts = ["ski", "tax unheard", "ski tax", "new", ""]

    scores = detector([Block(word_ids(texts).to(device))])

    expected = torch.tensor([[math.log(3), -math.log(3), 0, math.nan, math.nan]], device=device)
    torch.testing.assert_close(scores, expected.T, equal_nan=True)


TEXTS = st.lists(st.sampled_from("abcde"), max_size=4).map(" ".join)


@given(st.lists(st.tuples(TEXTS, st.integers(-1, 1), st.integers(-1, 2)), min_size=8, max_size=20))
def test_held_out_scores_see_the_other_folds_only(rows):
    expected = [
        slow_score(text, [row for row in rows if row[2] != fold]) if fold >= 0 else math.nan
        for text, _, fold in rows
    ]

    assert fit(rows)[1] == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_without_any_words_there_are_no_scores(device):
    detector, held_out = fit([("", 1, 0), ("", 0, 1)], device)

    assert all(map(math.isnan, held_out))
    assert detector([Block(word_ids(["snow", ""]).to(device))]).isnan().all()


def test_other_inputs_are_refused():
    with pytest.raises(InputError, match="reads words alone"):
        RelativeTermFrequency()([Block(torch.ones(2, 3))])
