"""K-means through FAISS, giving real members in place of centroids."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hlf.models.encoders import clustering

# On macOS FAISS and PyTorch each bring an OpenMP runtime, and the two crash one process.
_APART = sys.platform == "darwin"


def faiss_device(device: torch.device) -> torch.device:
    """The job's GPU if this build of FAISS can use it, else the CPU."""
    if device.type == "cuda":
        import faiss

        if (device.index or 0) < faiss.get_num_gpus():
            return device
    return torch.device("cpu")


def cluster_members(
    vectors: Tensor, k: int, *, iterations: int, seed: int, device: torch.device
) -> Tensor:
    """Cluster ``(N, D)`` vectors, and give the row nearest to each cluster's centroid.

    Returns:
        ``(k,)`` rows of distinct vectors, or fewer if there are not that many.
    """
    points = vectors.cpu().contiguous().numpy()
    # Flat regions repeat a lot, and copies among the starting points would leave clusters empty.
    rows, copies = _distinct(points)
    if len(rows) <= k:
        return torch.from_numpy(rows)
    points = points[rows] if len(rows) < len(points) else points
    problem = points, copies.astype(np.float32), k, iterations, seed
    gpu = (device.index or 0) if device.type == "cuda" else None
    distance, cluster = _apart(*problem) if _APART else clustering.nearest_centroids(*problem, gpu)
    nearest_first = np.argsort(distance, kind="stable")
    members = nearest_first[np.unique(cluster[nearest_first], return_index=True)[1]]
    # A cluster that emptied in the last step goes to the worst served point.
    spare = nearest_first[~np.isin(nearest_first, members)][::-1][: k - len(members)]
    return torch.from_numpy(rows[np.concatenate([members, spare])])


def _apart(points: NDArray[Any], weights: NDArray[Any], *numbers: int) -> tuple[Any, Any]:
    """Not through multiprocessing, whose child would import the user's script, and so PyTorch."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "given.npz"), points=points, weights=weights)
        command = [sys.executable, "-P", clustering.__file__, folder, *map(str, numbers)]
        subprocess.run(command, check=True)
        with np.load(Path(folder, "found.npz")) as found:
            return found["arr_0"], found["arr_1"]


def _distinct(points: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """The first row of each distinct vector, in order, and how often that vector occurs."""
    factors = np.random.default_rng(0).integers(2**63, size=points.shape[1], dtype=np.uint64)
    hashes = np.einsum("nd,d->n", points.view(np.uint32), 2 * factors + 1)
    _, rows, copies = np.unique(hashes, return_index=True, return_counts=True)
    order = np.argsort(rows)
    return rows[order], copies[order]
