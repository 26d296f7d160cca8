"""Inputs and slow per-pixel references that the frame features' tests share."""

import colorsys

import numpy as np
import torch

from hlf.descriptors.base import Frames


def scenes(count, height, width, seed=0):
    """``(count, 3, H, W)`` uint8: overlapping boxes of colour and grey, under a little noise."""
    random = np.random.default_rng(seed)
    images = np.full((count, 3, height, width), 128.0)
    for image in images:
        for box in range(24):
            y, x = random.integers(-8, height), random.integers(-8, width)
            colour = random.integers(0, 256, (3 if box % 4 else 1, 1, 1))
            image[:, max(y, 0) : y + height // 3, max(x, 0) : x + width // 3] = colour
    noisy = images + random.normal(0, 3, images.shape)
    return torch.from_numpy(noisy.clip(0, 255).astype(np.uint8))


def describe(descriptor, images, device="cpu"):
    return Frames(images.to(device))[descriptor].cpu()


def grey_of(image):
    from kornia.color import rgb_to_grayscale

    return rgb_to_grayscale(image)[0].numpy().astype(int)


def hsv_bin(red, green, blue):
    hsv = colorsys.rgb_to_hsv(red // 4 / 63, green // 4 / 63, blue // 4 / 63)
    hue, saturation, value = (round(part, 9) + 1e-8 for part in hsv)
    if saturation < 0.1 or value < 0.1:
        return 162 + min(int(value * 4), 3)
    return int(hue * 18) * 9 + min(int(saturation * 3), 2) * 3 + min(int(value * 3), 2)


def hsv_bins_of(image):
    return np.array([[hsv_bin(*pixel) for pixel in row] for row in image.permute(1, 2, 0).tolist()])
