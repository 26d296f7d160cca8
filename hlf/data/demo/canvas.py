"""A picture that remembers which concept each pixel shows. Coordinates run from 0 to 1."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from PIL import Image, ImageColor, ImageDraw

Field: TypeAlias = np.ndarray  # float32 that broadcasts to (H, W)
Colour: TypeAlias = np.ndarray  # float32 from 0 to 255 that broadcasts to (3, H, W)
Polygon: TypeAlias = Sequence[tuple[float, float]]
T = TypeVar("T")

_OVERSAMPLING = 3


def rgb(code: str) -> Colour:
    return np.array(ImageColor.getrgb(code), dtype=np.float32).reshape(3, 1, 1)


def mix(first: Colour, second: Colour, share: Field | float) -> Colour:
    return first + (second - first) * np.clip(share, 0, 1).astype(np.float32)


def box(left: float, top: float, right: float, bottom: float) -> Polygon:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def oval(x: float, y: float, half_width: float, half_height: float) -> Polygon:
    turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    return list(zip(x + half_width * np.cos(turn), y + half_height * np.sin(turn), strict=True))


class Canvas:
    """No random draw depends on ``size``, so a seed gives one scene at every resolution."""

    def __init__(self, seed: int, size: tuple[int, int]) -> None:
        self.random = np.random.default_rng(seed)
        self.size = width, height = size
        self.x = (np.arange(width, dtype=np.float32)[None] + 0.5) / width
        self.y = (np.arange(height, dtype=np.float32)[:, None] + 0.5) / height
        self.pixels = np.zeros((3, height, width), dtype=np.float32)
        self.masks: dict[str, np.ndarray] = {}
        self.light = np.ones((3, 1, 1), dtype=np.float32)

    def between(self, low: float, high: float) -> float:
        return self.random.uniform(low, high)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.random.integers(len(options)))]

    def colour(self, codes: str) -> Colour:
        """A colour near one of the space-separated codes."""
        tint = self.random.normal(self.between(0.93, 1.05), 0.02, (3, 1, 1))
        return rgb(self.pick(codes.split())) * tint.astype(np.float32)

    def noise(self, columns: int, rows: int, octaves: int = 1) -> Field:
        """Smooth noise of about unit spread, whose largest blobs lie on the given grid."""
        total = np.zeros((rows, columns), dtype=np.float32)
        for octave in range(octaves):
            total += self.random.standard_normal(total.shape, dtype=np.float32) * 0.55**octave
            finer = self.size if octave == octaves - 1 else (2 * total.shape[1], 2 * len(total))
            total = np.array(Image.fromarray(total).resize(finer, Image.Resampling.BICUBIC))
        return total

    def ridge(self, peaks: int, octaves: int) -> Field:
        """A jagged ``(1, W)`` outline between about -1 and 1."""
        total = np.zeros_like(self.x)
        for octave in range(octaves):
            knots = self.random.uniform(-1, 1, peaks * 2**octave + 1)
            total += np.interp(self.x, np.linspace(0, 1, len(knots)), knots) * 0.45**octave
        return total

    def wave(self) -> Field:
        """A rolling ``(1, W)`` outline between -1 and 1."""
        slow, quick = (np.sin(self.x * self.between(f, 2 * f) + self.between(0, 7)) for f in (3, 7))
        return 0.7 * slow + 0.3 * quick

    def below(self, outline: Field | float) -> Field:
        return np.clip((self.y - outline) * self.size[1] + 0.5, 0, 1)

    def shapes(self, polygons: Iterable[Polygon]) -> Field:
        """The smoothed share of each pixel that the polygons cover."""
        width, height = (side * _OVERSAMPLING for side in self.size)
        stencil = Image.new("L", (width, height))
        pen = ImageDraw.Draw(stencil)
        for polygon in polygons:
            pen.polygon([(x * width, y * height) for x, y in polygon], fill=255)
        return np.asarray(stencil.reduce(_OVERSAMPLING), dtype=np.float32) / 255

    def paint(
        self, cover: Field | float, colour: Colour, concept: str = "", *, glows: bool = False
    ) -> None:
        """Lay colour over the picture, in the scene's light unless it glows by itself."""
        share = np.broadcast_to(np.clip(cover, 0, 1).astype(np.float32), self.pixels.shape[1:])
        self.pixels += ((colour if glows else colour * self.light) - self.pixels) * share
        hidden = share > 0.5
        for mask in self.masks.values():
            mask &= ~hidden
        if concept:
            self.masks[concept] = self.masks.get(concept, hidden) | hidden

    def fill(self, polygons: Iterable[Polygon], colour: Colour, concept: str = "") -> None:
        self.paint(self.shapes(polygons), colour, concept)
