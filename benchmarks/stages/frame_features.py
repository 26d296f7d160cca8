"""The seven frame features, each from RGB pixels, beside the usual library's."""

import functools
import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np
import pywt
import torch
from skimage.feature import graycomatrix, graycoprops

from benchmarks.harness import SIZES, Row, Setup, timed
from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.colour import DISTANCES, ColourHistogram, ColourMoments, Correlogram
from hlf.descriptors.frame.geometric_blur import NOMINAL_SIDE, RINGS, GeometricBlur
from hlf.descriptors.frame.texture import STRENGTHS, Cooccurrence, EdgeHistogram, WaveletTexture

PEER_SAMPLE = 20
BATCH_PIXELS = {"cpu": 400_000, "cuda": 50_000_000}


def _cells(image: np.ndarray, grid: int) -> list[np.ndarray]:
    return [cell for band in np.array_split(image, grid) for cell in np.array_split(band, grid, 1)]


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _sobel(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    grey = _grey(image)
    return cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)


def peer_histogram(image: np.ndarray) -> object:
    bands = np.array_split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), 3)
    ranges = [0, 180, 0, 256, 0, 256]
    counts = [cv2.calcHist([band], [0, 1, 2], None, [18, 3, 3], ranges) for band in bands]
    return [np.sqrt(count / count.sum()) for count in counts]


def peer_moments(image: np.ndarray) -> object:
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab).transpose(2, 0, 1)
    height, width = lab.shape[1] // 5, lab.shape[2] // 5
    cells = lab[:, : 5 * height, : 5 * width].reshape(3, 5, height, 5, width).swapaxes(2, 3)
    values = cells.reshape(75, -1).astype(np.float32)
    mean = values.mean(1, keepdims=True)
    values -= mean
    squares = values * values
    return mean, np.sqrt(squares.mean(1)), np.cbrt((squares * values).mean(1))


def peer_correlogram(image: np.ndarray) -> object:
    hue, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV))
    colours = hue // 10 * 9 + saturation // 86 * 3 + value // 86
    height, width = colours.shape
    padded, matches = np.pad(colours, 7, constant_values=255), np.zeros_like(colours)
    for d in DISTANCES:
        for y, x in ((0, d), (d, d), (d, 0), (d, -d)):
            matches += colours == padded[7 + y : 7 + y + height, 7 + x : 7 + x + width]
    joint = cv2.calcHist([colours, matches], [0, 1], None, [162, 17], [0, 162, 0, 17])
    return np.sqrt(joint @ np.arange(17) / (16 * joint.sum(1) + 1))


def peer_cooccurrence(image: np.ndarray) -> object:
    cells = _cells(_grey(image) >> 4, 3)
    counts = np.concatenate([graycomatrix(c, [1, 4], [0, math.pi / 2], 16) for c in cells], 2)
    return [graycoprops(counts, name) for name in ("entropy", "energy", "contrast", "homogeneity")]


def peer_wavelet(image: np.ndarray) -> object:
    levels = pywt.wavedec2(_grey(image).astype(np.float32), "haar", level=4)[1:]
    return [cv2.resize(np.abs(cv2.merge(b)), (3, 3), interpolation=cv2.INTER_AREA) for b in levels]


def peer_edges(image: np.ndarray) -> object:
    strength, angle = cv2.cartToPolar(*_sobel(image))
    classes = cv2.log(strength / (4 * STRENGTHS[0]) + 1e-3)
    ranges = [-math.log(3), 4 * math.log(3), 0, math.tau]
    cells = zip(_cells(classes, 3), _cells(angle, 3), strict=True)
    return [np.sqrt(cv2.calcHist(list(cell), [0, 1], None, [5, 8], ranges)) for cell in cells]


def peer_geometric_blur(image: np.ndarray) -> object:
    across, down = _sobel(image)
    oriented = cv2.merge([across, (across + down) * 0.7, down, (across - down) * 0.7])
    channels = cv2.resize(np.abs(oriented), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    points = cv2.goodFeaturesToTrack(cv2.transform(channels, np.ones((1, 4))), 36, 0.01, 5)
    points = np.zeros((1, 1, 2)) if points is None else points
    unit, samples = min(channels.shape[:2]) / NOMINAL_SIDE, []
    for radius, count in RINGS:
        angle = np.arange(count) * math.tau / count
        places = points + radius * unit * np.stack([np.cos(angle), np.sin(angle)], 1)
        blurred = cv2.GaussianBlur(channels, (0, 0), (radius / 2 + 1) * unit)
        samples.append(cv2.remap(blurred, places.astype(np.float32), None, cv2.INTER_LINEAR))
    return np.sqrt(np.concatenate(samples, 1))


STAGES: dict[str, tuple[Descriptor, str, Callable[[np.ndarray], object]]] = {
    "colour histogram": (ColourHistogram(), "OpenCV", peer_histogram),
    "colour moments": (ColourMoments(), "OpenCV + NumPy", peer_moments),
    "correlogram": (Correlogram(), "OpenCV + NumPy", peer_correlogram),
    "co-occurrence": (Cooccurrence(), "scikit-image", peer_cooccurrence),
    "wavelet texture": (WaveletTexture(), "PyWavelets", peer_wavelet),
    "edge histogram": (EdgeHistogram(), "OpenCV", peer_edges),
    "geometric blur": (GeometricBlur(), "OpenCV", peer_geometric_blur),
}


def describe(images: torch.Tensor, descriptors: list[Descriptor]) -> None:
    for batch in images.split(max(1, BATCH_PIXELS[images.device.type] // images[0, 0].numel())):
        frames = Frames(batch)
        for descriptor in descriptors:
            frames[descriptor]


def _each(images: np.ndarray, peers: list[Callable[[np.ndarray], object]]) -> object:
    return [peer(image) for image in images for peer in peers]


def measure(setup: Setup) -> Iterator[Row]:
    """Both sides get one core, as each of the extractor's threads does."""
    groups = {name: ([ours], label, [peer]) for name, (ours, label, peer) in STAGES.items()}
    descriptors, _, peers = map(list, zip(*STAGES.values(), strict=True))
    groups["all seven frame features"] = descriptors, "the libraries above", peers
    threads, peer_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        for width, height in SIZES:
            pixels = setup.frames(max(setup.counts), (width, height))
            describe(pixels[:1].to(setup.device), descriptors)  # builds the tables
            for count in setup.counts:
                images = pixels[:count].to(setup.device)
                sample = pixels[: min(count, PEER_SAMPLE)].permute(0, 2, 3, 1).contiguous().numpy()
                for name, (ours, label, theirs) in groups.items():
                    yield Row(
                        name,
                        f"{count} x {width}x{height}",
                        timed(functools.partial(describe, images, ours)),
                        label,
                        timed(functools.partial(_each, sample, theirs)).scaled(count / len(sample)),
                        remark="one core each" if setup.device.type == "cpu" else "peer: one core",
                        bytes_moved=images.numel(),
                    )
    finally:
        torch.set_num_threads(threads)
        cv2.setNumThreads(peer_threads)
