"""Thumbnails of video frames, and whether two of them show the same scene."""

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 64, 48
THUMBNAIL_BYTES = WIDTH * HEIGHT * 3 // 2  # planar YUV 4:2:0, black at 16 and white at 235
SAME_SCENE = 0.5  # the least similarity of two views of one scene

_CHANCE = 0.3  # the similarity of unrelated photos
_BLOCK = 16
_REACH = 16  # how far a block may have moved, in pixels
_BLACK = 20
_FAINT = 0.15  # share of another frame's contrast below which a frame has faded out
_OTHER_COLOUR = 12  # difference in U plus difference in V

Thumbnails = NDArray[np.uint8]
Floats = NDArray[np.float32]


def luma(thumbnails: Thumbnails) -> Thumbnails:
    """``(..., THUMBNAIL_BYTES)`` -> ``(..., HEIGHT, WIDTH)``."""
    return thumbnails[..., : WIDTH * HEIGHT].reshape(*thumbnails.shape[:-1], HEIGHT, WIDTH)


def chroma(thumbnails: Thumbnails) -> Thumbnails:
    """``(..., THUMBNAIL_BYTES)`` -> ``(..., 2, HEIGHT / 2, WIDTH / 2)``."""
    shape = (*thumbnails.shape[:-1], 2, HEIGHT // 2, WIDTH // 2)
    return thumbnails[..., WIDTH * HEIGHT :].reshape(shape)


def has_faded(faint: Thumbnails, full: Thumbnails) -> bool:
    """Whether the first thumbnail is all but blank beside the second."""
    pictures = _without_bars(np.stack([luma(faint), luma(full)]))[0]
    return bool(pictures[0].std() < _FAINT * pictures[1].std())


def similarity(first: Thumbnails, second: Thumbnails, *, in_place: bool = False) -> float:
    """How much of one thumbnail's detail is found in the other, from 0 to 1.

    Each block of the first is correlated with the second at every nearby position, so movement
    costs little, unless ``in_place`` rules it out. Only the sign of the detail counts, so neither
    does a change of lighting.
    """
    pictures, rows, columns = _without_bars(np.stack([luma(first), luma(second)]))
    contrast = pictures.std(axis=(1, 2), keepdims=True)
    if contrast.min() < _FAINT * contrast.max():
        return 0.0
    detail = pictures - _blurred(pictures)
    noise = 0.4 + 0.02 * contrast
    signs = np.zeros((2, HEIGHT, WIDTH), np.float32)
    signs[:, rows, columns] = np.sign(detail) * np.clip(np.abs(detail) / noise - 0.5, 0, 1)

    blocks = _blocks(signs, _BLOCK)
    textured = np.square(blocks).mean(axis=(2, 3)).max(axis=0)
    colours = _blocks(chroma(first).astype(np.float32) - chroma(second), _BLOCK // 2)
    recoloured = np.abs(colours.mean(axis=(2, 3))).sum(axis=0) > _OTHER_COLOUR
    # A flat block does not count, unless its colour changed.
    counted = np.where(recoloured, np.maximum(textured, 0.25), textured)
    weights = textured / (counted.sum() + 1e-3)
    if in_place:
        norms = np.sqrt(np.square(blocks).sum(axis=(2, 3)).prod(axis=0) + 1)
        return float(weights @ (blocks.prod(axis=0).sum(axis=(1, 2)) / norms))
    found = float(weights @ _best_correlations(blocks[0], signs[1]))
    if not _CHANCE + 0.05 < found < 0.85:
        return found
    # Simple or blurred pictures match more by chance. A picture turned round shows how much.
    chance = float(weights @ _best_correlations(blocks[0], signs[1, ::-1, ::-1]))
    return 1 - (1 - found) * (1 - _CHANCE) / (1 - min(max(chance, _CHANCE), 0.6))


def is_blend(first: Thumbnails, middle: Thumbnails, last: Thumbnails) -> bool:
    """Whether the middle thumbnail has the faint detail of an even blend of the other two.

    That has half their mean energy, in every block. Movement keeps the energy or shifts it about.
    """
    pictures = np.stack([luma(first), luma(middle), luma(last)]).astype(np.float32)
    detail = _blocks(pictures - _blurred(pictures), _BLOCK)
    energy = np.square(detail).mean(axis=(2, 3)) + 0.1
    ends = (energy[0] + energy[2]) / 2
    # Blocks that keep their content, as bars and logos do, do not count.
    change = np.minimum(np.square(detail[0] - detail[2]).mean(axis=(1, 2)) / (2 * ends), 1)
    excess = np.log(energy[1] / (ends / 2)).clip(-1.2, 1.2)  # something may pass through a block
    bias, scatter = np.average([excess, np.abs(excess)], axis=1, weights=change**2 + 1e-6)
    return bool(-0.35 < bias < 0.42 and scatter < 0.7)


def _without_bars(pictures: Thumbnails) -> tuple[Floats, slice, slice]:
    """Cut off what pictures share as a frame, which would always match: black bars, and a rim."""
    lit = pictures.max(axis=0) > _BLACK
    inner = []
    for line_is_lit in (lit.any(axis=1), lit.any(axis=0)):
        at, size = np.flatnonzero(line_is_lit), len(line_is_lit)
        inner.append(slice(2, -2) if len(at) < size // 4 else slice(at[0] + 2, at[-1] - 1))
    return pictures[:, inner[0], inner[1]].astype(np.float32), inner[0], inner[1]


def _blurred(pictures: Floats) -> Floats:
    """Means over 5 by 5 pixels. The odd reflection leaves smooth ramps without detail."""
    padded = np.pad(pictures, ((0, 0), (2, 2), (2, 2)), "reflect", reflect_type="odd")
    return _window_sums(padded, 5) / np.float32(25)


def _window_sums(planes: Floats, size: int) -> Floats:
    """``(..., H, W)`` -> ``(..., H - size + 1, W - size + 1)``."""
    total = np.zeros((*planes.shape[:-2], planes.shape[-2] + 1, planes.shape[-1] + 1))
    total[..., 1:, 1:] = planes.cumsum(axis=-1, dtype=np.float64).cumsum(axis=-2)
    rows = total[..., size:, :] - total[..., :-size, :]
    return (rows[..., size:] - rows[..., :-size]).astype(np.float32)


def _blocks(planes: Floats, size: int) -> Floats:
    """``(P, H, W)`` -> ``(P, blocks, size, size)``."""
    count, height, width = planes.shape
    tiles = planes.reshape(count, height // size, size, width // size, size).swapaxes(2, 3)
    return tiles.reshape(count, -1, size, size)


def _best_correlations(blocks: Floats, plane: Floats) -> Floats:
    """For each of ``(B, size, size)`` blocks, its highest correlation with ``plane`` nearby."""
    span, places = _BLOCK + 2 * _REACH, 2 * _REACH + 1
    padded = np.zeros((HEIGHT + 2 * _REACH, WIDTH + 2 * _REACH), np.float32)
    padded[_REACH:-_REACH, _REACH:-_REACH] = plane

    def around_blocks(values: Floats, size: int) -> Floats:
        windows = np.lib.stride_tricks.sliding_window_view(values, (size, size))
        return windows[::_BLOCK, ::_BLOCK].reshape(-1, size, size)

    spectra = np.fft.rfft2(around_blocks(padded, span)) * np.fft.rfft2(blocks, (span, span)).conj()
    products = np.fft.irfft2(spectra)[:, :places, :places]
    energies = around_blocks(_window_sums(np.square(padded), _BLOCK), places)
    own = np.square(blocks).sum(axis=(1, 2), keepdims=True)
    return (products / np.sqrt(own * np.maximum(energies, 0) + 1)).max(axis=(1, 2))
