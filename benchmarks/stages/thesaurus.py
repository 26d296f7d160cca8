"""K-means beside scikit-learn's, and model vectors beside SciPy's ``cdist``."""

import functools
from collections.abc import Iterator

import faiss
import numpy as np
import torch
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from torch import Tensor

from benchmarks.harness import SIZES, Row, Setup, timed
from hlf.descriptors.base import Frames
from hlf.descriptors.mpeg7 import Mpeg7
from hlf.models.encoders.scaling import Context, scaled
from hlf.models.encoders.thesaurus import Thesaurus, cluster_members, faiss_device

DESCRIBED = 500  # more frames than this are these again, with noise
_EVERY_POINT = {"min_points_per_centroid": 1, "max_points_per_centroid": 1_000_000}


@functools.cache
def _described(setup_frames: bytes, device: torch.device) -> Tensor:
    images = torch.frombuffer(bytearray(setup_frames), dtype=torch.uint8).view(-1, 3, *SIZES[0])
    return Frames(images.to(device))[Mpeg7()].cpu()


def region_sets(setup: Setup, count: int) -> Tensor:
    """``(count, 19, 286)`` MPEG-7 values."""
    real = _described(setup.frames(DESCRIBED, SIZES[0]).numpy().tobytes(), setup.device)
    sets = real[torch.arange(count) % DESCRIBED]
    random = torch.Generator().manual_seed(0)
    sets[DESCRIBED:] += torch.randint(-1, 2, sets[DESCRIBED:].shape, generator=random)
    return sets


def fitted_thesaurus(setup: Setup) -> Thesaurus:
    thesaurus, relevant = Thesaurus(), torch.ones(DESCRIBED, dtype=torch.bool)
    thesaurus.fit(region_sets(setup, DESCRIBED), Context(Mpeg7(), relevant, setup.device))
    return thesaurus


def peer_model_vectors(sets: np.ndarray, types: np.ndarray) -> np.ndarray:
    return cdist(sets.reshape(-1, sets.shape[2]), types).reshape(len(sets), -1, len(types)).min(1)


def measure(setup: Setup) -> Iterator[Row]:
    thesaurus, where = fitted_thesaurus(setup), faiss_device(setup.device)
    k, rounds, types = thesaurus.k, thesaurus.iterations, thesaurus.state["types"].cpu().numpy()
    for count in setup.counts:
        sets = region_sets(setup, count)
        regions = scaled(sets, thesaurus.state).cpu()
        points = regions.flatten(0, 1)
        operations = 2 * points.numel() * k
        if len(points) > k:
            peer = KMeans(k, init="random", n_init=1, max_iter=rounds, tol=0, random_state=0)
            settings = {"iterations": rounds, "seed": 0, "device": where}
            bare = faiss.Kmeans(
                points.shape[1], k, niter=rounds, gpu=where.type == "cuda", **_EVERY_POINT
            )
            wrapped = timed(functools.partial(bare.train, points.numpy())).seconds
            yield Row(
                "K-means",
                f"{len(points):,} regions, k = {k}",
                timed(functools.partial(cluster_members, points, k, **settings)),
                "scikit-learn",
                timed(functools.partial(peer.fit, points.numpy())),
                remark=f"{rounds} rounds each, on {where}; FAISS alone: {1000 * wrapped:.0f} ms",
                bytes_moved=rounds * points.nbytes,
                operations=rounds * operations,
            )
        yield Row(
            "model vectors",
            f"{count:,} frames, k = {k}",
            timed(functools.partial(thesaurus, sets)),
            "SciPy cdist",
            timed(functools.partial(peer_model_vectors, regions.numpy(), types)),
            bytes_moved=sets.nbytes,
            operations=operations,
        )
