import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from hlf.data.demo import paint_scene
from hlf.descriptors.base import Frames
from hlf.extraction.pictures import Miniature, decoded, encoded
from hlf.splits import near_copies
from hlf.splits.near_copies import find_copies, fingerprints, is_blank, resembles_any
from tests.scenes import noisy, shifted

EDITS = {
    "saved again": lambda scene, _: decoded(encoded(scene, "JPEG", quality=50)),
    "small": lambda scene, _: decoded(encoded(scene.resize((96, 64)), "JPEG", quality=75)),
    "large": lambda scene, _: scene.resize((480, 320)),
    "noisy": lambda scene, seed: noisy(scene, 8, seed),
    "shifted": lambda scene, _: shifted(scene, 4, 4),
    "mirrored": lambda scene, _: ImageOps.mirror(scene),
    "letterboxed": lambda scene, seed: ImageOps.expand(scene, (0, 10 + seed)),
    "pillarboxed": lambda scene, seed: ImageOps.expand(scene, (15 + 2 * seed, 0), (16, 16, 16)),
    "90%": lambda scene, _: ImageOps.fit(scene, scene.size, bleed=0.05),
    "80%": lambda scene, _: ImageOps.fit(scene, scene.size, bleed=0.1),
}


@pytest.fixture(scope="module")
def scenes():
    return [Image.fromarray(paint_scene(seed).image) for seed in range(60)]


def miniatures(pictures):
    pixels = np.stack([np.asarray(picture.resize((192, 128))) for picture in pictures])
    return Miniature()(Frames(torch.from_numpy(pixels).permute(0, 3, 1, 2))).numpy()


@pytest.mark.parametrize("edit", EDITS)
def test_copies_are_found_and_nothing_else(scenes, edit):
    copies = [EDITS[edit](scene, seed) for seed, scene in enumerate(scenes[:20])]
    groups = find_copies(miniatures(scenes + copies))[0]
    assert len(set(groups[:60])) == 60
    assert groups[60:].tolist() == groups[:20].tolist()


def test_a_burst_with_many_copies_of_each_frame_is_one_group(scenes):
    burst = [noisy(shifted(scenes[0], 4 * (n % 4), 0), 3, n) for n in range(48)]
    groups = find_copies(miniatures(burst + scenes[1:]))[0]
    assert len(set(groups[:48])) == 1
    assert len(set(groups)) == 60


def test_pictures_that_share_only_a_layout_are_not_copies():
    random = np.random.default_rng(0)
    layout = np.linspace(190, 60, 128)[:, None, None]
    textures = random.normal(0, 12, (30, 32, 48, 1)).repeat(4, 1).repeat(4, 2).repeat(3, 3)
    pictures = [Image.fromarray((layout + own).astype(np.uint8)) for own in textures]
    assert len(set(find_copies(miniatures(pictures))[0])) == 30


def test_the_closest_level_tells_the_frames_of_a_pan_apart(scenes):
    pan = [shifted(scenes[0], 3 * n, 0) for n in range(12)]
    levels = find_copies(miniatures(pan + [noisy(frame, 1, 0) for frame in pan] + scenes[1:3]))
    assert len(set(levels[0])) == 3
    assert np.bincount(levels[-1]).max() <= 8
    assert levels[-1][12:24].tolist() == levels[-1][:12].tolist()


def test_the_trees_of_a_large_collection_find_what_all_pairs_do(scenes, monkeypatch):
    monkeypatch.setattr(near_copies, "_LEAF", 16)
    originals, copies = miniatures(scenes), miniatures([EDITS["small"](s, 0) for s in scenes[:40]])
    groups = find_copies(np.concatenate([originals, copies]))[0]
    assert groups[60:].tolist() == groups[:40].tolist()
    known = fingerprints(torch.from_numpy(copies))
    assert resembles_any(torch.from_numpy(originals), known).tolist() == [True] * 40 + [False] * 20
    mirrored = miniatures(scenes + [ImageOps.mirror(scene) for scene in scenes])
    groups = find_copies(mirrored)[0]
    assert (len(set(groups)), groups[60:].tolist()) == (60, groups[:60].tolist())


def test_plain_pictures_resemble_nothing_and_only_empty_dark_ones_are_blank(scenes):
    plain = [noisy(Image.new("RGB", (192, 128), (level,) * 3), 4, level) for level in (8, 16, 200)]
    night = scenes[0].point(lambda level: level // 32)
    stars = np.where(np.random.default_rng(0).random((128, 192)) < 0.001, 130, 10).astype(np.uint8)
    small = miniatures([*plain, night, Image.fromarray(stars).convert("RGB")])
    assert is_blank(small).tolist() == [True, True, False, False, False]
    assert len(set(find_copies(small)[0])) == 5
    grey = torch.full((1, 1024), 99, dtype=torch.uint8)
    assert not resembles_any(grey, fingerprints(grey)).any()
