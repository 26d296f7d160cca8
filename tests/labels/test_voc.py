import pytest

from hlf.errors import InputError
from tests.labels.label_files import by_concept, read, touch, write


def voc(root, **lists):
    touch(root, *(f"JPEGImages/00{i}.jpg" for i in range(1, 5)))
    for name, text in lists.items():
        write(root / f"ImageSets/Main/{name}.txt", text)
    return root


def test_minus_one_is_absent_and_zero_is_not_judged(tmp_path):
    voc(
        tmp_path / "VOC2007",
        train="001\n002\n",
        tv_set_train="001  1\r\n002 -1\r\n",
        tv_set_val="003  0\n",
        tv_set_trainval="001  1\n002 -1\n003  0\n",
        tv_set_test="004  1\n",
    )
    collection = read(tmp_path)
    assert by_concept(collection) == {"tv_set": "10.1"}
    assert collection.keyframes["split"].tolist() == ["train", "train", "val", "test"]


def test_val_is_the_test_set_where_test_labels_are_withheld(tmp_path):
    root = voc(tmp_path, car_train="001 1", car_val="002 -1", car_test="009 0")
    assert read(root).keyframes["split"].tolist() == ["train", "test"]


@pytest.mark.parametrize("line", ["002", "002 2"])
def test_a_malformed_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match=r"car_val\.txt, line 2"):
        read(voc(tmp_path, car_val=f"001 1\n{line}"))


def test_the_real_lists(tmp_path, shared):
    lists = shared / "trecvid/samples/voc2007/ImageSets"
    ids = (lists / "Main/val.txt").read_text().split()
    touch(tmp_path, *(f"JPEGImages/{name}.jpg" for name in ids))
    (tmp_path / "ImageSets").symlink_to(lists)
    collection = read(tmp_path)
    cars = (lists / "Main/car_val.txt").read_text().split()[1::2]
    assert by_concept(collection)["car"] == "".join("0.1"[int(label) + 1] for label in cars)
    assert set(collection.keyframes["split"]) == {""}
