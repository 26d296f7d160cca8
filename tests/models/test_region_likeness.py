import torch

from hlf.descriptors.texture import RegionTexture
from hlf.models.encoders.scaling import Context
from hlf.models.encoders.thesaurus import Thesaurus


def test_regions_are_compared_by_their_direction_from_the_mean(device):
    mean, axes = torch.arange(48.0), torch.eye(48)
    training = mean + torch.stack([2 * axes[0], -2 * axes[0]])[:, None]
    thesaurus = Thesaurus(k=2, scaling="none", unit_length=True)
    thesaurus.fit(training, Context(RegionTexture(), torch.ones(2, dtype=torch.bool), device))
    left_out = torch.full((48,), torch.nan)
    sets = [[9 * axes[0], left_out], [left_out, axes[1] / 2], [axes[0], -5 * axes[0]]]

    vectors = thesaurus(mean + torch.stack([torch.stack(regions) for regions in sets]))

    torch.testing.assert_close(vectors.cpu(), torch.tensor([[0, 2], [2**0.5, 2**0.5], [0, 0]]))


def test_a_reach_turns_distances_into_likenesses_and_keeps_an_empty_set_missing(device):
    thesaurus = Thesaurus(k=1, scaling="none", reach=2)
    thesaurus.fit(torch.zeros(1, 1, 48), Context(RegionTexture(), torch.tensor([True]), device))
    offsets = torch.tensor([[0, 7], [2, 5], [9, -4], [torch.nan, torch.nan]])

    likeness = thesaurus(offsets[..., None] * torch.eye(48)[0]).cpu()

    expected = torch.tensor([[0], [-1], [-4], [torch.nan]]).exp()
    torch.testing.assert_close(likeness, expected, equal_nan=True)
