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
from hlf.splits.near_copies import fingerprints, resembles_any, without_bars

Mask = NDArray[np.bool_]
_ANY_FOLDER = "/"


def remember(training: FeatureSet) -> dict[str, Tensor]:
    videos, miniatures = set(identities(training.collection)), training[Miniature()]
    tags = [(tag,) for tag, _, _ in videos if tag]
    names = [(bool(tag), at, name) for tag, folder, name in videos for at in (folder, _ANY_FOLDER)]
    return {
        "trained_on": _picture_ids(training),
        "trained_looks": fingerprints(torch.cat([miniatures, without_bars(miniatures)[1]])),
        "trained_videos": torch.tensor(sorted(_ids(tags + names)), dtype=torch.int64),
    }


def seen_pictures(state: Mapping[str, Tensor], features: FeatureSet) -> Mask:
    """Which keyframes are training pictures, or copies of them."""
    seen = torch.isin(_picture_ids(features), state["trained_on"].cpu()).numpy()
    if "trained_looks" in state:  # models of hlf 0.1 know only the very same files
        seen |= resembles_any(features[Miniature()], state["trained_looks"].cpu())
    return seen


def seen_videos(state: Mapping[str, Tensor], features: FeatureSet) -> tuple[Mask, Mask]:
    """Which keyframes are of training videos by their content, and which only by their name.

    A name counts unless both sides know the content, or know the folder and differ in it.
    """
    known = set(state["trained_videos"].tolist()) if "trained_videos" in state else set()

    def verdict(tag: str, folder: str, name: str) -> tuple[bool, bool]:
        places = (folder, "") if folder else (_ANY_FOLDER,)
        names = [(tagged, at, name) for tagged in (False, not tag) for at in places]
        return bool(known & _ids([(tag,)])), bool(known & _ids(names))

    videos = identities(features.collection)
    verdicts = {video: verdict(*video) for video in set(videos)}
    filmed, named = np.array([verdicts[video] for video in videos]).T
    return filmed, named & ~filmed


def _ids(clues: Iterable[tuple[object, ...]]) -> set[int]:
    """A clue that ends in a blank is none."""
    return {xxhash.xxh3_64_intdigest(ascii(clue).encode()) >> 1 for clue in clues if clue[-1]}


def _picture_ids(features: FeatureSet) -> Tensor:
    return torch.tensor([int(key[:15], 16) for key in features.keys.tolist()], dtype=torch.int64)
