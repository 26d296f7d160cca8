"""Values may change only with their version, since caches and saved models trust it.

``versions.json`` holds each output's shape, type and a few random projections, under the names and
versions of all that makes it. ``python -m tests.descriptors.test_versions`` adds what is missing.
"""

import functools
import io
import json
import tempfile
import zlib
from dataclasses import MISSING, fields
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file

from hlf.component import registered, registry
from hlf.data.demo import table as demo
from hlf.descriptors.backbones import networks
from hlf.descriptors.base import Descriptor, Frames
from hlf.extraction import loading
from hlf.extraction.cache.shards import rows_to_bytes
from hlf.extraction.pictures import encoded
from hlf.media.shots import keyframes
from hlf.media.video.decoding import Video
from tests.descriptors import tiny_models
from tests.media.videos import dissolve, hold, write_video

STORED = Path(__file__).with_name("versions.json")
HOW = "python -m tests.descriptors.test_versions"
PROJECTIONS = 8
# The root mean square change that is allowed, as a share of the values' standard deviation.
EXACT, FLOAT32, FLOAT16, CODEC = 1e-7, 1e-5, 1e-3, 1e-2
TOLERANCES = {
    **dict.fromkeys(["rsst", "region_map", "words"], EXACT),
    **dict.fromkeys(["preview", "loading", "keyframes", "demo"], CODEC),
    # A value on the edge of a quantiser's step may fall either way.
    **dict.fromkeys(["mpeg7", "miniature", "colour_moments"], 1e-3),
    **dict.fromkeys(["backbone", "timm"], 1e-4),
}
TEXTS = ["Snow, snow and SKY!", "Straße ﬁre 42", "雪の山 हिमालय", ""]
DESCRIPTORS = [name for name, kind in registry().items() if issubclass(kind, Descriptor)]


def picture(seed, height=120, width=160):
    """``(H, W, 3)`` uint8 patches of colour, each with its own stripes and grain."""
    random = np.random.RandomState(seed)  # unlike default_rng's, its stream is frozen
    y, x = np.indices((height, width))
    centres = random.randint(0, (height, width), (9, 2))
    patch = np.argmin([(y - row) ** 2 + (x - column) ** 2 for row, column in centres], axis=0)
    down, across, contrast, grain = random.randint(0, 9, (4, 9))[:, patch]
    stripes = ((down - 4) * y + across * x) // 16 % 2 * contrast * 5 + (x + y) * 30 // width
    noise = random.randint(-2, 3, (height, width, 3)) * grain[..., None]
    colours = random.randint(-20, 230, (9, 3))[patch]
    return (colours + stripes[..., None] + noise).clip(0, 255).astype(np.uint8)


def pixels(file):
    return np.asarray(Image.open(file))


def reseeded(weights):
    """Draw each tensor by its name, so that no library's way of initialising matters."""
    file = Path(weights, "model.safetensors")
    tensors = {
        name: np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.2, old.shape).astype("f")
        for name, old in load_file(file).items()
    }
    save_file(tensors, file, metadata={"format": "pt"})
    return weights


@functools.cache
def tiny(save, folder):
    return reseeded(save(folder / save.__name__))


def example(name, folder):
    """The descriptor with its default settings, but tiny weights."""
    if name == "timm":
        return registry()["backbone"](tiny(tiny_models.tiny_timm_vit, folder), side=48)
    kind = registry()[name]
    if name == "image_text":
        return kind(tiny(tiny_models.tiny_siglip, folder))
    if name == "backbone":
        return kind(tiny(tiny_models.tiny_dinov2, folder), side=56)
    settings = {f.name: f for f in fields(kind)}
    if "backbone" in settings:
        return kind(backbone=example("backbone", folder))
    if "segmentation" in settings and settings["segmentation"].default is MISSING:
        return kind(segmentation=example("rsst", folder))
    return kind()


def described(descriptor):
    def batch(width, height):
        images = np.stack([picture(seed, height, width) for seed in range(3)])
        return torch.from_numpy(images).permute(0, 3, 1, 2)

    sizes = filter(None, (part.own_size() for part in descriptor.chain()))
    previews = [encoded(Image.fromarray(picture(seed)), "JPEG") for seed in range(3)]
    frames = Frames(batch(200, 150), {s: batch(*s) for s in sizes}, previews)
    with mock.patch.object(networks, "product_dtype", lambda _: torch.float32):
        values = frames[descriptor].numpy()
    name = registered(type(descriptor)).name
    if name in ("preview", "region_map"):  # files, whose bytes vary with the encoder
        return {"pictures": np.stack([pixels(io.BytesIO(row)) for row in rows_to_bytes(values)])}
    if descriptor.parts:  # apart, so that a change in small units is not lost among large ones
        ends = np.cumsum([*descriptor.parts.values()])[:-1]
        return dict(zip(descriptor.parts, np.split(values, ends, axis=-1), strict=True))
    return {"values": values}


def loaded(folder):
    turned = Image.Exif()
    turned[0x0112] = 6
    alpha = np.dstack([picture(1), picture(2)[..., 0]])
    files = {
        "large_turned.jpg": (picture(0, 300, 400).repeat(4, 0).repeat(4, 1), {"exif": turned}),
        "transparent.png": (alpha, {}),
        "deep_grey.png": (picture(3)[..., 1].astype(np.uint16) * 257, {}),
    }
    outputs = {}
    for name, (array, options) in files.items():
        Image.fromarray(array).save(folder / name, **options)
        keyframe = loading.load(str(folder / name), [(96, 72)], preview=True)
        outputs[name] = keyframe.pixels[96, 72]
        outputs[f"{name} preview"] = pixels(io.BytesIO(keyframe.preview))
    return outputs


def saved_keyframes(folder):
    """A cut, a flash in the middle of a shot, a dissolve and a long shot, between black bars."""
    first, second, third = (np.pad(picture(s, 96), ((12, 12), (0, 0), (0, 0))) for s in range(3))
    flashed = hold(second, 3, 10)
    flashed[12] = np.maximum(second, 235)
    frames = hold(first, 2, 10) + dissolve(flashed, hold(third, 12, 10), 6)
    path = write_video(folder / "video.mkv", frames, rate=10, codec="ffv1", options={})
    found = keyframes.save_keyframes(Video(path), folder)
    return {
        "times": np.array([(k.shot, k.start_s, k.end_s, k.time_s) for k in found]),
        "pictures": np.concatenate([pixels(folder / k.name).ravel() for k in found]),
    }


def demo_data(folder):
    header, *rows = demo.write_demo(folder / "demo", count=6).read_text().splitlines()
    return {
        "table": np.array([zlib.crc32("".join([header, *rows]).encode())]),
        "pictures": np.concatenate(
            [pixels(folder / "demo" / r.split(",")[0]).ravel() for r in rows]
        ),
    }


STEPS = {
    "loading": (loading, loaded),
    "keyframes": (keyframes, saved_keyframes),
    "demo": (demo, demo_data),
}
NAMES = [*DESCRIPTORS, "words", "timm", *STEPS]


def computed(name, folder):
    """The key, of names and versions, and the outputs that belong under it."""
    if name in STEPS:
        module, step = STEPS[name]
        return f"{name} {module.VERSION}", step(folder)
    part = example(name, folder)
    versions = dict(filter(None, (registered(type(inner)) for inner in part.walk())))
    key = ", ".join(f"{inner} {version}" for inner, version in versions.items())
    key += " on timm" * (name == "timm")
    return key, {"values": part(TEXTS).numpy()} if name == "words" else described(part)


def summary(values):
    """A projection moves by about the root mean square of the change, wherever that is."""
    flat = values.astype(np.float64).ravel()
    random = np.random.RandomState(0)
    signs = (random.randint(2, size=len(flat), dtype=np.int8) * 2 - 1 for _ in range(PROJECTIONS))
    projections = [float(f"{flat @ sign / len(flat) ** 0.5:.10g}") for sign in signs]
    return {"type": f"{values.dtype}{list(values.shape)}", "projections": projections}


def change(values, stored):
    now = summary(values)
    if now["type"] != stored["type"]:
        return np.inf
    moved = np.subtract(now["projections"], stored["projections"])
    return np.sqrt(np.mean(moved**2)) / (values.astype(np.float64).std() or 1)


def tolerance(name, output, values):
    if output in ("times", "table"):
        return EXACT
    return TOLERANCES.get(name, FLOAT16 if values.dtype == np.float16 else FLOAT32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("versions")


@pytest.mark.parametrize("name", NAMES)
def test_values_change_only_with_their_version(name, folder):
    key, outputs = computed(name, folder)
    stored = json.loads(STORED.read_text())

    assert key in stored, f'No output is stored for "{key}". To store it, run: {HOW}'
    assert outputs.keys() == stored[key].keys()
    for output, values in outputs.items():
        assert change(values, stored[key][output]) <= tolerance(name, output, values), (
            f'"{key}" gives other values ({output}) than caches and saved models hold. If that is '
            f"meant, raise the version of what changed, and then run: {HOW}"
        )


def store_new_outputs():
    """Outputs that are stored under a current version stay as they are."""
    old, lines = json.loads(STORED.read_text()), []
    with tempfile.TemporaryDirectory() as folder:
        for name in sorted(NAMES):
            key, outputs = computed(name, Path(folder))
            entry = old.get(key) or {output: summary(values) for output, values in outputs.items()}
            lines.append(f"{json.dumps(key)}: {json.dumps(entry)}")
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    store_new_outputs()
