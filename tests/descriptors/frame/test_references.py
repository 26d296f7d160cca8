"""Each feature beside a slow, obvious form of its definition."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.feature import graycoprops

from hlf.descriptors.frame.colour import ColourHistogram, ColourMoments, Correlogram
from hlf.descriptors.frame.texture import Cooccurrence, EdgeHistogram, WaveletTexture
from tests.descriptors.frame.pictures import describe, grey_of, hsv_bins_of, scenes


def slow_histogram(image):
    colours, counts = hsv_bins_of(image), np.zeros((3, 166))
    for (y, _), colour in np.ndenumerate(colours):
        counts[y * 3 // len(colours), colour] += 1
    return np.sqrt(counts / counts.sum(1, keepdims=True))


def slow_moments(image):
    lab = (rgb2lab(image.permute(1, 2, 0).numpy() // 4 / 63) * 16).round() / 16
    height, width = lab.shape[0] // 5, lab.shape[1] // 5
    moments = []
    for channel, row, column in np.ndindex(3, 5, 5):
        cell = lab[row * height :, column * width :, channel][:height, :width].ravel()
        moments += [cell.mean(), cell.std(), np.cbrt(np.mean((cell - cell.mean()) ** 3))]
    return moments


def slow_correlogram(image):
    colours = dict(np.ndenumerate(hsv_bins_of(image)))
    matches, area = np.zeros(166), np.zeros(166)
    compass = set(itertools.product((-1, 0, 1), repeat=2)) - {(0, 0)}
    for (y, x), colour in colours.items():
        area[colour] += 1
        around = [colours.get((y + d * v, x + d * u)) for d in (1, 3, 5, 7) for v, u in compass]
        matches[colour] += around.count(colour) / len(around)
    return np.sqrt(matches / (area + len(colours) / 1000))


def slow_cooccurrence(image):
    levels, values = grey_of(image) // 16, []
    for down, right in ((0, 1), (1, 0), (0, 4), (4, 0)):
        height, width = levels.shape[0] - down, levels.shape[1] - right
        counts = np.zeros((16, 16, 3, 3))
        for y, x in np.ndindex(height, width):
            counts[levels[y, x], levels[y + down, x + right], y * 3 // height, x * 3 // width] += 1
        entropy, energy, contrast, homogeneity = (
            graycoprops(counts, name) for name in ("entropy", "energy", "contrast", "homogeneity")
        )
        values.append(np.stack([entropy, energy, np.log(contrast + 0.01), homogeneity], axis=2))
    return values


def slow_wavelet(image):
    grey, values = grey_of(image), []
    for side in (2, 4, 8, 16):
        step = np.repeat([1, -1], side // 2)
        height, width = grey.shape[0] // side, grey.shape[1] // side
        for wavelet in (np.outer(step**2, step), np.outer(step, step**2), np.outer(step, step)):
            band = np.zeros((height, width))
            for y, x in np.ndindex(height, width):
                band[y, x] = abs((grey[y * side :, x * side :][:side, :side] * wavelet).mean())
            for row, column in np.ndindex(3, 3):
                rows = band[row * height // 3 : math.ceil((row + 1) * height / 3)]
                cell = rows[:, column * width // 3 : math.ceil((column + 1) * width / 3)]
                values.append(math.log(cell.mean() + 0.5))
    return values


def slow_edges(image):
    down, across = (
        np.floor(ndimage.sobel(grey_of(image), axis)[1:-1, 1:-1] / 4 + 0.5) for axis in (0, 1)
    )
    counts = np.zeros((3, 3, 33))
    for (y, x), step in np.ndenumerate(np.hypot(across, down)):
        strength = sum(step >= least for least in (2, 6, 18, 54))
        direction = round(math.degrees(math.atan2(down[y, x], across[y, x])) / 45) % 8
        kind = 1 + (strength - 1) * 8 + direction if strength else 0
        counts[y * 3 // down.shape[0], x * 3 // down.shape[1], kind] += 1
    return np.sqrt(counts / counts.sum(2, keepdims=True))


@pytest.mark.parametrize("size", [(32, 32), (53, 71)])
@pytest.mark.parametrize(
    ("descriptor", "reference", "tolerance"),
    [
        (ColourHistogram(), slow_histogram, 1e-6),
        (ColourMoments(), slow_moments, 1e-2),  # libraries differ in the last digits of CIELAB
        (Correlogram(), slow_correlogram, 1e-6),
        (Cooccurrence(), slow_cooccurrence, 1e-6),
        (WaveletTexture(), slow_wavelet, 1e-6),
        (EdgeHistogram(), slow_edges, 1e-6),
    ],
    ids=["histogram", "moments", "correlogram", "cooccurrence", "wavelet", "edges"],
)
def test_feature_matches_its_reference(descriptor, reference, tolerance, size, device):
    images = scenes(2, *size)
    expected = np.stack([np.ravel(reference(image)) for image in images])

    values = describe(descriptor, images, device)

    assert values.dtype == torch.float32
    np.testing.assert_allclose(values, expected, atol=tolerance, rtol=1e-6)


def test_one_white_pixel_in_four_gives_the_moments_of_arithmetic(device):
    # L is 0, 0, 0, 100: deviations of -1, -1, -1, 3 times 25, so variance 3 and third moment 6.
    image = torch.zeros(1, 3, 40, 40, dtype=torch.uint8)
    image[..., ::2, ::2] = 255
    expected = torch.zeros(3, 25, 3)
    expected[0] = 25 * torch.tensor([1, 3**0.5, 6 ** (1 / 3)])

    torch.testing.assert_close(describe(ColourMoments(), image, device)[0], expected.flatten())


def test_an_even_cell_has_no_spread_and_no_skew(device):
    image = torch.tensor([200, 30, 90], dtype=torch.uint8).view(1, 3, 1, 1).expand(1, 3, 288, 352)

    assert not describe(ColourMoments(), image, device).view(-1, 3)[:, 1:].any()
