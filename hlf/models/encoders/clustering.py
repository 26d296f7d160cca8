"""The call to FAISS. As a script it runs in a process of its own, so it imports nothing of hlf."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_GPU_SCRATCH_BYTES = 256 << 20


def nearest_centroids(
    points: NDArray[np.float32],
    weights: NDArray[np.float32],
    k: int,
    iterations: int,
    seed: int,
    gpu: int | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Cluster ``(N, D)`` points. Gives each one's squared distance to its centroid, and which."""
    import faiss

    if gpu is None:
        index = faiss.IndexFlatL2(points.shape[1])
    else:
        resources, config = faiss.StandardGpuResources(), faiss.GpuIndexFlatConfig()
        resources.setTempMemory(_GPU_SCRATCH_BYTES)
        config.device = gpu  # Kmeans(gpu=n) would take every GPU
        index = faiss.GpuIndexFlatL2(resources, points.shape[1], config)
    clustering = faiss.Clustering(points.shape[1], k)
    clustering.niter, clustering.seed = iterations, seed % 2**31
    # By default FAISS keeps only 256 points for each centroid.
    clustering.min_points_per_centroid, clustering.max_points_per_centroid = 1, len(points) // k + 1
    clustering.train(points, index, weights=weights)
    distance, cluster = index.search(points, 1)
    return distance[:, 0], cluster[:, 0]


if __name__ == "__main__":  # FOLDER K ITERATIONS SEED
    folder, numbers = Path(sys.argv[1]), map(int, sys.argv[2:])
    with np.load(folder / "given.npz") as given:
        found = nearest_centroids(given["points"], given["weights"], *numbers)
    np.savez(folder / "found.npz", *found)
