import json

import pytest

from hlf.errors import InputError
from tests.labels.label_files import by_concept, read, touch, write

DOCUMENT = {
    "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 3, "file_name": "b.jpg"}],
    "categories": [{"id": 90, "name": "stop sign"}, {"id": 1, "name": "dog"}],
    "annotations": [{"image_id": 3, "category_id": 90}, {"image_id": "3", "category_id": 90.0}],
}


def coco(root, **changes):
    touch(root, "val2017/a.jpg", "val2017/b.jpg")
    return write(root / "annotations/instances_val2017.json", json.dumps(DOCUMENT | changes))


def test_what_is_not_annotated_is_absent(tmp_path):
    collection = read(coco(tmp_path))
    assert by_concept(collection) == {"stop sign": "01", "dog": "00"}
    assert collection.keyframes["file"][1] == str(tmp_path / "val2017/b.jpg")


def test_the_root_is_not_taken_for_folders_of_concepts(tmp_path):
    coco(tmp_path)
    with pytest.raises(InputError, match=r"Name one or more.*instances_val2017\.json"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"annotations": None}, 'lists no "annotations"'),
        ({"annotations": [{"image_id": 3}]}, r'annotations\[0\] has no usable "category_id"'),
        ({"annotations": [{"image_id": 4, "category_id": 1}]}, "id 4, .* among the images"),
        ({"categories": [{"id": 90, "name": "a"}, {"id": 90, "name": "b"}]}, "share the id 90"),
    ],
)
def test_faults_are_named_with_their_place(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read(coco(tmp_path, **changes))


def test_broken_json_is_named_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"a\.json is not valid JSON.*line 2"):
        read(write(tmp_path / "a.json", '{"images":\n[,]}'))


def test_the_real_sample(tmp_path, shared):
    path = shared / "trecvid/samples/coco/instances_val2017_1img-sample.json"
    document = json.loads(path.read_text())
    touch(tmp_path, document["images"][0]["file_name"])
    annotated = {annotation["category_id"] for annotation in document["annotations"]}
    assert by_concept(read(path, images=tmp_path)) == {
        category["name"]: "01"[category["id"] in annotated] for category in document["categories"]
    }
