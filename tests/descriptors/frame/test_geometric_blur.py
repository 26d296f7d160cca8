import math

import numpy as np
import pytest
import torch
from scipy import ndimage

from hlf.descriptors.frame.geometric_blur import GeometricBlur, edge_channels
from tests.descriptors.frame.pictures import describe, grey_of, scenes


def slow_channels(across, down):
    """Write each gradient as a sum of steps along the two directions on either side of it."""
    steps = np.array([[1, 0], [1, 1], [0, 1], [-1, 1], [-1, 0]])
    channels = np.zeros((4, across.shape[0] // 2, across.shape[1] // 2))
    for y, x in np.ndindex(2 * channels.shape[1], 2 * channels.shape[2]):
        u, v = across[y, x], down[y, x]
        u, v = (-u, -v) if (v, u) < (0, 0) else (u, v)
        first = int(math.degrees(math.atan2(v, u)) // 45)
        (a, b), (c, d) = steps[first : first + 2]
        for channel, amount in ((first, u * d - v * c), ((first + 1) % 4, v * a - u * b)):
            channels[channel, y // 2, x // 2] += amount * (3 if channel % 2 else 2)
    return channels


def slow_geometric_blur(image):
    down, across = (ndimage.sobel(grey_of(image), axis)[1:-1, 1:-1] for axis in (0, 1))
    channels = slow_channels(across, down)
    height, width = channels.shape[1] // 6, channels.shape[2] // 6
    unit, points, samples = min(channels.shape[1:]) / 256, [], []
    for row, column in np.ndindex(6, 6):
        cell = channels.sum(0)[row * height :, column * width :][:height, :width]
        y, x = np.unravel_index(cell.argmax(), cell.shape)
        points.append((row * height + y, column * width + x))
    for radius, count in zip((0, 5.6, 11.2, 22.4, 44.8, 70), (1, 8, 8, 10, 12, 12), strict=True):
        blurred = [ndimage.gaussian_filter(c, (radius / 2 + 1) * unit) for c in channels]
        for angle in np.arange(count) * math.tau / count:
            places = np.add(points, radius * unit * np.array([math.sin(angle), math.cos(angle)]))
            samples += [
                ndimage.map_coordinates(plane, places.T, order=1, mode="grid-constant")
                for plane in blurred
            ]
    rows = np.sqrt(np.stack(samples, axis=1))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_edge_channels_split_every_gradient_between_its_nearest_directions(device):
    gradient = np.random.default_rng(0).integers(-1020, 1021, (2, 21, 31))

    channels = edge_channels(torch.tensor(gradient[None], dtype=torch.int16, device=device))

    np.testing.assert_array_equal(channels[0].cpu(), slow_channels(*gradient))


@pytest.mark.parametrize("size", [(128, 192), (191, 256)])
def test_rows_are_close_to_those_of_true_gaussian_blurs(size, device):
    images = scenes(1, *size)

    rows = describe(GeometricBlur(), images, device)

    assert (rows.shape, rows.dtype) == ((1, 36, 204), torch.float16)
    cosines = rows[0].double().numpy() @ slow_geometric_blur(images[0]).T
    np.testing.assert_allclose(rows[0].float().norm(dim=1), 1, atol=1e-3)
    assert cosines.diagonal().min() > 0.96
    assert cosines.diagonal().mean() > 0.98
    np.testing.assert_array_equal(cosines.argmax(0), range(36))


def test_upright_stripes_answer_in_the_first_channel_only(device):
    image = (torch.arange(96) // 8 % 2 * 255).byte().expand(1, 3, 64, 96)

    samples = describe(GeometricBlur(), image, device).view(36, 51, 4)

    assert samples[:, 0, 0].all()
    assert not samples[..., 1:].any()
