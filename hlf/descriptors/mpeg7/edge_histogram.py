"""Edge Histogram: the shares of five kinds of edge in each of the box's 4x4 sub-images."""

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up
from hlf.descriptors.mpeg7.ops import (
    at_a_time,
    constant,
    histogram,
    literal,
    ragged_range,
    scatter_sum,
    starts,
)
from hlf.descriptors.mpeg7.regions import Regions

_LEAST_SIDE = 70
_THRESHOLD = 11
# Vertical, horizontal, 45 degrees, 135 degrees and undirected, over a block's quarters by rows.
_FILTERS = ((1, -1, 1, -1), (1, 1, -1, -1), (1, 0, 0, -1), (0, 1, -1, 0), (1, -1, -1, 1))
_SQUARED_GAINS = (1, 1, 2, 2, 4)
_KINDS = 8  # slots per sub-image: none at 0, then the five kinds backwards from 5


def edge_histogram(regions: Regions) -> Tensor:
    """``(R, 80)``, from 0 to 7."""
    grey = regions.rgb.sum(0, dtype=torch.int32).mul_(21846).bitwise_right_shift_(16)  # a third
    height, width = torch.stack([regions.height, regions.width]).cpu()
    counts = _count_in_place(regions, grey, height, width)
    counts += _count_enlarged(regions, grey, height, width)

    counts = counts.view(-1, 16, _KINDS).double()
    shares = counts[..., 1:6].flip(2) / counts.sum(2, keepdim=True).clamp(min=1)
    levels = constant("eh.levels", regions.device)
    return (shares[..., None] > (levels[:, :-1] + levels[:, 1:]) / 2).sum(3).flatten(1)


def _half_block(pixels: Tensor) -> Tensor:
    return ((pixels // 1100).double().sqrt().long() >> 1).clamp(min=1)


def _count_in_place(regions: Regions, grey: Tensor, height: Tensor, width: Tensor) -> Tensor:
    """``(R * 16 * _KINDS,)`` for the boxes that need no enlarging. The sizes are on the host."""
    half = _half_block(height * width)
    large = height.minimum(width) >= _LEAST_SIDE
    down, across = height // (2 * half) * large, width // (2 * half) * large
    row_count, block_count = int(down.sum()), int((down * across).sum())
    half, down, across = torch.stack([half, down, across]).to(regions.device, non_blocking=True)

    # Four planes of blocks, one for each quarter, and a last slot for pixels in no whole block.
    spare = 4 * block_count
    y, x = regions.box_y // half[:, None], regions.box_x // half[:, None]
    by_row = starts(down * across)[:, None] + (y >> 1) * across[:, None] + (y & 1) * 2 * block_count
    by_column = (x >> 1) + (x & 1) * block_count
    by_row.masked_fill_(y >> 1 >= down[:, None], spare)
    by_column.masked_fill_(x >> 1 >= across[:, None], spare)
    slots = regions.place(by_row, by_column).clamp_(max=spare)
    quarters = scatter_sum(slots.flatten(), grey.flatten(), spare + 1)[:-1].view(4, -1)

    region, row = ragged_range(down, row_count)
    side = 2 * half[region]
    first = 16 * region + 4 * (4 * row * side // regions.height[region])
    run, column = ragged_range(across[region], block_count)
    sub_image = (column * look_up(4 * side, run)).div_(
        look_up(regions.width[region], run), rounding_mode="trunc"
    )
    sub_image += look_up(first, run)
    kinds = _classify(quarters.double(), look_up(half[region].double().square(), run))
    return histogram(kinds.add_(sub_image, alpha=_KINDS), regions.count * 16 * _KINDS)


def _count_enlarged(regions: Regions, grey: Tensor, height: Tensor, width: Tensor) -> Tensor:
    """Likewise for the other boxes, each turned so that its short side is a row of 70 pixels."""
    device = regions.device
    short, long = height.minimum(width), height.maximum(width)
    length = (long * torch.div(_LEAST_SIDE, short.double()) + 0.5).long()
    half = _half_block(length * _LEAST_SIDE)
    small = (short < _LEAST_SIDE) & (2 * half <= _LEAST_SIDE)
    tagged = grey.add(regions.index.int(), alpha=256)
    counts = grey.new_zeros(regions.count * 16 * _KINDS)
    limit = at_a_time(device, cpu=1 << 13, gpu=1 << 19)

    for quarter in half[small].unique().tolist():
        alike = (small & (half == quarter)).nonzero()[:, 0]
        slab_sizes = (starts(length[alike]) // limit).unique_consecutive(return_counts=True)[1]
        for slab in alike.split(slab_sizes.tolist()):
            side = 2 * quarter
            plan = torch.stack([slab, length[slab], length[slab] // side * side])
            source_rows, rows = int(long[slab].sum()), int(plan[2].sum())
            number, full_length, used_length = plan.to(device, non_blocking=True)
            box, row = ragged_range(used_length, rows)
            pixels = _enlarge(regions, tagged, number, box, row, source_rows)

            box, row = box[::side], row[::side]
            turned = (regions.width > regions.height)[number][box, None]
            kinds = _classify(_quarters(pixels, quarter, turned), quarter**2)
            along = (4 * row // full_length[box])[:, None]
            across = torch.arange(0, _LEAST_SIDE - side + 1, side, device=device) * 4 // _LEAST_SIDE
            sub_image = 16 * number[box, None] + torch.where(turned, along, 4 * along)
            sub_image = torch.addcmul(sub_image, 1 + 3 * turned, across).flatten()
            counts += histogram(kinds.add_(sub_image, alpha=_KINDS), len(counts))
    return counts


def _enlarge(
    regions: Regions, tagged: Tensor, number: Tensor, box: Tensor, row: Tensor, source_rows: int
) -> Tensor:
    """``(N, 70)``: row ``row`` of the enlarged, turned box of region ``number[box]``.

    ``tagged`` is ``256 * region + grey`` for each pixel. The boxes are ``source_rows`` long.
    """
    _, frame_rows, frame_columns = tagged.shape
    height, width = regions.height[number], regions.width[number]
    short, long = height.minimum(width), height.maximum(width)
    corner = ((regions.frame * frame_rows + regions.top) * frame_columns + regions.left)[number]
    row_stride = torch.where(width > height, 1, frame_columns)
    column_stride = frame_columns + 1 - row_stride

    columns = torch.arange(_LEAST_SIDE, device=regions.device)
    *sides, weight = _neighbours(columns * short[:, None], short[:, None])
    owner, line = ragged_range(long, source_rows)
    line_start = (corner[owner] + line * row_stride[owner])[:, None]
    tag = 256 * number[owner, None].int()

    def read(column: Tensor) -> Tensor:
        places = (column * column_stride[:, None]).index_select(0, owner).add_(line_start)
        value = look_up(tagged, places).bitwise_xor_(tag).float()
        return torch.threshold_(value.neg_(), -256, 0)  # negated grey; other regions are black

    wide = read(sides[0]).lerp_(read(sides[1]), weight.index_select(0, owner))
    # True values are multiples of 1/4900, so half of that outweighs float32's errors in rounding.
    wide = wide.neg_().add_(0.5 + 0.5 / _LEAST_SIDE**2)
    above, below, weight = _neighbours(row * look_up(short, box), look_up(long, box))
    first = look_up(starts(long), box)
    pixels = wide.index_select(0, first + above)
    return pixels.lerp_(wide.index_select(0, first + below), weight[:, None]).floor_()


def _neighbours(seventieths: Tensor, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The lines on either side of each position, and the second one's weight."""
    before = seventieths // _LEAST_SIDE
    weight = (seventieths - _LEAST_SIDE * before).float() / _LEAST_SIDE
    return before, (before + 1).minimum(size - 1), weight


def _quarters(pixels: Tensor, half: int, turned: Tensor) -> Tensor:
    """``(4, blocks)`` float64 sums, with the blocks of turned boxes turned back."""
    across = _LEAST_SIDE // (2 * half)
    if half > 1:
        pixels = pixels.view(-1, half, _LEAST_SIDE).sum(1)
        pixels = pixels[:, : 2 * half * across].unflatten(1, (-1, half)).sum(2)
    quarters = pixels.view(-1, 2, across, 2).permute(1, 3, 0, 2)
    quarters = quarters.to(torch.float64, memory_format=torch.contiguous_format)
    swap = (quarters[1, 0] - quarters[0, 1]).mul_(turned.double())
    quarters[0, 1] += swap
    quarters[1, 0] -= swap
    return quarters.view(4, -1)


def _classify(quarters: Tensor, area: Tensor | int) -> Tensor:
    """Each block's slot, from ``(4, N)`` sums over quarters of ``area`` pixels.

    Squared strengths are whole numbers, so the slot rides in their low bits and settles ties.
    """
    device = quarters.device
    strengths = (literal(_FILTERS, device) @ quarters).square_()
    strengths.mul_(_KINDS * literal(_SQUARED_GAINS, device)[:, None])
    strongest = strengths.add_(literal((5, 4, 3, 2, 1), device)[:, None]).amax(0)
    return strongest.clamp_(min=_KINDS * (_THRESHOLD * area) ** 2).long().bitwise_and_(_KINDS - 1)
