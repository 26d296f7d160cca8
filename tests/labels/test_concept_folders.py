import os
from pathlib import Path

import pytest

from hlf.errors import InputError
from tests.labels.label_files import by_concept, read, touch, write


def test_an_image_is_absent_from_the_other_folders(tmp_path):
    touch(tmp_path, "sky/a.jpg", "sky/2007/b.jpg", "sky/.c.jpg", "train/d.png", "loose.jpg")
    touch(tmp_path, ".cache/e.jpg", "docs/readme.txt", "sky/clip.mp4")
    collection = read(tmp_path)
    assert by_concept(collection) == {"sky": "110", "train": "001"}
    assert collection.keyframes["path"][0] == str(tmp_path / "sky/2007/b.jpg")
    left_out = [tmp_path / "sky/clip.mp4", tmp_path / "loose.jpg"]
    assert [Path(skip.path) for skip in collection.skipped] == left_out


def test_a_photo_counts_once_and_what_is_not_read_is_named(tmp_path):
    touch(tmp_path, "sky/a.jpg", "sky/a.nef", "sky/b.xcf", "sea/c.dng", "sea/clip.thm")
    collection = read(tmp_path)
    assert by_concept(collection) == {"sea": "10", "sky": "01"}
    assert [Path(skip.path).name for skip in collection.skipped] == ["a.nef", "b.xcf"]
    assert "clip.thm" in collection.notes[0]


def test_folders_may_give_the_split(tmp_path):
    touch(tmp_path, "Train/Sky/a.jpg", "Train/sea/b.jpg", "test/sky/a.jpg", "old/sky/d.jpg")
    collection = read(tmp_path)
    assert by_concept(collection) == {"Sky": "101", "sea": "010"}
    assert collection.keyframes["split"].tolist() == ["train", "train", "test"]
    assert "old is left out" in collection.notes[0]


def test_a_copy_or_a_link_gives_an_image_a_second_concept(tmp_path):
    pictures = {"sea/a": "same", "sky/a": "same", "sea/b": "this", "sky/b": "that"}
    for name, content in pictures.items():
        write(tmp_path / f"{name}.jpg", content)
    (tmp_path / "sea/c.jpg").symlink_to(tmp_path / "sky/b.jpg")
    assert by_concept(read(tmp_path)) == {"sea": "111", "sky": "101"}


def test_names_need_not_be_unicode(tmp_path):
    names = [os.fsdecode(name) for name in (b"sea/\xe8.jpg", b"sea/\xe9.jpg", b"sky/a.jpg")]
    touch(tmp_path, *names)
    files = read(tmp_path, tmp_path).keyframes["file"]
    assert [*map(Path, files)] == [tmp_path / name for name in names]


@pytest.mark.parametrize("names", [["a.jpg"], ["images/a.jpg", "mine.csv"], []])
def test_a_folder_without_labels(tmp_path, names):
    touch(tmp_path, *names)
    with pytest.raises(InputError, match="Found no labels"):
        read(tmp_path)
