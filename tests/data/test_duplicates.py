import numpy as np
import pytest
import torch
from PIL import Image

from hlf.data.collection import Collection
from hlf.data.demo import paint_scene
from hlf.data.duplicates import find_copies, merge_marks
from hlf.descriptors.base import Frames
from hlf.descriptors.pictures import Miniature, decoded, encoded
from hlf.errors import InputError


def copies_among(pictures):
    pixels = np.stack([np.asarray(picture.resize((192, 128))) for picture in pictures])
    return find_copies(Miniature()(Frames(torch.from_numpy(pixels).permute(0, 3, 1, 2))).numpy())


def test_resaved_and_resized_copies_are_found_and_nothing_else():
    scenes = [Image.fromarray(paint_scene(seed).image) for seed in range(60)]
    resaved = [decoded(encoded(scene, "JPEG", quality=75)) for scene in scenes[:10]]
    resized = [scene.resize((480, 320)) for scene in scenes[10:20]]
    groups = copies_among(scenes + resaved + resized + scenes[20:22])
    assert len(set(groups[:60])) == 60
    assert groups[60:].tolist() == groups[:22].tolist()


def test_small_and_roughly_saved_copies_are_found():
    scenes = [Image.fromarray(paint_scene(seed).image) for seed in range(20)]
    small = [decoded(encoded(scene.resize((96, 64)), "JPEG", quality=75)) for scene in scenes]
    groups = copies_among(scenes + small)
    assert len(set(groups)) == 20
    assert groups[20:].tolist() == groups[:20].tolist()


def test_many_pictures_in_one_style_are_not_copies():
    base = np.repeat([[60], [190]], 64, axis=0)[..., None] + np.zeros((128, 192, 3))
    noise = np.random.default_rng(0).normal(0, 12, (30, 128, 192, 3))
    pictures = [Image.fromarray((base + own).clip(0, 255).astype(np.uint8)) for own in noise]
    assert len(set(copies_among(pictures))) == 30


def test_a_mark_joins_the_labels_of_the_same_keyframe_or_conflicts_with_them():
    def merged(mark):
        paths = ["found/a.jpg", "shots/a.jpg", "found/b.jpg"]
        columns = {"path": paths, "file": paths, "picked": [True, False, True]}
        collection = Collection.of(columns, ["sky", "snow"], [mark, [0, -1], [1, 1]])
        return merge_marks(collection, np.array([b"a", b"a", b"b"]))[0]

    assert merged([-1, 1]).labels.tolist() == [[0, 1], [1, 1]]
    with pytest.raises(InputError, match=r'shots/a\.jpg and found/a\.jpg .* "sky"'):
        merged([1, 1])
