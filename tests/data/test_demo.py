from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hlf.data.demo import CONCEPTS, demo_table, paint_scene, write_demo
from hlf.data.demo import table as demo
from tests.scenes import files_up_to


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def scenes():
    return [paint_scene(seed, (96, 64)) for seed in range(80)]


def test_the_default_table_has_enough_of_each_label(tmp_path):
    path = demo_table(tmp_path)
    table = pd.read_csv(path)

    assert list(table.columns) == ["path", *CONCEPTS]
    assert len(table) == len(set(contents(path.parent / "images").values())) == 360
    assert all((table[c] == label).sum() >= 30 for c in CONCEPTS for label in (0, 1))
    assert Image.open(path.parent / table.path[0]).size == (192, 128)

    written = path.stat().st_mtime_ns
    assert demo_table(tmp_path).stat().st_mtime_ns == written


def test_rows_hold_their_scene_and_its_concepts(tmp_path):
    table = pd.read_csv(write_demo(tmp_path, count=6))

    for seed, row in table.iterrows():
        scene = paint_scene(seed)
        assert {concept for concept in CONCEPTS if row[concept]} == set(scene.masks)
        assert np.abs(np.array(Image.open(tmp_path / row.path), int) - scene.image).mean() < 4


def test_another_seed_gives_other_pictures(tmp_path):
    for seed in (0, 1):
        write_demo(tmp_path, count=4, seed=seed)

    assert len(set(contents(tmp_path / "images").values())) == 8


def test_jobs_that_start_together_write_what_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "write_demo", partial(write_demo, count=8))
    with ThreadPoolExecutor(4) as pool:
        tables = set(pool.map(demo_table, [tmp_path / "together"] * 4))
    demo_table(tmp_path / "alone")

    assert len(tables) == 1
    assert contents(tmp_path / "together") == contents(tmp_path / "alone")


def test_a_killed_job_leaves_no_table_and_the_next_finishes_its_work(tmp_path, monkeypatch):
    def dies_at_the_third(seed):
        if seed == 2:
            raise KeyboardInterrupt
        return paint_scene(seed)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(demo, "paint_scene", dies_at_the_third)
        write_demo(tmp_path, count=4)
    kept = {path: path.stat().st_ino for path in tmp_path.rglob("*.*")}
    assert [path.suffix for path in kept] == [".jpg", ".jpg"]

    table = pd.read_csv(write_demo(tmp_path, count=4))

    assert [(tmp_path / path).exists() for path in table.path] == [True] * 4
    assert kept == {path: path.stat().st_ino for path in kept}


@given(st.integers(0, 2**40), st.integers(1, 60), st.integers(1, 60))
def test_any_seed_and_size_give_a_repeatable_scene(seed, width, height):
    scene = paint_scene(seed, (width, height))

    assert (scene.image.shape, scene.image.dtype) == ((height, width, 3), np.uint8)
    assert np.array_equal(scene.image, paint_scene(seed, (width, height)).image)
    assert set(scene.masks) <= set(CONCEPTS)
    for mask in scene.masks.values():
        assert (mask.shape, mask.dtype) == ((height, width), bool)
        assert mask.any()


def test_masks_lie_on_what_they_name(scenes):
    def colour(concept):
        return np.concatenate([s.image[s.masks[concept]] for s in scenes if concept in s.masks])

    def height(concept):
        return np.mean([s.masks[concept].nonzero()[0].mean() for s in scenes if concept in s.masks])

    strongest = [colour(c).mean(0).argmax() for c in ("Explosion_Fire", "Vegetation", "Sky")]
    assert strongest == [0, 1, 2]
    assert colour("Snow").mean() > colour("Road").mean() + 50
    assert height("Sky") < height("Mountain") < height("Road")


def test_what_is_in_front_hides_what_is_behind(scenes):
    surfaces = ("Sky", "Road", "Vegetation", "Desert", "Explosion_Fire", "Mountain")

    for scene in scenes:
        assert np.max(sum(scene.masks[c].astype(int) for c in surfaces if c in scene.masks)) <= 1
        assert not {"Office", "Outdoor"} <= set(scene.masks)


def test_a_picture_that_a_full_disk_cuts_short_is_not_kept(tmp_path):
    with files_up_to(1000), pytest.raises(OSError, match="too large"):
        write_demo(tmp_path, count=1)
    assert not contents(tmp_path)
