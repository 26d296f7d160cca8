"""Pictures and tables that are given in memory, and hlf.features."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import hlf
from tests.commands.test_api import QUICK
from tests.scenes import read_metrics

SMALL = {"frames.size": "64x48", "regions.count": 6}


@pytest.fixture(scope="module")
def paths(table):
    return [table.parent / "images" / f"00{number}.png" for number in range(3)]


def test_every_form_of_a_picture_scores_as_its_file_does(trained, paths):
    model = hlf.load(trained)
    expected = model.predict(paths).to_numpy()
    assert np.ptp(expected, axis=0).min() > 0.01
    pictures = [Image.open(path) for path in paths]
    arrays = np.stack(pictures)
    tensors = torch.from_numpy(arrays).permute(0, 3, 1, 2)
    mixed, frame = [pictures[0], arrays[1], tensors[2]], pd.DataFrame({"path": paths})
    for given in (pictures, arrays, arrays / 255, tensors, tensors / 255, mixed, frame):
        np.testing.assert_array_equal(model.predict(given), expected)
    for one in (pictures[1], arrays[1], tensors[1]):
        np.testing.assert_allclose(model.predict(one), expected[1:2], atol=1e-6)
    assert model.predict(mixed).index.tolist() == [0, 1, 2]
    assert model.explain(arrays[1], "sky").confidence == pytest.approx(expected[1, 0], abs=1e-6)


def test_an_opened_photo_is_turned_upright_as_its_file_is(trained, paths, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(paths[0]).rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    scores = hlf.load(trained).predict([paths[0], Image.open(tmp_path / "turned.png")])
    np.testing.assert_array_equal(scores.iloc[0], scores.iloc[1])


def test_features_are_the_descriptors_values_by_name(paths):
    images = torch.stack([hlf.read_image(path) for path in paths])
    size = {"frames.size": "{}x{}".format(*images.shape[:1:-1])}
    expected = hlf.mpeg7(images, hlf.segment(images)).view(3, 19, 286)
    ((name, values),) = hlf.features(images, overrides=size).items()
    assert name == "regions"
    assert torch.equal(values, expected)
    some = hlf.features(paths, overrides={**size, "mpeg7.parts": ["EH", "CL"]})["regions"]
    assert torch.equal(some, torch.cat([expected[..., :12], expected[..., -80:]], dim=2))
    names = ["texture_moments", "texture_regions", "histogram", "edges"]
    assert list(hlf.features(paths, "handcrafted")) == names
    for nothing, message in (([], "no images"), ("missing.jpg", "Cannot read missing.jpg")):
        with pytest.raises(hlf.InputError, match=message):
            hlf.features(nothing)


@pytest.mark.parametrize("form", ["paths", "index", "pictures"])
def test_a_dataframe_trains_as_its_table_does(table, trained, cache, monkeypatch, form):
    monkeypatch.chdir(table.parent)
    frame = pd.read_csv(table)
    if form == "index":
        frame = frame.set_index("path").astype(bool)
    if form == "pictures":
        frame["path"] = pd.Series([Image.open(path) for path in frame["path"]], dtype=object)
    metrics = hlf.train(frame, overrides=QUICK, cache=cache).metrics
    if form == "pictures":  # the split goes by the files' content
        assert metrics["mean_ap"] > max(own["chance"] for own in metrics["concepts"].values())
    else:
        assert metrics == read_metrics(trained)
