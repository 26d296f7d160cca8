import json

import pytest

from hlf.errors import InputError
from hlf.labels.reading import read_collection
from tests.labels.label_files import by_concept, read, read_table, touch, write


def coco(first, second):
    """The first image shows a cat and the second a dog, below a parent that is never used."""
    categories = [{"id": 0, "name": "pets", "supercategory": "none"}]
    categories += [{"id": n, "name": n, "supercategory": "pets"} for n in ("cat", "dog")]
    document = {
        "images": [{"id": 0, "file_name": first}, {"id": 1, "file_name": second}],
        "categories": categories,
        "annotations": [
            {"image_id": 0, "category_id": "cat"},
            {"image_id": 1, "category_id": "dog"},
        ],
    }
    return json.dumps(document)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("_annotations.coco.json", coco("a.jpg", "b.jpg")),
        ("_classes.csv", "filename, cat, dog\na.jpg, 1, 0\nb.jpg, 0, 1"),
        (
            "_annotations.csv",
            "filename,width,height,class,xmin,ymin,xmax,ymax\n"
            "a.jpg,9,9,cat,0,0,4,4\na.jpg,9,9,cat,1,0,9,9\nb.jpg,9,9,dog,0,1,9,9",
        ),
        (
            "_annotations.csv",
            "image,xmin,ymin,xmax,ymax,label\na.jpg,0,0,1,1,cat\nb.jpg,0,0,1,1,dog",
        ),
    ],
)
def test_the_parts_of_a_roboflow_export_are_the_split(tmp_path, name, text):
    write(tmp_path / "README.roboflow.txt", "About")
    for part in ("train", "valid", "test"):
        touch(tmp_path / part, "a.jpg", "b.jpg")
        write(tmp_path / part / name, text)
    collection = read(tmp_path)
    assert by_concept(collection) == {"cat": "101010", "dog": "010101"}
    splits = collection.keyframes["split"].tolist()
    assert splits == ["test", "test", "train", "train", "val", "val"]
    assert collection.keyframes["file"][4] == str(tmp_path / "valid/a.jpg")
    assert set(read(tmp_path / "train").keyframes["split"]) == {""}


def test_a_part_without_labels_is_named(tmp_path):
    touch(tmp_path, "train/a.jpg", "train/b.jpg", "test/c.jpg")
    write(tmp_path / "train/_annotations.coco.json", coco("a.jpg", "b.jpg"))
    collection = read(tmp_path)
    assert collection.keyframes["split"].tolist() == ["", ""]
    assert collection.notes[0].startswith(f"{tmp_path / 'test'} is left out")


@pytest.mark.parametrize(
    "prefix",
    ["..\\..\\media\\upload\\4\\", "/data/upload/4/", "/data/local-files/?d=", "s3://bucket/"],
)
def test_label_studios_own_paths_are_found_by_name(tmp_path, prefix):
    touch(tmp_path, "images/a.jpg", "images/b c.jpg")
    write(tmp_path / "result.json", coco(f"{prefix}a.jpg", f"{prefix}b%20c.jpg"))
    collection = read(tmp_path)
    assert by_concept(collection) == {"cat": "10", "dog": "01"}
    assert collection.keyframes["file"][1] == str(tmp_path / "images/b c.jpg")


@pytest.mark.parametrize("paths", [("/x/1/a.jpg", "/x/2/a.jpg"), ("images/b.jpg", "gone/a.jpg")])
def test_a_name_is_not_guessed_where_it_could_be_another_picture(tmp_path, paths):
    touch(tmp_path, "images/a.jpg", "images/b.jpg")
    with pytest.raises(InputError, match="Cannot find"):
        read(write(tmp_path / "result.json", coco(*paths)))


def test_a_table_from_another_machine_is_read_with_the_folder_of_images(tmp_path):
    touch(tmp_path, "here/d.jpg")
    collection = read_table(tmp_path, "Image,sky\nC:\\photos\\d.jpg,1", images=tmp_path / "here")
    assert collection.keyframes["file"][0] == str(tmp_path / "here/d.jpg")


def test_beside_path_the_other_headings_are_ordinary_columns(tmp_path):
    text = "File,labels of May\npath,file,image\na.jpg,1,0\nb.jpg,0,1"
    assert by_concept(read_table(tmp_path, text)) == {"file": "10", "image": "01"}


@pytest.mark.parametrize("below", ["", "train/"])
def test_a_table_among_concept_folders_does_not_replace_them(tmp_path, below):
    touch(tmp_path, f"{below}sky/a.jpg", f"{below}sea/b.jpg")
    write(tmp_path / below / "metadata.csv", "filename,sharp\nsky/a.jpg,1")
    assert by_concept(read(tmp_path)) == {"sea": "10", "sky": "01"}


def test_a_folder_with_several_label_files_is_ambiguous(tmp_path):
    for name in ("a.csv", "b.json"):
        write(tmp_path / name, "x")
    with pytest.raises(InputError, match=r"Name one or more.*a\.csv, .*b\.json"):
        read(tmp_path)


@pytest.mark.parametrize(
    "entry",
    ["label_studio/result.json", "roboflow", "other_heading/labels.csv", "timecode/log.csv"],
)
def test_the_archives_samples(tmp_path, shared, entry):
    archive = shared / "inputs/archive"
    expected = json.loads((archive / "expected.json").read_text())[entry]
    for given in {entry, entry.partition("/")[0]}:
        collection = read_collection([archive / given], cache=tmp_path)
        labels = dict(zip(collection.concepts, collection.labels.T.tolist(), strict=True))
        if "present_by_shot" in expected:
            assert labels == expected["present_by_shot"]
            continue
        assert {concept: own.count(1) for concept, own in labels.items()} == expected["present"]
        splits = collection.keyframes["split"].value_counts().to_dict()
        assert splits == (expected.get("splits") or {"": expected["images"]})
