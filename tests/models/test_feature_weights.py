import pytest
import torch

from hlf.descriptors.texture import TextureMoments
from hlf.errors import InputError
from hlf.models.detectors.distances import Space
from hlf.models.system import Feature
from hlf.models.task import Block


def test_a_kernels_distance_is_the_weighted_mean_over_the_blocks_that_vary(device):
    first, second = torch.randn(2, 9, 4, generator=torch.Generator().manual_seed(0)).to(device)
    blocks = [Block(first, "l1", 3), Block(second), Block(torch.ones_like(first), weight=50)]
    absolute, squared = torch.pdist(first, p=1), torch.pdist(second).square()
    expected = 0.75 * absolute / absolute.mean() + 0.25 * squared / squared.mean()

    space = Space.fit(blocks)
    distances = space.among(space.points(blocks, torch.arange(9, device=device)))

    torch.testing.assert_close(distances[tuple(torch.triu_indices(9, 9, 1))], expected)


def test_a_feature_hands_its_weight_to_the_detector():
    feature = Feature(descriptor=TextureMoments(), weight=4)
    feature.encoder.state = {"center": torch.zeros(2), "scale": torch.ones(2)}

    assert feature(torch.eye(2), torch.device("cpu")).weight == 4


@pytest.mark.parametrize("weight", [0, -1, float("nan"), float("inf")])
def test_impossible_weights_are_refused(weight):
    with pytest.raises(InputError, match="weight"):
        Feature(descriptor=TextureMoments(), weight=weight)
