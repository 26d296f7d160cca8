import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hlf.component import build
from hlf.descriptors.rsst.segmentation import Rsst
from hlf.descriptors.texture import (
    RegionTexture,
    TextureMoments,
    log_moments,
    responses,
    texture_cells,
)
from tests.descriptors.frame.pictures import describe, scenes


def test_a_ramp_is_an_edge_in_its_own_direction(device):
    colour = torch.zeros(1, 3, 5, 5, device=device)
    colour[:, 0] = torch.arange(5) / 2  # a rightward difference of 1 over two pixels
    diagonal = 3 * (0.5**0.5 - 0.7)
    expected = torch.tensor([3 * (1 - 0.7), 0, diagonal, diagonal] + [0] * 10)

    torch.testing.assert_close(responses(colour)[0, :, 2, 2].cpu(), expected)


def test_a_dot_is_a_spot_of_its_channel_and_sign(device):
    colour = torch.zeros(1, 3, 5, 5, device=device)
    colour[0, 1:, 2, 2] = torch.tensor([9.0, -4.5])

    assert responses(colour)[0, :, 2, 2].tolist() == [0] * 8 + [0, 16, 0, 0, 0, 8]


def test_log_moments_are_as_far_apart_as_the_matrix_logarithms(device):
    vectors = np.random.default_rng(0).normal(size=(2, 30, 5)) * [1, 2, 0.1, 0, 1]
    first, second = (scipy.linalg.logm(v.T @ v / 30 + 1e-3 * np.eye(5)) for v in vectors)

    values = log_moments(torch.tensor(vectors, device=device)).cpu()

    assert values.shape == (2, 15)
    assert values[0, 0] == pytest.approx(first[0, 0])
    assert torch.dist(*values) == pytest.approx(np.linalg.norm(first - second))


def test_moments_tell_what_lies_above_what_but_not_left_from_right(device):
    image = torch.zeros(3, 128, 128, dtype=torch.uint8)
    image[2, :64, :64] = image[1, 64:, :64] = 200
    moved = image.roll(32, dims=2)
    images = torch.stack([moved, image.roll(28, dims=2), moved.flip(1)])

    upright, shifted, inverted = describe(TextureMoments(), images, device).float()

    assert torch.dist(upright, inverted) > 5 * torch.dist(upright, shifted)


def test_a_region_has_its_own_colour_and_place(device):
    images = torch.zeros(1, 3, 128, 128, dtype=torch.uint8)
    images[:, 0, :32] = 255  # the larger, black region comes first
    descriptor = RegionTexture(segmentation=Rsst(count=2))

    black, red = describe(descriptor, images, device)[0].tolist()

    assert black[:3] == [0, 0, 0]
    assert red[:3] == pytest.approx([0.6, 1.5, 0.6], abs=1e-3)
    assert (black[-3], red[-3]) == (0.125, -0.375)  # half of y, which runs from -1 to 1
    assert descriptor.regions() == Rsst(count=2)
    assert build(descriptor.spec()) == descriptor


@pytest.mark.parametrize(
    ("size", "grid"), [((32, 32), (32, 32)), ((288, 352), (32, 39)), ((900, 32), (96, 32))]
)
def test_flat_and_extreme_frames_give_finite_values_on_a_bounded_grid(size, grid, device):
    images = torch.zeros(3, 3, *size, dtype=torch.uint8)
    images[1] = images[2, :, ::2] = 255

    assert texture_cells(images.to(device)).shape == (3, *grid, 48)
    assert describe(TextureMoments(), images, device).isfinite().all()


@settings(max_examples=6)
@given(st.integers(32, 200), st.integers(32, 200), st.integers(0, 1000))
def test_values_depend_on_neither_batch_mates_nor_memory_layout(height, width, seed):
    images = scenes(3, height, width, seed)
    interleaved = images.contiguous(memory_format=torch.channels_last)

    for descriptor, shape in (TextureMoments(), (2211,)), (RegionTexture(), (19, 48)):
        values = describe(descriptor, interleaved)
        assert values.shape == (3, *shape)
        assert torch.equal(values[1:2], describe(descriptor, images[1:2]))
