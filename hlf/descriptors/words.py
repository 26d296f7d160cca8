"""The words spoken during a shot, as numbers."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import xxhash
from torch import Tensor

from hlf.component import Component

MAX_WORDS = 256  # some 100 seconds of speech; every row is padded to the longest


@dataclass(frozen=True)
class Words(Component, name="words", version=1):
    """The input of a channel that reads transcripts in place of pixels."""

    def __call__(self, texts: Sequence[str]) -> Tensor:
        return word_ids(texts)


def word_ids(texts: Sequence[str]) -> Tensor:
    """Hash the first ``MAX_WORDS`` words of each text, whatever their case and punctuation.

    Returns:
        ``(N, L)`` int64, the same in every process, with 0 for padding.
    """
    spacing, word_id = _Spacing(), cache(_word_id)
    rows = []
    for text in texts:
        words = unicodedata.normalize("NFKC", text).casefold().translate(spacing).split()
        rows.append([*map(word_id, words[:MAX_WORDS])])
    lengths = np.array([len(row) for row in rows], dtype=np.int64)
    ids = np.zeros((len(rows), lengths.max(initial=1)), dtype=np.int64)
    ids[np.arange(ids.shape[1]) < lengths[:, None]] = [word for row in rows for word in row]
    return torch.from_numpy(ids)


def _word_id(word: str) -> int:
    return xxhash.xxh3_64_intdigest(word.encode()) >> 1 | 1


class _Spacing(dict[int, str]):
    """A translation table that leaves words between spaces.

    A regular expression's ``\\w`` would cut words at their vowel signs in Indic scripts.
    """

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if unicodedata.name(character, "").startswith("CJK UNIFIED"):
            self[code] = f" {character} "  # written without spaces, so each stands for a word
        else:
            self[code] = character if unicodedata.category(character)[0] in "LMN" else " "
        return self[code]
