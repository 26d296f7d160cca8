"""The text channel of the Karlsruhe 2007 system."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from hlf.collection import PRESENT, UNJUDGED
from hlf.component import Positive
from hlf.errors import InputError
from hlf.models.task import Block, Detector, Task


@dataclass(kw_only=True, eq=False)
class RelativeTermFrequency(Detector, name="term_frequency", version=1):
    """Rates a word by the share of its occurrences that fall in positive shots.

    A shot's score is the log odds of its words' mean share, less those of the prior, which is the
    same share over all words. Words never seen in a judged shot are left out, and a shot with no
    others scores NaN. The one block holds ``(N, L)`` int64 word ids, with 0 for padding.

    Attributes:
        smoothing: Occurrences at the prior that are added to every word's own.
    """

    smoothing: Positive = 5.0

    def fit(self, blocks: Sequence[Block], task: Task) -> Tensor:
        ids = _ids(blocks)
        rows, places = ids.nonzero(as_tuple=True)
        spoken, order = ids[rows, places].sort()
        words, counts = spoken.unique_consecutive(return_counts=True)
        # Padding is word 0, with no occurrences, so that the vocabulary is never empty.
        words, starts = pad(words, (1, 0)), pad(counts.cumsum(0) - counts, (1, 0))
        rows_by_word = rows[order]

        def learn(labels: Tensor) -> dict[str, Tensor]:
            marks = torch.cat([labels == PRESENT, labels != UNJUDGED], dim=1).double()
            positive, judged = embedding_bag(rows_by_word, marks, starts, mode="sum").chunk(2, 1)
            prior = positive.sum(0) / judged.sum(0)
            shares = (positive + self.smoothing * prior) / (judged + self.smoothing)
            known = (judged > 0) & (prior > 0) & (prior < 1)
            return {"words": words, "shares": shares.where(known, 0), "prior": prior}

        held_out = torch.full_like(task.labels, torch.nan, dtype=torch.float32)
        for fold in range(task.fold_count):
            held = task.folds == fold
            without = learn(task.labels.masked_fill(held[:, None], UNJUDGED))
            held_out[held] = _score(ids[held], **without)
        self.state = learn(task.labels)
        return held_out

    def forward(self, blocks: Sequence[Block]) -> Tensor:
        return _score(_ids(blocks), **self.state)


def _ids(blocks: Sequence[Block]) -> Tensor:
    if len(blocks) != 1 or blocks[0].values.dtype != torch.int64:
        raise InputError(
            "term_frequency reads words alone. Give its channel the one descriptor words."
        )
    return blocks[0].values


def _score(ids: Tensor, words: Tensor, shares: Tensor, prior: Tensor) -> Tensor:
    """``(N, C)`` scores from ``(V,)`` sorted words and their ``(V, C)`` shares, 0 if unknown."""
    said = ids != 0
    spoken, lengths = ids[said], said.sum(1)
    found = torch.searchsorted(words, spoken).clamp_(max=len(words) - 1)
    found *= words[found] == spoken
    table = torch.cat([shares, (shares > 0).to(shares)], dim=1)
    total, known = embedding_bag(found, table, lengths.cumsum(0) - lengths, mode="sum").chunk(2, 1)
    return ((total / known).logit() - prior.logit()).float()
