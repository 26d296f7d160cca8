import subprocess
import sys
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from hlf.descriptors.base import Descriptor
from hlf.errors import InputError
from hlf.models.encoders.scaling import Context, fit_scaling
from hlf.models.encoders.thesaurus import (
    Thesaurus,
    cluster_members,
    faiss_device,
    model_vectors,
    sample_regions,
)

CPU = torch.device("cpu")


@dataclass(frozen=True)
class TwoParts(Descriptor):
    parts: ClassVar = {"a": 2, "b": 3}

    def __call__(self, frames):
        raise AssertionError


def fitted(values, device=CPU, **settings):
    thesaurus = Thesaurus(**settings)
    thesaurus.fit(values, Context(TwoParts(), torch.ones(len(values), dtype=torch.bool), device))
    return thesaurus


def random_sets(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@given(st.integers(0, 999), st.integers(1, 5))
def test_model_vectors_are_the_least_distances(seed, members):
    sets, types = random_sets(seed, 4, 5, 30) * 50, random_sets(seed + 1, 7, 30) * 50
    sets[0, members:] = torch.nan
    expected = [np.nanmin(cdist(own, types), axis=0) for own in sets]
    np.testing.assert_allclose(model_vectors(sets, types), expected, rtol=1e-5)


def test_a_region_types_own_keyframe_is_at_distance_zero_from_it(device):
    values = random_sets(0, 50, 4, 5) * 100 + 1000
    thesaurus = fitted(values, device, k=10, scaling="none")
    keyframes = thesaurus.state["origins"][:, 0]
    assert thesaurus(values)[keyframes, torch.arange(10)].tolist() == [0] * 10


def test_each_type_is_the_region_nearest_its_clusters_mean(device):
    points = torch.tensor([0.0, 1, 5, 100, 104, 105])[:, None].expand(-1, 4)
    rows = cluster_members(points, 2, iterations=10, seed=0, device=faiss_device(device))
    assert sorted(rows.tolist()) == [1, 4]  # the means are 2 and 103


def test_clustering_uses_every_point():
    # FAISS by itself would keep 256 of these, and miss the mean of 0 to 20,000 by hundreds.
    points = torch.arange(20_001.0)[:, None] / 1000
    assert abs(cluster_members(points, 1, iterations=2, seed=0, device=CPU).item() - 10_000) < 20


@pytest.mark.parametrize(("distinct", "types"), [(3, 3), (14, 10)])
def test_repeated_regions_give_distinct_types(distinct, types):
    points = random_sets(0, distinct, 5)
    points = torch.cat([points[:1].expand(500, -1), points])
    rows = cluster_members(points, 10, iterations=5, seed=0, device=CPU)
    assert len(rows) == len(points[rows].unique(dim=0)) == types


def test_scaling_gives_each_part_a_variance_of_one():
    vectors = random_sets(0, 99, 5) * torch.tensor([1, 50, 0.1, 0.2, 0])
    variance = (vectors * fit_scaling(vectors, "part", [2, 3])["scale"]).var(0, correction=0)
    assert [part.sum().item() for part in variance.split([2, 3])] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("relevant", "most", "counts"),
    [(10, 999, (40, 360)), (10, 300, (40, 40)), (90, 300, (260, 40)), (2, 300, (8, 42))],
)
def test_large_sets_are_sampled_as_in_the_paper(relevant, most, counts):
    present, has_concept = torch.ones(100, 4, dtype=torch.bool), torch.arange(100) < relevant
    sample = sample_regions(present, has_concept, 50, most, torch.Generator().manual_seed(0))
    taken = has_concept[sample[:, 0]]
    assert (taken.sum(), (~taken).sum()) == counts
    assert len(sample.unique(dim=0)) == len(sample)


def test_more_types_than_regions_is_refused():
    with pytest.raises(InputError, match=r"thesaurus\.k=9 .* 8 regions"):
        fitted(random_sets(0, 2, 4, 5), k=9)


def test_on_macos_faiss_runs_in_another_process_with_the_same_result():
    code = """
import sys, torch
from hlf.models.encoders import thesaurus
points, cpu = torch.rand(500, 8, generator=torch.Generator().manual_seed(0)), torch.device("cpu")
def members():
    device = thesaurus.faiss_device(cpu)
    return thesaurus.cluster_members(points, 9, iterations=5, seed=1, device=device)
thesaurus._APART = True
apart = members()
assert "faiss" not in sys.modules
thesaurus._APART = False
assert len(apart) == 9 and torch.equal(apart, members())
"""
    subprocess.run([sys.executable, "-c", code], check=True)
