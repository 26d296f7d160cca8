import tarfile
from pathlib import Path
from urllib.error import URLError

import pytest
import yaml
from torchvision.datasets import places365 as loader

from hlf.data.places365 import read_places365
from hlf.errors import InputError
from hlf.observer import Observer
from tests.labels.label_files import by_concept, touch, write

SCENES = {"Desert": ["desert/sand", "/d/desert_road"], "Road": "Desert_Road"}
TRAINING = {"a/alley/1.jpg": 0, "a/alley/2.jpg": 0, "d/desert/sand/1.jpg": 1}
ARCHIVES = {
    "filelist_places365-standard.tar": {
        "categories_places365.txt": "/a/alley 0\n/d/desert/sand 1\n/d/desert_road 2",
        "places365_val.txt": "v1.jpg 2\nv2.jpg 0\nv3.jpg 1",
        "places365_train_standard.txt": "\n".join(f"/{k} {v}" for k, v in TRAINING.items()),
    },
    "val_256.tar": {f"val_256/v{i}.jpg": "" for i in (1, 2, 3)},
    "train_256_places365standard.tar": {f"data_256/{name}": "" for name in TRAINING},
}


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """Stands in for the network, and lists the archives that were asked for."""
    asked = []

    def unpack(url, root, md5):
        asked.append(url.rpartition("/")[2])
        for name, text in ARCHIVES[asked[-1]].items():
            write(Path(root, name), text)
        with tarfile.open(Path(root, asked[-1]), "w") as archive:  # torchvision leaves it there
            for name in ARCHIVES[asked[-1]]:
                archive.add(Path(root, name), name)

    monkeypatch.setattr(loader, "download_and_extract_archive", unpack)
    return asked


def test_the_validation_photos_are_fetched_once(tmp_path, downloads):
    for _ in range(2):
        collection = read_places365(tmp_path / "new", SCENES)
        assert by_concept(collection) == {"Desert": "101", "Road": "100"}
        assert collection.keyframes["file"][0] == str(tmp_path / "new/val_256/v1.jpg")
        assert set(collection.keyframes["split"]) == {""}
    assert downloads == ["filelist_places365-standard.tar", "val_256.tar"]


def test_training_photos_make_the_validation_photos_the_test_set(tmp_path):
    collection = read_places365(tmp_path, SCENES, train_per_scene=1)
    assert by_concept(collection)["Desert"] == "01101"
    assert collection.keyframes["split"].tolist() == ["train"] * 2 + ["test"] * 3


def test_an_unknown_scene_stops_before_the_photos_are_fetched(tmp_path, downloads):
    with pytest.raises(InputError, match=r'no scene "dessert/sand"\. Did you mean "desert/sand"'):
        read_places365(tmp_path, {"Desert": ["dessert/sand"]})
    assert "val_256.tar" not in downloads


def test_an_interrupted_download_is_made_again(tmp_path, monkeypatch):
    unpack = loader.download_and_extract_archive

    def fail_midway(url, root, md5):
        if "filelist" in url:
            return unpack(url, root, md5)
        touch(Path(root), "val_256/v1.jpg")
        raise URLError("connection lost")

    monkeypatch.setattr(loader, "download_and_extract_archive", fail_midway)
    with pytest.raises(InputError, match=r"connection lost.*data\.root"):
        read_places365(tmp_path, SCENES)
    monkeypatch.setattr(loader, "download_and_extract_archive", unpack)
    assert len(read_places365(tmp_path, SCENES)) == 3


@pytest.mark.parametrize("name", ["places365_val.txt", "categories_places365.txt"])
@pytest.mark.parametrize("length", [0, 9, 11, 13])
def test_a_list_that_was_cut_short_is_unpacked_again(tmp_path, name, length):
    read_places365(tmp_path, SCENES)
    write(tmp_path / name, (tmp_path / name).read_text()[:length])
    assert by_concept(read_places365(tmp_path, SCENES)) == {"Desert": "101", "Road": "100"}


def test_half_unpacked_lists_are_never_read(tmp_path, monkeypatch):
    def fail_midway(url, root, md5):
        for name, text in ARCHIVES["filelist_places365-standard.tar"].items():
            write(Path(root, name), text.splitlines()[0])
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(loader, "download_and_extract_archive", fail_midway)
        read_places365(tmp_path, SCENES)
    assert len(read_places365(tmp_path, SCENES)) == 3


def test_a_users_own_list_outlives_the_repair_of_another(tmp_path):
    read_places365(tmp_path, SCENES)
    write(tmp_path / "places365_val.txt", "v3.jpg 1\n")
    write(tmp_path / "categories_places365.txt", "")
    assert by_concept(read_places365(tmp_path, SCENES)) == {"Desert": "1", "Road": "0"}


def test_the_size_is_said_before_the_download(tmp_path, downloads):
    observer = Observer()
    observer.note = downloads.append
    for _ in range(2):
        read_places365(tmp_path, SCENES, train_per_scene=1, observer=observer)
    assert "26 GB" in downloads[-2]
    assert downloads[-1] == "train_256_places365standard.tar"


def test_the_config_holds_the_arguments(tmp_path):
    config = yaml.safe_load((Path(__file__).parents[2] / "configs/data/places365.yaml").read_text())
    assert config.pop("source") == "places365"
    scenes = sorted({scene for names in config["scenes"].values() for scene in names})
    categories = "\n".join(f"/{name[0]}/{name} {i}" for i, name in enumerate(scenes))
    write(tmp_path / "categories_places365.txt", categories)
    write(tmp_path / "places365_val.txt", f"v1.jpg {scenes.index('mountain_snowy')}")
    labels = by_concept(read_places365(**config | {"root": tmp_path}))
    assert {concept for concept in labels if labels[concept] == "1"} == {"Mountain", "Snow"}
