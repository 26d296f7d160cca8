"""Colour Structure: for each colour, the share of the box's 8x8 windows that hold it.

A window is named by its bottom right sample, so the windows that hold a colour are the colour's
samples smeared 7 places right and down. Each 8x8 tile of samples of one region and colour is one
64-bit mask, and only tiles that occur are kept: the work grows with the pixels alone.
"""

import functools

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up
from hlf.descriptors.mpeg7.ops import constant, literal, scatter_sum, sort_by_frame
from hlf.descriptors.mpeg7.regions import Regions, hues, tones

# The HMMD space's five shells: least spread, hue levels, lightness levels, first bin.
_SHELLS = ((0, 6, 20, 60, 110), (1, 4, 16, 16, 16), (32, 8, 4, 4, 4), (224, 192, 128, 64, 0))
_SHARE_EDGES = (0, 1e-12, 0.037, 0.08, 0.195, 0.32, 1)
_SHARE_LEVELS = (1, 25, 20, 35, 35, 140)
_EACH_BYTE = 0x0101010101010101
_ACROSS, _DOWN = 1, 8  # the distance in bits between neighbouring samples of a tile


def colour_structure(regions: Regions) -> Tensor:
    """``(R, 64)``, from 0 to 255."""
    device = regions.device
    height, width = regions.height.clamp(min=8), regions.width.clamp(min=8)
    halvings = (_log2(height * width) - 15 >> 1).minimum(_log2(height.minimum(width)) - 3)
    halvings = halvings.clamp(min=0)
    rows, columns = height >> halvings, width >> halvings

    counts = _count_windows(regions, halvings[:, None], rows, columns)
    counts = scatter_sum(constant("cs.map_256_to_64", device, torch.int64), counts, 64)
    share = (counts.double() / ((rows - 7) * (columns - 7))[:, None]).clamp(max=1)

    edges, levels = literal(_SHARE_EDGES, device), literal(_SHARE_LEVELS, device)
    piece = torch.bucketize(share, edges[1:-1], right=True)
    above = (share - look_up(edges, piece)) * look_up(levels / edges.diff(), piece)
    return (look_up(levels.cumsum(0) - levels, piece) + above).long().clamp(max=255)


def _count_windows(regions: Regions, halvings: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """``(R, 256)``: the windows of each ``rows`` x ``columns`` grid that hold each fine bin."""
    y, y_bits = _samples(regions.box_y, halvings)
    x, x_bits = _samples(regions.box_x, halvings)
    tile_bits = y_bits + x_bits

    # From the top, a key holds: region, bin, tile row, tile column, place in the tile.
    by_row = (regions.numbers[:, None] << 14 + tile_bits) + (y >> 3 << 6 + x_bits) + (y & 7) * 8
    keys = regions.place(by_row, (x >> 3 << 6) + (x & 7))
    keys.add_(regions.colour_bins(*_bin_tables(regions.device)).long(), alpha=64 << tile_bits)
    keys = sort_by_frame(keys)
    tiles, tile = (keys >> 6).unique_consecutive(return_inverse=True)
    bits = 1 << torch.arange(64, device=regions.device)
    masks = scatter_sum(tile, look_up(bits, keys.bitwise_and_(63)), len(tiles))

    tiles, masks = _smear(tiles, masks, _ACROSS)
    masks &= _inside(tiles, columns, x_bits, tile_bits, _ACROSS)
    kept = masks.nonzero()[:, 0]
    tiles, masks = look_up(tiles, kept), look_up(masks, kept)

    # Swap tile row and tile column, so that sorting brings vertical neighbours together.
    row, column = tiles >> x_bits & (1 << y_bits) - 1, tiles & (1 << x_bits) - 1
    tiles = (tiles & -1 << tile_bits).add_(column, alpha=1 << y_bits).add_(row)
    order = tiles.argsort()
    tiles, masks = _smear(look_up(tiles, order), look_up(masks, order), _DOWN)
    masks &= _inside(tiles, rows, y_bits, tile_bits, _DOWN)
    return scatter_sum(tiles >> tile_bits, _count_bits(masks), 256 * regions.count).view(-1, 256)


def _samples(lines: Tensor, halvings: Tensor) -> tuple[Tensor, int]:
    """Each line's place in its region's sample grid, and the bits that a tile's number needs.

    Lines that subsampling skips are sent beyond every window.
    """
    beyond = (lines.shape[1] + 7) // 8
    skipped = lines & (1 << halvings) - 1 != 0
    return (lines >> halvings).masked_fill_(skipped, 8 * beyond), (beyond + 1).bit_length()


def _smear(tiles: Tensor, masks: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Spread each sample over the next 7 places along the axis by which the tiles are sorted.

    The result lists each tile and then each tile's successor, left empty if it is listed already.
    """
    own, spill = masks.clone(), masks >> stride & _lines(0, 7, stride)
    for step in (1, 2, 4):
        own |= (own << step * stride).bitwise_and_(_lines(step, 8, stride))
        spill |= (spill >> step * stride).bitwise_and_(_lines(0, 8 - step, stride))
    successors = tiles + 1
    handed_on = spill[:-1] * (successors[:-1] == tiles[1:])
    own[1:] |= handed_on
    spill[:-1] ^= handed_on
    return torch.cat([tiles, successors]), torch.cat([own, spill])


def _inside(tiles: Tensor, samples: Tensor, bits: int, tile_bits: int, stride: int) -> Tensor:
    """For each tile, the places along the keys' last axis where a window inside the grid ends."""
    device = tiles.device
    first_lines = literal(tuple(_lines(0, n, stride) for n in range(9)), device, torch.int64)
    remaining = samples[:, None] - torch.arange(0, 8 << bits, 8, device=device)
    inside = look_up(first_lines, remaining.clamp_(0, 8))
    inside[:, 0] &= _lines(7, 8, stride)
    return look_up(inside, (tiles & (1 << bits) - 1).add_(tiles >> 8 + tile_bits, alpha=1 << bits))


def _lines(start: int, stop: int, stride: int) -> int:
    """A tile's columns (across) or rows (down) from ``start`` to ``stop``, as a signed mask."""
    mask = (1 << stop * stride) - (1 << start * stride)
    if stride == _ACROSS:
        mask *= _EACH_BYTE
    return mask - (mask >> 63 << 64)


def _count_bits(masks: Tensor) -> Tensor:
    for width, pattern in ((1, 0x55), (2, 0x33), (4, 0x0F)):
        upper = (masks >> width).bitwise_and_(pattern * _EACH_BYTE)
        masks = upper.add_(masks.bitwise_and_(pattern * _EACH_BYTE))
    return masks.mul_(_EACH_BYTE).bitwise_right_shift_(56)


def _log2(values: Tensor) -> Tensor:
    """Rounded down, exactly."""
    return torch.frexp(values.double()).exponent.long() - 1


@functools.cache
def _bin_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    least_spread, hue_levels, lightness_levels, first = literal(_SHELLS, device, torch.int32)

    numerator, spread = hues(device)
    shell = torch.bucketize(spread, least_spread[1:], right=True)
    hue = (120 * numerator + spread) // (2 * spread).clamp(min=1) % 360
    by_hue = first[shell] + hue * hue_levels[shell] // 360 * lightness_levels[shell]

    most, least = tones(device)
    shell = torch.bucketize(most - least, least_spread[1:], right=True)
    edge, levels = least_spread[shell], lightness_levels[shell]
    by_tone = (2 * (most + least + 1 >> 1) - edge) * levels // (2 * (255 - edge))
    return by_hue.byte(), by_tone.minimum(levels - 1).byte()
