"""What a model remembers of its training data, by which ``hlf eval`` knows that data again.

It holds hashes and fingerprints, from which no picture or name can be read.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Miniature
from hlf.extraction.videos.footage import identities
from hlf.splits.near_copies import fingerprints, resembles_any


def remember(training: FeatureSet) -> dict[str, Tensor]:
    videos = set(identities(training.collection))
    known = [("tag", tag) if tag else ("only name", name) for tag, name in videos]
    return {
        "trained_on": _picture_ids(training),
        "trained_looks": fingerprints(training[Miniature()]),
        "trained_videos": _ids([*known, *(("name", name) for _, name in videos)]).unique(),
    }


def seen_pictures(state: Mapping[str, Tensor], features: FeatureSet) -> NDArray[np.bool_]:
    """Which keyframes are training pictures, or copies of them."""
    seen = torch.isin(_picture_ids(features), state["trained_on"].cpu()).numpy()
    if "trained_looks" in state:  # models of hlf 0.1 know only the very same files
        seen |= resembles_any(fingerprints(features[Miniature()]), state["trained_looks"].cpu())
    return seen


def seen_videos(state: Mapping[str, Tensor], features: FeatureSet) -> NDArray[np.bool_]:
    """Which keyframes are of training videos: by content where both sides know it, else by name."""
    known = set(state["trained_videos"].tolist()) if "trained_videos" in state else set()

    def is_known(tag: str, name: str) -> bool:
        clues = [("tag", tag), ("only name", name)] if tag else [("name", name)]
        return bool(tag or name) and not known.isdisjoint(_ids(clues).tolist())

    videos = identities(features.collection)
    verdicts = {video: is_known(*video) for video in set(videos)}
    return np.array([verdicts[video] for video in videos], dtype=bool)


def _ids(clues: Iterable[tuple[str, str]]) -> Tensor:
    hashes = [xxhash.xxh3_64_intdigest(ascii(clue).encode()) >> 1 for clue in clues if clue[1]]
    return torch.tensor(hashes, dtype=torch.int64)


def _picture_ids(features: FeatureSet) -> Tensor:
    return torch.tensor([int(key[:15], 16) for key in features.keys.tolist()], dtype=torch.int64)
