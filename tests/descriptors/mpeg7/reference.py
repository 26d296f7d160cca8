"""The six descriptors of one region, slowly and literally, in float64."""

import functools
import json
from importlib import resources

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

TABLES = {
    name: np.array(value)
    for name, value in json.loads(
        resources.files("hlf.descriptors.mpeg7").joinpath("tables.json").read_bytes()
    ).items()
}
WHITE = np.array([3.928, 9]) / 19.531


def describe(image, mask):
    """The 286 values of the ``(H, W)`` mask's pixels in an ``(H, W, 3)`` image."""
    (box,) = ndimage.find_objects(mask.astype(int))
    rgb, mask = image[box].astype(np.int64), mask[box]
    parts = layout, dominant, structure, scalable, texture, edges
    return np.concatenate([np.ravel(part(rgb, mask)) for part in parts])


def layout(rgb, mask):
    for axis in (0, 1):
        if mask.shape[axis] < 8:
            rgb, mask = rgb.repeat(8, axis), mask.repeat(8, axis)
    y, x = mask.nonzero()
    cell = 8 * y // mask.shape[0] * 8 + 8 * x // mask.shape[1]
    red, green, blue = rgb[mask].T
    luma = 299 * red + 587 * green + 114 * blue
    channels = [(219 * luma + 4_224_000) // 256_000] + [
        (gain * (1000 * colour - luma) + 32_896_000_000) // 256_000_000
        for gain, colour in ((126_336, blue), (159_712, red))
    ]
    values = []
    for number, channel in enumerate(channels):
        means = {c: channel[cell == c].sum() // (cell == c).sum() for c in set(cell)}
        grid = np.array([means.get(c, sum(means.values()) // len(means)) for c in range(64)])
        mean = (grid.sum() + 4) // 64
        if number == 0:
            values.append(np.interp(mean, (0, 64, 96, 160, 192, 256), (0, 8, 16, 48, 56, 64)) // 1)
        else:
            knots = (64, 96, 112, 144, 160, 192), (0, 8, 16, 48, 56, 64)
            values.append(min(63, np.interp(mean, *knots) // 1))
        waves = np.floor(fft.dctn(grid.reshape(8, 8), norm="ortho") + 0.499999)
        for place in [(0, 1), (1, 0), (2, 0), (1, 1), (0, 2)][: 2 if number else 5]:
            wave = np.clip(waves[place] if number else int(waves[place] / 2), -256, 239)
            size = abs(wave)
            size = size if size < 64 else 32 + size // 2 if size < 128 else 64 + size // 4
            values.append((132 + np.sign(wave) * size) // 8)
    return values


def dominant(rgb, mask):
    points = _luv(rgb[mask])

    def assign(centres):
        return np.square(points[:, None] - np.array(centres)).sum(2).argmin(1)

    def update(owner, size):
        members = [points[owner == k] for k in range(size)]
        return [m.mean(0) if len(m) else np.zeros(3) for m in members], [len(m) for m in members]

    owner, size, last_error = np.zeros(len(points), int), 1, 0
    while True:
        centres, counts = update(owner, size)
        owner = assign(centres)
        spread = [np.square(points[owner == k] - centres[k]).sum(0) for k in range(size)]
        error = np.sum(spread)
        gain, last_error = (last_error - error) / last_error if last_error else 0, error
        if gain < 0.02 and size < 8:
            worst = np.sum(spread, 1).argmax()
            shift = 0.1 * np.sqrt(spread[worst] / max(counts[worst], 1))
            centres.append(centres[worst] + shift)
            centres[worst] = centres[worst] - shift
            owner, size = assign(centres), size + 1
        elif gain <= 0.01:
            break
    while len(centres) > 1:
        pairs = ((j, i) for j in range(len(centres)) for i in range(j))
        distance, j, i = min((np.square(centres[i] - centres[j]).sum(), j, i) for j, i in pairs)
        if distance > 255:
            break
        weighted = counts[i] * centres[i] + counts[j] * centres.pop(j)
        counts[i] += counts.pop(j)
        centres[i] = weighted / max(counts[i], 1)
    centres, counts = update(assign(centres), len(centres))
    return [*_rgb(*centres[np.argmax(counts)]) // 8, int(31.99999 * max(counts) / len(points))]


def _luv(rgb):
    linear = np.where(rgb <= 20, 8.715e-4 * rgb, ((rgb + 25.245) / 280.245) ** 2.22)
    x, y, z = TABLES["dc.rgb_to_xyz"] @ linear.T
    lightness = np.where(y > 0.008856, 116 * np.cbrt(y) - 16, 903.3 * y)
    chromaticity = np.stack([4 * x, 9 * y]) / np.maximum(x + 15 * y + 3 * z, 1e-30)
    return np.vstack([lightness, 13 * lightness * (chromaticity - WHITE[:, None])]).T


def _rgb(lightness, u, v):
    if lightness <= 0:
        return np.zeros(3)
    y = lightness / 903.3 if lightness < 8 else ((lightness + 16) / 116) ** 3
    u, v = np.array([u, v]) / (13 * lightness) + WHITE
    linear = TABLES["dc.xyz_to_rgb"] @ [9 * u * y / (4 * v), y, (12 - 3 * u - 20 * v) * y / (4 * v)]
    curved = [4.5 * t if t <= 0.018 else 1.099 * t**0.45 - 0.099 for t in linear]
    return np.floor(255 * np.clip(curved, 0, 1) + 0.5)


def _hue(rgb):
    red, green, blue = np.moveaxis(rgb, -1, 0)
    most, spread = rgb.max(-1), np.ptp(rgb, axis=-1)
    numerator = np.select(
        [(red == most) & (green >= blue), red == most, green == most],
        [green - blue, 6 * spread + green - blue, 2 * spread + blue - red],
        4 * spread + red - green,
    )
    return numerator, most, spread


def structure(rgb, mask):
    numerator, most, spread = _hue(rgb)
    hue = (120 * numerator + spread) // np.maximum(2 * spread, 1) % 360
    lightness = (2 * most - spread + 1) // 2
    shells = (0, 1, 32, 224), (6, 4, 8, 192), (20, 16, 4, 128), (60, 16, 4, 64), (110, 16, 4, 0)
    bins = np.full(mask.shape, -1)
    for edge, hues, tones, first in shells:
        tone = np.minimum(tones - 1, (2 * lightness - edge) * tones // (2 * (255 - edge)))
        bins = np.where(mask & (spread >= edge), first + hue * hues // 360 * tones + tone, bins)
    bins = np.pad(bins, [(0, max(0, 8 - side)) for side in bins.shape], constant_values=-1)
    step = 2 ** max(0, int(np.floor(np.log2(bins.size) / 2 - 7.5)))
    while min(bins.shape) < 8 * step:
        step //= 2
    samples = bins[::step, ::step][: bins.shape[0] // step, : bins.shape[1] // step]
    windows = sliding_window_view(samples, (8, 8))
    counts = np.zeros(64)
    for fine in np.unique(samples[samples >= 0]):
        counts[TABLES["cs.map_256_to_64"][fine]] += (windows == fine).any((2, 3)).sum()
    share = np.minimum(counts / windows[..., 0, 0].size, 1)
    knots = (0, 1e-12, 0.037, 0.08, 0.195, 0.32, 1), (0, 1, 26, 46, 81, 116, 256)
    return np.minimum(np.floor(np.interp(share, *knots)), 255)


def scalable(rgb, mask):
    numerator, most, spread = _hue(rgb[mask])
    hue = np.where(numerator == 0, 255 * (spread > 0), 255 * numerator // np.maximum(6 * spread, 1))
    bins = most // 64 * 64 + 255 * spread // np.maximum(most, 1) // 64 * 16 + hue // 16
    shares = np.floor(2047 * np.bincount(bins, minlength=256) / len(bins) + 0.49999)
    z, done = np.minimum(15, np.floor(15 * (shares / 818.8) ** 0.4 + 0.5)), 0
    for stride in (1, 16, 64, 2, 32, 128, 4, 8):
        done |= stride
        for i in (i for i in range(256) if not i & done):
            z[i], z[i + stride] = z[i] + z[i + stride], z[i + stride] - z[i]
    limit = 2 ** (TABLES["sc.bits"] - 1) - 1
    return np.clip(z[TABLES["sc.position"]] - TABLES["sc.offset"], -limit, limit)


def square(mask):
    """The top, left and side of the largest square with a centre pixel."""
    depth = ndimage.distance_transform_cdt(np.pad(mask, 1), "chessboard")[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    reach = depth.max() - 1
    return y - reach, x - reach, 2 * reach + 1


def texture(rgb, mask):
    top, left, side = square(mask)
    if side == 1:
        return np.zeros(62)
    lines = np.arange(128) % side
    patch = ((rgb @ [9798, 19235, 3735] + 16384) // 32768)[np.ix_(top + lines, left + lines)]
    spectrum = fft.fft2(np.roll(np.pad(patch, (0, 256)), (-64, -64), (0, 1)))
    angle, radius = np.mgrid[:180, :64]
    places = [3 * radius * wave(np.radians(angle)) for wave in (np.cos, np.sin)]
    samples = ndimage.map_coordinates(spectrum, places, order=1, mode="grid-wrap")
    responses = _filters() * (np.abs(samples) ** 2 * radius**2 / 16)

    def quantise(value, low, high):
        return np.ravel(np.clip(np.floor(255 * (value - low) / (high - low)), 0, 255))

    values = [patch.mean() // 1, *quantise(patch.std(), 1.309462, 109.476530)]
    for name, value in (("energy", responses.mean((2, 3))), ("deviation", responses.std((2, 3)))):
        values += [*quantise(np.log1p(value), TABLES[f"ht.{name}_min"], TABLES[f"ht.{name}_max"])]
    return values


@functools.cache
def _filters():
    scale, direction, angle, radius = np.ogrid[:5, :6, :180, :64]
    radial = (radius - (3 * 2**scale - 1.5)) / (2 * 2**scale)
    angular = ((angle + 0.5 - 30 * direction + 90) % 180 - 90) / 30
    return 2 ** (-8 * (radial**2 + angular**2))


def edges(rgb, mask):
    grey = rgb.sum(2) // 3 * mask
    if (short := min(grey.shape)) < 70:
        for axis in (0, 1):  # in whole seventieths, so that halves are exact
            side = grey.shape[axis]
            before, weight = np.divmod(np.arange(int(side * (70 / short) + 0.5)) * short, 70)
            weight = np.expand_dims(weight, 1 - axis)
            after = grey.take(before + 1, axis, mode="clip")
            grey = grey.take(before, axis) * (70 - weight) + after * weight
        grey = (grey + 2450) // 4900
    height, width = grey.shape
    half = max(1, int(np.sqrt(grey.size // 1100) / 2))
    down, across = height // (2 * half), width // (2 * half)
    blocks = grey[: 2 * half * down, : 2 * half * across].reshape(down, 2, half, across, 2, half)
    (p, q), (r, s) = blocks.sum((2, 5)).transpose(1, 3, 0, 2)
    diagonals = 2**0.5 * (p - s), 2**0.5 * (q - r)
    strengths = np.abs([p + r - q - s, p + q - r - s, *diagonals, 2 * (p - q - r + s)])
    kind = np.where(strengths.max(0) >= 11 * half**2, strengths.argmax(0), -1)
    y, x = 2 * half * np.indices(kind.shape)
    sub_image = 4 * (4 * y // height) + 4 * x // width
    return [
        np.abs(levels - (kinds == number).sum() / max(len(kinds), 1)).argmin()
        for kinds in (kind[sub_image == sub] for sub in range(16))
        for number, levels in enumerate(TABLES["eh.levels"])
    ]
