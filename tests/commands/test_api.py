import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import hlf
from hlf import component
from hlf.component import build
from hlf.data.demo import paint_scene
from tests.scenes import CONCEPTS, read_metrics

FIXTURE = Path(__file__).parent / "model_v1"
QUICK = {"frames.size": "64x48", "regions.count": 6, "thesaurus.k": 12, "trainer.max_epochs": 6}


def test_python_trains_what_the_command_does_and_writes_nothing(
    table, trained, cache, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model = hlf.train(table, overrides=QUICK, cache=cache)
    assert model.metrics == read_metrics(trained)
    assert not list(tmp_path.iterdir())
    model.save("saved")
    assert Path("saved/model.json").read_text() == (trained / "model" / "model.json").read_text()
    assert len(hlf.load("saved").region_types) == 12


def test_predictions_follow_the_given_paths_whatever_their_batch_mates(trained, table):
    model = hlf.load(trained / "model")
    everything = model.predict(table.parent / "images")
    paths = [str(table.parent / "images" / name) for name in ("007.png", "002.png", "007.png")]
    some = model.predict(paths)
    assert (some.index.tolist(), some.columns.tolist()) == (paths, CONCEPTS)
    np.testing.assert_allclose(some, everything.iloc[[7, 2, 7]], atol=1e-6)
    np.testing.assert_allclose(model.predict(paths[1]), everything.iloc[[2]], atol=1e-6)
    assert model.predict([]).shape == (0, 3)
    with pytest.raises(hlf.InputError, match=r"labels\.csv"):
        model.predict([paths[0], table])


@pytest.mark.parametrize(
    "folder", sorted(FIXTURE.parent.glob("model_v*/*/")), ids=lambda f: f"{f.parent.name}-{f.name}"
)
def test_a_model_of_any_format_gives_its_recorded_scores(folder, device):
    expected = pd.read_csv(FIXTURE / "expected.csv", index_col="path").filter(like=folder.name)
    scores = hlf.load(folder, device=str(device)).predict([FIXTURE / p for p in expected.index])
    np.testing.assert_allclose(scores, expected, atol=2e-3)


def test_a_model_is_refused_by_another_version_of_its_descriptor(trained, monkeypatch):
    record = json.loads((trained / "model" / "model.json").read_text())
    assert (record["format_version"], record["versions"]) == (2, {"mpeg7": 1, "rsst": 1})
    assert "hlf." not in json.dumps(record["system"])
    monkeypatch.setitem(
        component._registry, component.registry()["rsst"], component.Registered("rsst", 2)
    )
    with pytest.raises(hlf.InputError, match="version 1 of the descriptor rsst"):
        hlf.load(trained)


@pytest.mark.parametrize(
    "target", ["os.system", "hlf.cli.main", "hlf.files.Path", "mine.Descriptor"]
)
def test_a_model_can_name_only_hlfs_own_components(target):
    with pytest.raises(hlf.InputError):
        build({"_target_": target}, trust_code=False)


@pytest.mark.parametrize("experiment", ["spyrou", "handcrafted"])
def test_the_highlighted_regions_lie_on_the_concept(tmp_path, cache, experiment):
    concepts = ["Vegetation", "Road", "Explosion_Fire", "Sky", "Snow", "Desert", "Mountain"]
    model = hlf.train(None, concepts, experiment, cache=cache)
    on_concept, chance = [], []
    for seed in range(1000, 1030):  # not among the demo's scenes
        scene = paint_scene(seed)
        Image.fromarray(scene.image).save(tmp_path / "new.png")
        for concept in set(concepts) & set(scene.masks):
            why = model.explain(tmp_path / "new.png", concept.lower())
            shares = [scene.masks[concept][why.labels == label].mean() for label in range(19)]
            on_concept.append(shares[why.gains.argmax()])
            chance.append(np.mean(shares))
    assert np.mean(on_concept) > max(2 * np.mean(chance), 0.5)


def test_what_is_not_an_image_is_refused_and_not_passed_over(trained, table, tmp_path):
    model, image = hlf.load(trained), table.parent / "images" / "000.png"
    (tmp_path / "news.mp4").touch()
    for wrong, message in (
        (tmp_path, "no images"),
        (hlf.read_image(image).float(), "floats from 0 to 1"),
        (np.zeros((8, 8, 8), np.uint8), "shape"),
        ([image, None], "NoneType"),
        (pd.read_csv(table).drop(columns="path"), 'column called "path"'),
    ):
        with pytest.raises(hlf.InputError, match=message):
            model.predict(wrong)
    for arguments in ((image.parent, "sky"), (image, "all")):
        with pytest.raises(hlf.InputError, match="one image and one concept"):
            model.explain(*arguments)
