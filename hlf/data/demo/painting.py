"""Generated landscapes and rooms in which the place of each concept is known.

Every concept has a look-alike that does not count: lakes and blue walls for the sky, beaches for
the desert, rivers for roads, autumn trees and sunsets for fire, living rooms for offices.
"""

from dataclasses import dataclass

import numpy as np

from hlf.data.demo.canvas import Canvas, Colour, Field, Polygon, box, mix, oval, rgb

CONCEPTS = (
    "Vegetation", "Road", "Explosion_Fire", "Sky", "Snow", "Office", "Desert", "Outdoor", "Mountain"
)  # fmt: skip
_VISIBLE_SHARE = 0.004

_WEATHER = (  # zenith, horizon, clouds, light
    ("#2f74d0 #3f8fdc #5b9bd8", "#cfe6f5", "#ffffff", "#ffffff"),
    ("#2f74d0 #3f8fdc #2a62b8", "#b5dbf2", "#ffffff", "#fffaf0"),
    ("#6fa8d6 #7fb2d0", "#fbe9cf", "#fff6e8", "#fff0d8"),
    ("#8e9aa8 #a9b4c0", "#e2e6ea", "#77828f", "#d8dee6"),
    ("#474f96 #7a5c9e #b5586a", "#ffb060 #ff9658", "#ffc2a0", "#f0bc9c"),
    ("#16224a #23356b", "#6a76ac #b0809c", "#49527f", "#7884b4"),
)
_GROUNDS = {  # colours, concept, graininess
    "meadow": ("#5c9a3c #79a843 #3f8545 #a3ab4a", "Vegetation", 0.06),
    "dunes": ("#e3b26e #d9955a #e8c690", "Desert", 0.015),
    "snow": ("#f2f6fc #e4edf8", "Snow", 0.01),
    "beach": ("#e6cc9c #dcbc88 #f0ebe0", "", 0.02),
    "rock": ("#8d8377 #a08468 #777b80", "", 0.06),
}
_WATER = "#2f78b5 #3b93b8 #5b9bd8 #4f7f9c"
_AUTUMN = "#d9772b #c9502a #e0a030"
_LEAVES = "#2c6234 #3b7a38 #24553a #4f8a35"


@dataclass(frozen=True)
class Scene:
    """A picture, ``(H, W, 3)`` uint8, and an ``(H, W)`` bool mask for each visible concept."""

    image: np.ndarray
    masks: dict[str, np.ndarray]


def paint_scene(seed: int, size: tuple[int, int] = (192, 128)) -> Scene:
    """Paint the scene that a seed stands for, at ``size``, which is width and height."""
    canvas = Canvas(seed, size)
    setting = _room(canvas) if canvas.chance(0.27) else _landscape(canvas)
    masks = {name: mask for name, mask in canvas.masks.items() if mask.mean() >= _VISIBLE_SHARE}
    if setting:
        masks[setting] = np.ones(size[::-1], dtype=bool)
    vignette = 1 - 0.3 * ((canvas.x - 0.5) ** 2 + (canvas.y - 0.5) ** 2)
    pixels = canvas.pixels * (vignette * canvas.between(0.94, 1.08)) + canvas.noise(96, 64) * 1.5
    return Scene(np.stack(list(pixels.clip(0, 255).astype(np.uint8)), axis=2), masks)


def _landscape(canvas: Canvas) -> str:
    zenith, haze, clouds, light = (canvas.colour(codes) for codes in canvas.pick(_WEATHER))
    canvas.light = light / 255
    looks_down = canvas.chance(0.27)
    horizon = canvas.between(-0.3, -0.06) if looks_down else canvas.between(0.25, 0.62)
    ground = canvas.pick(["meadow"] * 4 + ["dunes", "snow"] * 3 + ["beach", "beach", "rock"])

    canvas.paint(1, _sky(canvas, horizon, zenith, haze, clouds), "Sky", glows=True)
    if canvas.chance(0.55):
        _mountains(canvas, horizon, haze, snowy=ground == "snow" or canvas.chance(0.15))
    elif canvas.chance(0.3):
        _town(canvas, horizon, haze)
    shore = horizon
    if ground == "beach" or (ground != "dunes" and canvas.chance(0.35)):
        shore = min(max(horizon, 0.1) + canvas.between(0.14, 0.3), 0.74)
        water = mix(haze, canvas.colour(_WATER) * canvas.light, 0.4 + 2.5 * (canvas.y - horizon))
        ripples = 1 + canvas.between(0.005, 0.04) * canvas.noise(10, 64)
        canvas.paint(canvas.below(horizon), water * ripples, glows=True)
    _ground(canvas, shore, ground, haze)
    if looks_down or canvas.chance(0.4):
        _stones(canvas, max(shore, 0.1))
    way = _way(canvas, shore + 0.03) if canvas.chance(0.42) else np.zeros_like(canvas.pixels[0])
    if canvas.chance({"meadow": 0.75, "snow": 0.45}.get(ground, 0.15)):
        _trees(canvas, max(shore, 0.1), way, firs=ground == "snow" or canvas.chance(0.4))
    if canvas.chance(0.2):
        foot = canvas.between(max(shore, 0.35) + 0.08, 0.95)
        _fire(canvas, canvas.between(0.15, 0.85), foot, canvas.between(0.14, 0.5))
    return "Outdoor"


def _sky(canvas: Canvas, horizon: float, zenith: Colour, haze: Colour, clouds: Colour) -> Colour:
    sky = mix(haze, zenith, (horizon - canvas.y) / max(horizon, 0.4) * 1.15)
    if canvas.chance(0.4):
        x, y = canvas.between(0.1, 0.9), horizon - canvas.between(0.05, 0.3)
        distance = np.hypot(1.5 * (canvas.x - x), canvas.y - y)
        glow = 0.6 * np.exp(-7 * distance) + np.clip((0.045 - distance) * 90, 0, 1)
        sky = mix(sky, rgb("#fff6d8"), glow)
    return mix(sky, clouds, 0.85 * np.tanh(canvas.noise(4, 7, 4) - canvas.between(0, 1.6)))


def _mountains(canvas: Canvas, horizon: float, haze: Colour, *, snowy: bool) -> None:
    rock, height = canvas.colour("#5d6880 #6f6a70 #86644f #4c6272"), canvas.between(0.12, 0.36)
    mist = canvas.between(0.2, 0.6)
    for nearness, tall in enumerate([height, 0.5 * height]):
        crest = horizon - tall * (0.75 + 0.5 * canvas.ridge(5 + nearness, 4))
        crags = canvas.noise(12, 5, 3)
        shade = 1 + 0.1 * np.tanh(3 * crags)
        distance = mist / (1 + 2 * nearness) + 0.25 * (canvas.y - crest) / tall
        cover = canvas.below(crest)
        colour = mix(rock * shade * canvas.light, haze, distance)
        canvas.paint(cover, colour, "Mountain", glows=True)
        if snowy and not nearness:
            cap = cover * (1 - canvas.below(horizon - tall * (0.62 + 0.1 * crags)))
            canvas.paint(cap, rgb("#e6edf8") * shade, "Snow")
            canvas.masks["Mountain"] |= cover > 0.5


def _town(canvas: Canvas, horizon: float, haze: Colour) -> None:
    for mist in (0.55, 0.2):
        towers, windows = [], []
        for left in canvas.random.uniform(-0.05, 1, 8):
            top = horizon - canvas.between(0.06, 0.3)
            towers.append(box(left, top, left + 0.07, horizon + 0.1))
            floors = np.arange(top + 0.02, horizon, 0.035)
            windows += [box(left + 0.012, y, left + 0.058, y + 0.008) for y in floors]
        wall = mix(canvas.colour("#5c6675 #7d746c") * canvas.light, haze, mist)
        canvas.paint(canvas.shapes(towers), wall, glows=True)
        canvas.paint(0.4 * canvas.shapes(windows), rgb("#ffeec0"), glows=True)


def _ground(canvas: Canvas, start: float, kind: str, haze: Colour) -> None:
    codes, concept, grain = _GROUNDS[kind]
    base, texture = canvas.colour(codes), 1 + grain * canvas.noise(24, 32, 3)
    shadow = base * (rgb("#b4c6e6") if kind == "snow" else rgb("#c4b8b8")) / 255
    for depth in (0, 0.2, 0.45, 0.72):
        top = start + (1 - start) * depth
        crest = top + (0.015 + 0.08 * depth) * canvas.wave() - 0.015
        slope = mix(base, shadow, 2.5 * (canvas.y - crest) + 0.3 * canvas.wave())
        colour = mix(slope * texture * canvas.light, haze, 0.25 - 0.5 * depth)
        canvas.paint(canvas.below(crest), colour, concept, glows=True)


def _stones(canvas: Canvas, start: float) -> None:
    stones, shadows = [], []
    for x, near, growth in canvas.random.uniform(0.1, 1, (canvas.pick([3, 6]), 3)):
        y, r = start + (1 - start) * near, 0.012 + 0.06 * near * growth
        stones.append([(x - r, y), (x - 0.6 * r, y - r), (x + 0.4 * r, y - 1.2 * r), (x + r, y)])
        shadows.append(oval(x + 0.3 * r, y, 1.3 * r, 0.25 * r))
    canvas.paint(0.25 * canvas.shapes(shadows), rgb("#202030"))
    canvas.fill(stones, canvas.colour("#8a8078 #7a6a5c") * (1 + 0.1 * canvas.noise(40, 20)))


def _way(canvas: Canvas, start: float) -> Field:
    """Paint a road or a river that winds into the distance, and return what it covers."""
    near = np.clip((canvas.y - start) / (1 - start), 0, 1)
    far_x, near_x = canvas.between(0.3, 0.7), canvas.between(0.2, 0.8)
    bend = canvas.between(-0.12, 0.12) * np.sin(6 * np.sqrt(near))
    aside = np.abs(canvas.x - (far_x + (near_x - far_x) * near + bend))
    half_width = 0.006 + canvas.between(0.08, 0.36) * near

    def within(reach: Field) -> Field:
        return np.clip((reach - aside) * canvas.size[0] + 0.5, 0, 1) * canvas.below(start)

    cover, texture = within(half_width), 1 + 0.03 * canvas.noise(30, 64)
    if canvas.chance(0.25):
        canvas.paint(cover, canvas.colour(_WATER + " #66788a") * texture * (1.2 - 0.3 * near))
        return cover
    surface = canvas.colour("#55575e #6c6d72 #45474f #8a8278") * texture * (1.25 - 0.3 * near)
    if canvas.chance(0.7):
        lines = within(0.03 * half_width) * (np.sin(9 / (near + 0.2)) > -0.2)
        lines += within(0.93 * half_width) - within(0.89 * half_width)
        surface = mix(surface, rgb("#f2ecd0"), 0.85 * lines)
    canvas.paint(cover, surface, "Road")
    return cover


def _trees(canvas: Canvas, start: float, way: Field, *, firs: bool) -> None:
    leaves = canvas.colour(_AUTUMN if not firs and canvas.chance(0.3) else _LEAVES)
    texture = 1 + 0.13 * canvas.noise(32, 24, 2)
    for depth, number in ((0.15, canvas.pick([3, 8, 16])), (0.6, canvas.pick([0, 2, 4]))):
        trunks: list[Polygon] = []
        crowns: list[Polygon] = []
        for x, step, growth in canvas.random.uniform(0, 1, (number, 3)):
            foot = start + (1 - start) * (depth + 0.2 * step - 0.05)
            tall = (0.08 + 0.35 * depth) * (0.7 + 0.6 * growth)
            if way[int(foot * canvas.size[1]), int(x * canvas.size[0])] == 0:
                trunks.append(box(x - tall / 45, foot - tall / 2, x + tall / 45, foot))
                crowns += _crown(x, foot, tall, fir=firs)
        canvas.fill(trunks, rgb("#4d3826"))
        canvas.fill(crowns, leaves * texture * (1.15 - 0.4 * depth), "Vegetation")


def _crown(x: float, foot: float, tall: float, *, fir: bool) -> list[Polygon]:
    if fir:
        heights_and_widths = ((0.12, 0.2), (0.38, 0.16), (0.62, 0.11))
        tiers = [(foot - tall * up, tall * w) for up, w in heights_and_widths]
        return [[(x - w, y), (x + w, y), (x, y - 0.5 * tall)] for y, w in tiers]
    tufts = ((-0.13, 0.5), (0.13, 0.52), (0, 0.75))
    return [oval(x + tall * side, foot - tall * up, tall / 6, tall / 4.2) for side, up in tufts]


def _fire(canvas: Canvas, x: float, foot: float, tall: float) -> None:
    up, aside = (foot - canvas.y) / tall, (canvas.x - x) / tall
    billows = canvas.noise(9, 6, 3)
    plume = 1 - np.abs(aside - canvas.between(-0.3, 0.3) * up) / (0.3 + 0.18 * np.abs(up))
    smoke = np.clip(1.5 * plume + 0.35 * billows, 0, 1) * np.clip(2 * up, 0, 1)
    canvas.paint(smoke * np.clip(0.95 - 0.2 * up, 0, 1), rgb("#4a4544") * (1 + 0.15 * billows))
    _flames(canvas, x, foot, tall)


def _flames(canvas: Canvas, x: float, foot: float, tall: float) -> None:
    up, aside, tongues = (foot - canvas.y) / tall, (canvas.x - x) / tall, canvas.noise(22, 6, 3)
    reach = np.hypot(aside / 0.42, np.where(up > 0.1, up - 0.1, 6 * (0.1 - up)))
    canvas.paint(0.45 * np.exp(-0.6 * reach**2), rgb("#ff8a30"), glows=True)
    heat = 1 - reach + 0.22 * tongues * np.clip(reach, 0, 1)
    flame = mix(mix(rgb("#d8380f"), rgb("#ffa21f"), 2.5 * heat), rgb("#fff3b0"), 2.2 * heat - 0.9)
    canvas.paint(9 * heat, flame, "Explosion_Fire", glows=True)


def _room(canvas: Canvas) -> str:
    canvas.light = canvas.colour("#ffffff #fff0dc #eef4ff") / 255
    floor = canvas.between(0.68, 0.8)
    wall = canvas.colour("#e4dfd3 #cfd6dc #8fb8de #6fa3d8 #e2c79a #b5c7ae")
    canvas.paint(1, wall * (0.88 + 0.2 * canvas.y + 0.04 * canvas.wave()))
    boards = canvas.colour("#a87c52 #6c7078 #c9a878 #5f7f5c") * (1 + 0.04 * canvas.noise(6, 48))
    canvas.fill([box(0, floor - 0.025, 1, floor)], rgb("#f0ede6"))
    canvas.paint(canvas.below(floor), boards)
    _window(canvas)
    is_office = canvas.chance(0.6)
    places = canvas.random.permutation([0.27, 0.73]) + canvas.random.uniform(-0.04, 0.04, 2)
    (_desk if is_office else _sofa)(canvas, places[0], floor)
    others = [_desk, _desk, _shelves] if is_office else [_shelves, _hearth]
    canvas.pick(others)(canvas, places[1], floor)
    if canvas.chance(0.3):
        x = canvas.pick([0.06, 0.5, 0.94])
        pot = [(x - 0.04, 0.84), (x + 0.04, 0.84), (x + 0.028, 0.96), (x - 0.028, 0.96)]
        canvas.fill([pot], rgb("#b5643c"))
        leaves = canvas.colour(_LEAVES) * (1 + 0.15 * canvas.noise(48, 32))
        canvas.fill(_crown(x, 0.92, 0.27, fir=False), leaves, "Vegetation")
    return "Office" if is_office else ""


def _window(canvas: Canvas) -> None:
    """A window on the sky, or a picture in the same frame."""
    x, half = canvas.between(0.2, 0.8), canvas.between(0.07, 0.17)
    bottom = canvas.between(0.3, 0.45)
    canvas.fill([box(x - half - 0.012, 0.08, x + half + 0.012, bottom + 0.02)], rgb("#f5f3ee"))
    if canvas.chance(0.4):
        zenith, haze, clouds, _ = (canvas.colour(codes) for codes in canvas.pick(_WEATHER))
        panes = [box(x - half, 0.1, x - 0.005, bottom), box(x + 0.005, 0.1, x + half, bottom)]
        view = _sky(canvas, bottom, zenith, haze, clouds)
        canvas.paint(canvas.shapes(panes), view, "Sky", glows=True)
    else:
        inks = (canvas.colour("#3f8fdc #e9e4d8 #e08a3c #2f4f7f #b5dbf2") for _ in range(2))
        art = mix(next(inks), next(inks), 0.5 + canvas.noise(8, 6))
        canvas.fill([box(x - half, 0.1, x + half, bottom)], art)


def _desk(canvas: Canvas, x: float, floor: float) -> None:
    top, seat = floor - 0.1, x + canvas.between(-0.1, 0.1)
    legs = [box(x + side - 0.006, top, x + side + 0.006, floor + 0.1) for side in (-0.17, 0.17)]
    monitor = box(x - 0.085, top - 0.2, x + 0.085, top - 0.04)
    canvas.fill([*legs, monitor, box(x - 0.01, top - 0.1, x + 0.01, top)], rgb("#2a2d33"))
    board = box(x - 0.19, top, x + 0.19, top + 0.03)
    drawers = box(x + 0.08, top, x + 0.18, floor + 0.06)
    canvas.fill([board, drawers], canvas.colour("#c49a68 #ecebe6 #7a563a"))
    screen = canvas.shapes([box(x - 0.076, top - 0.187, x + 0.076, top - 0.055)])
    shown = canvas.colour("#4f9be0 #e8eef5 #1d3550") * (1 + 0.08 * canvas.noise(12, 64))
    canvas.paint(screen, shown, glows=True)
    chair = [oval(seat, top + 0.03, 0.05, 0.09), oval(seat, top + 0.14, 0.065, 0.025)]
    chair += [box(seat - 0.006, top, seat + 0.006, top + 0.26), oval(seat, top + 0.26, 0.06, 0.01)]
    canvas.fill(chair, canvas.colour("#30343c #31486e #7a2f2f"))


def _shelves(canvas: Canvas, x: float, floor: float) -> None:
    wood = canvas.colour("#6b4a30 #4a4e57")
    canvas.fill([box(x - 0.13, floor - 0.4, x + 0.13, floor + 0.04)], wood)
    for _ in range(3):
        spines = np.column_stack([canvas.random.integers(0, count, 14) for count in (11, 3)])
        corners = [(x - 0.115 + 0.021 * slot, floor - 0.37 + 0.135 * row) for slot, row in spines]
        books = [box(left, top, left + 0.016, top + 0.105) for left, top in corners]
        canvas.fill(books, canvas.colour("#b8473a #3c6ea8 #e6d8b0 #d9a23c #4d8560"))


def _sofa(canvas: Canvas, x: float, floor: float) -> None:
    dye = canvas.colour("#4f7f4a #b5533c #3f5f8f #c9a05c #55575e")
    cloth = dye * (1 + 0.03 * canvas.noise(48, 32))
    canvas.fill([box(x - 0.17, floor - 0.17, x + 0.17, floor + 0.09)], cloth * 0.85)
    cushions = [box(at, floor - 0.02, at + 0.155, floor + 0.04) for at in (x - 0.16, x + 0.005)]
    canvas.fill(cushions, cloth * 1.15)
    canvas.fill([oval(x + side, floor + 0.01, 0.03, 0.1) for side in (-0.175, 0.175)], cloth)


def _hearth(canvas: Canvas, x: float, floor: float) -> None:
    stone = canvas.colour("#9c5a44 #a8a298") * (1 + 0.07 * canvas.noise(24, 40))
    mantel = box(x - 0.16, floor - 0.3, x + 0.16, floor - 0.27)
    canvas.fill([box(x - 0.14, floor - 0.28, x + 0.14, floor + 0.03), mantel], stone)
    canvas.fill([box(x - 0.095, floor - 0.2, x + 0.095, floor + 0.02)], rgb("#221c1a"))
    if canvas.chance(0.6):
        _flames(canvas, x, floor, 0.15)
