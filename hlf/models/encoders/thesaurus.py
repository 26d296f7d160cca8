"""The region thesaurus and model vectors of Spyrou, Tolias and Avrithis, sections 3 and 4."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from hlf.component import Count, Positive
from hlf.errors import InputError
from hlf.models.encoders import clustering
from hlf.models.encoders.scaling import Context, Encoder, ScalingMode, fit_scaling, scaled

_REGIONS_PER_TYPE = 40  # about the fewest that FAISS advises
_VALUES_PER_CHUNK = 1 << 22
# On macOS FAISS and PyTorch each bring an OpenMP runtime, and the two crash one process.
_APART = sys.platform == "darwin"


@dataclass(kw_only=True, eq=False)
class Thesaurus(Encoder, name="thesaurus", version=1):
    """Describes a set of regions by its least distance to each of ``k`` region types.

    ``state["origins"]`` is ``(K, 2)``: the training keyframe and the region that each type is.

    Attributes:
        unit_length: Compare scaled regions by their direction from the mean region alone.
        reach: If given, a distance ``d`` becomes the likeness ``exp(-(d / reach) ** 2)``. A region
            then bears only on the types that it resembles, which sharpens explanations.
        max_regions: Up to this many regions are all clustered; beyond it they are sampled.
    """

    k: Count = 100
    scaling: ScalingMode = "part"
    unit_length: bool = False
    reach: Positive | None = None
    max_regions: Count = 100_000
    iterations: Count = 15

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_enough(self.max_regions, "thesaurus.max_regions allows")

    def require_enough(self, regions: int, source: str = "the training keyframes have") -> None:
        if self.k > regions:
            raise InputError(
                f"thesaurus.k={self.k} asks for more region types than the {regions} regions that "
                f"{source}. Choose a smaller thesaurus.k."
            )

    def fit(self, values: Tensor, context: Context) -> None:
        name = type(context.descriptor).__name__
        if values.ndim != 3:
            raise InputError(f"{name} gives one vector a keyframe, and a thesaurus needs a set.")
        generator = torch.Generator().manual_seed(context.seed)
        present, least = ~values[..., 0].isnan(), _REGIONS_PER_TYPE * self.k
        origins = sample_regions(present, context.relevant, least, self.max_regions, generator)
        self.require_enough(len(origins))
        regions = values[origins[:, 0], origins[:, 1]].to(context.device).float()
        self.state = fit_scaling(regions, self.scaling, context.part_lengths(values))
        regions, where = self._compared(regions), faiss_device(context.device)
        rows = cluster_members(
            regions, self.k, iterations=self.iterations, seed=context.seed, device=where
        )
        self.state |= {"types": regions[rows], "origins": origins[rows]}
        context.observer.note(
            f"Thesaurus of {name}: {len(rows)} types from {len(origins):,} regions, "
            f"by FAISS K-means on {'the CPU' if where.type == 'cpu' else where}."
        )

    def forward(self, values: Tensor) -> Tensor:
        per_keyframe = values.shape[1] * max(self.k, values.shape[2])
        parts = map(self._compared, values.split(max(1, _VALUES_PER_CHUNK // per_keyframe)))
        distances = torch.cat([model_vectors(part, self.state["types"]) for part in parts])
        if self.reach is None:
            return distances
        return distances.div_(self.reach).square_().neg_().exp_()

    def _compared(self, regions: Tensor) -> Tensor:
        """``(..., D)`` regions in the form in which they are compared."""
        regions = scaled(regions, self.state)
        return normalize(regions, dim=-1) if self.unit_length else regions


def sample_regions(
    present: Tensor, relevant: Tensor, least: int, most: int, generator: torch.Generator
) -> Tensor:
    """All regions if they are few, else those of relevant keyframes and as many of the others'.

    Args:
        present: ``(N, S)`` bool, false for padding.
        relevant: ``(N,)`` bool.
        least: The others fill the sample up to this, where relevant keyframes are very rare.

    Returns:
        ``(M, 2)`` keyframe and region, ``M <= most``.
    """
    regions = present.nonzero()
    if len(regions) <= most:
        return regions
    regions = regions[torch.randperm(len(regions), generator=generator)]
    of_relevant = relevant[regions[:, 0]]
    wanted, others = regions[of_relevant], regions[~of_relevant]
    others = others[: max(min(len(wanted), most // 2), min(least, most) - len(wanted))]
    return torch.cat([wanted[: most - len(others)], others])


def model_vectors(sets: Tensor, types: Tensor) -> Tensor:
    """Equation 5: for each type, the least Euclidean distance to a member of the set.

    Args:
        sets: ``(N, S, D)``, in which rows of NaN are padding.
        types: ``(K, D)``.

    Returns:
        ``(N, K)``, NaN for an empty set.
    """
    count, size, _ = sets.shape
    lengths = types.square().sum(1)
    members = torch.linalg.vector_norm(sets, dim=2).square_()
    squared = torch.addmm(members.view(-1, 1), sets.flatten(0, 1), types.T, alpha=-2)
    squared = squared.nan_to_num_(nan=torch.inf, posinf=torch.inf).view(count, size, -1)
    least = squared.amin(1).add_(lengths)
    # The product form loses its digits near zero, so those few are taken again by subtraction.
    row, kind = (least < 1e-3 * lengths).nonzero(as_tuple=True)
    nearest = sets[row, squared[row, :, kind].argmin(1)]
    least[row, kind] = (nearest - types[kind]).square().sum(1)
    return least.sqrt_().nan_to_num_(nan=torch.nan, posinf=torch.nan)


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
