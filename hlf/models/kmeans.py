"""K-means through FAISS, giving real members in place of centroids."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_GPU_SCRATCH_BYTES = 256 << 20


def faiss_device(device: torch.device) -> torch.device:
    """The job's GPU if this build of FAISS can use it, else the CPU."""
    import faiss

    usable = device.type == "cuda" and (device.index or 0) < faiss.get_num_gpus()
    return device if usable else torch.device("cpu")


def cluster_members(
    vectors: Tensor, k: int, *, iterations: int, seed: int, device: torch.device
) -> Tensor:
    """Cluster ``(N, D)`` vectors, and give the row nearest to each cluster's centroid.

    Returns:
        ``(k,)`` rows of distinct vectors, or fewer if there are not that many.
    """
    import faiss

    points = vectors.cpu().contiguous().numpy()
    # Flat regions repeat a lot, and copies among the starting points would leave clusters empty.
    rows, copies = _distinct(points)
    if len(rows) <= k:
        return torch.from_numpy(rows)
    points = points[rows] if len(rows) < len(points) else points
    if device.type == "cuda":
        resources, config = faiss.StandardGpuResources(), faiss.GpuIndexFlatConfig()
        resources.setTempMemory(_GPU_SCRATCH_BYTES)
        config.device = device.index or 0  # Kmeans(gpu=n) would take every GPU
        index = faiss.GpuIndexFlatL2(resources, points.shape[1], config)
    else:
        index = faiss.IndexFlatL2(points.shape[1])
    clustering = faiss.Clustering(points.shape[1], k)
    clustering.niter, clustering.seed = iterations, seed % 2**31
    # By default FAISS keeps only 256 points for each centroid.
    clustering.min_points_per_centroid, clustering.max_points_per_centroid = 1, len(points) // k + 1
    clustering.train(points, index, weights=copies.astype(np.float32))
    distance, cluster = (column[:, 0] for column in index.search(points, 1))
    nearest_first = np.argsort(distance, kind="stable")
    members = nearest_first[np.unique(cluster[nearest_first], return_index=True)[1]]
    # A cluster that emptied in the last step goes to the worst served point.
    spare = nearest_first[~np.isin(nearest_first, members)][::-1][: k - len(members)]
    return torch.from_numpy(rows[np.concatenate([members, spare])])


def _distinct(points: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """The first row of each distinct vector, in order, and how often that vector occurs."""
    factors = np.random.default_rng(0).integers(2**63, size=points.shape[1], dtype=np.uint64)
    hashes = np.einsum("nd,d->n", points.view(np.uint32), 2 * factors + 1)
    _, rows, copies = np.unique(hashes, return_index=True, return_counts=True)
    order = np.argsort(rows)
    return rows[order], copies[order]
