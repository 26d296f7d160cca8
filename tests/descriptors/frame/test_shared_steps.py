import numpy as np
import torch
from kornia.color import rgb_to_grayscale, rgb_to_lab
from kornia.filters import spatial_gradient

from hlf.descriptors.frame.grey import grey_levels, sobel
from hlf.descriptors.frame.palette import LAB_STEPS, hsv_bins, lab_table, palette_index
from tests.descriptors.frame.pictures import hsv_bins_of


def noise(side):
    return torch.from_numpy(np.random.default_rng(0).integers(0, 256, (1, 3, side, side), np.uint8))


def test_grey_levels_are_kornias(device):
    images = noise(200)

    assert torch.equal(grey_levels(images.to(device)).cpu(), rgb_to_grayscale(images)[:, 0].short())


def test_gradient_is_kornias_even_at_full_contrast(device):
    grey = (noise(40)[:, 0] > 127).short() * 255
    expected = spatial_gradient(grey[:, None].float(), normalized=False)[:, 0, :, 1:-1, 1:-1]

    assert torch.equal(sobel(grey.to(device)).cpu(), expected.short())


def test_hsv_bins_of_the_whole_palette_are_those_of_colorsys(device):
    levels = torch.arange(1, 256, 4, dtype=torch.uint8)
    images = torch.cartesian_prod(levels, levels, levels).T.reshape(1, 3, 512, 512)

    bins = hsv_bins(palette_index(images.to(device))).cpu()

    np.testing.assert_array_equal(bins[0], hsv_bins_of(images[0]))
    assert len(bins.unique()) == 166


def test_lab_table_is_within_a_just_noticeable_difference_of_kornia(device):
    images = noise(200)

    lab = lab_table(device)[:, palette_index(images.to(device))[0]].cpu() / LAB_STEPS

    errors = (lab - rgb_to_lab(images / 255)[0]).norm(dim=0)
    assert errors.mean() < 1.2
    assert errors.quantile(0.9) < 2.3
