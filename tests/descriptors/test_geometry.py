import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import regionprops

from hlf.component import build
from hlf.descriptors.base import Frames
from hlf.descriptors.geometry import RegionGeometry
from hlf.descriptors.rsst import Rsst


def test_a_patch_in_a_corner(device):
    # 2 rows by 4 columns in the top right corner of a frame of 4 by 8.
    images = torch.zeros(1, 3, 4, 8, dtype=torch.uint8, device=device)
    images[..., :2, 4:] = 255
    ground = [0.75, 0.75**0.5, (0.5 - 0.25 * 0.75) / 0.75, (0.5 - 0.25 * 0.25) / 0.75, 0, 0, 1, 1]
    patch = [0.25, 0.5, 0.75, 0.25, 0.5, 0, 1, 0.5]

    values = Frames(images)[RegionGeometry(Rsst(2))]

    torch.testing.assert_close(values, torch.tensor([[ground, patch]], device=device))


@given(st.integers(3, 20), st.integers(3, 20), st.integers(1, 9), st.integers(0, 99))
def test_agrees_with_scikit_image(height, width, count, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (2, 3, height, width), dtype=np.uint8)
    frames, geometry = Frames(torch.from_numpy(pixels)), RegionGeometry(Rsst(count))

    for labels, values in zip(frames[geometry.regions()], frames[geometry], strict=True):
        for region, row in zip(regionprops(labels.numpy() + 1), values, strict=True):
            (y, x), (top, left, bottom, right) = region.centroid, region.bbox
            share = region.area / (height * width)
            places = np.array([x + 0.5, y + 0.5, left, top, right, bottom]) / ([width, height] * 3)
            np.testing.assert_allclose(row, [share, share**0.5, *places], rtol=1e-6)


def test_regions_that_a_tiny_frame_lacks_are_padding(device):
    images = torch.zeros(1, 3, 1, 2, dtype=torch.uint8, device=device)

    values = Frames(images)[RegionGeometry(Rsst(3))]

    assert values.shape == (1, 3, sum(RegionGeometry.parts.values()))
    assert values[0, :2].isfinite().all()
    assert values[0, 2].isnan().all()


def test_is_rebuilt_from_its_spec():
    geometry = RegionGeometry(Rsst(7))

    assert build(geometry.spec()) == geometry
