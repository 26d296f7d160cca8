import pytest

from hlf.errors import InputError
from tests.labels.label_files import by_concept, read, touch, write

KEYFRAMES = ["TV_9/shot9_1_RKF", "TV_9/shot9_1_NRKF_2", "TV_10/shot10_3_RKF"]


def annotate(path, concept, labels):
    lines = zip(KEYFRAMES, labels, strict=False)
    return write(path, "".join(f"T a {concept} v.mpg {k} {label}\r\n\r\n" for k, label in lines))


def test_a_folder_of_files_with_the_keyframes_below_it(tmp_path):
    touch(tmp_path, *(f"keyframes/{name}.jpg" for name in KEYFRAMES), "labels/._Dog.ann")
    annotate(tmp_path / "labels/Bus.ann", "Bus", "PNS")
    annotate(tmp_path / "labels/Dog.ann", "Dog", "NP")
    collection = read(tmp_path)
    assert by_concept(collection) == {"Bus": "10.", "Dog": "01."}
    assert collection.keyframes["video"].tolist() == ["TV_9", "TV_9", "TV_10"]
    assert collection.keyframes["shot"].tolist() == ["shot9_1", "shot9_1", "shot10_3"]


def test_keyframes_in_one_folder_elsewhere(tmp_path):
    touch(tmp_path, *(f"all/{name.split('/')[1]}.png" for name in KEYFRAMES))
    path = annotate(tmp_path / "labels/Bus.ann", "Bus", "PNS")
    with pytest.raises(InputError, match=r"(?s)3 of the 3.*Bus\.ann, line 3.*data\.images"):
        read(path)
    assert read(path, images=tmp_path / "all").keyframes["video"].tolist() == ["9", "9", "10"]


def test_a_bare_name_is_found_only_if_one_folder_has_it(tmp_path):
    touch(tmp_path, "TV_9/shot9_1_RKF.jpg")
    path = write(tmp_path / "Bus.ann", "T a Bus v shot9_1_RKF P")
    assert read(path).keyframes["video"].tolist() == ["TV_9"]
    touch(tmp_path, "OLD_9/shot9_1_RKF.jpg")
    with pytest.raises(InputError, match="Cannot find"):
        read(path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("T a Bus v TV_9/shot9_1_RKF", r"Bus\.ann, line 2: expected"),
        ("T a Bus v TV_9/shot9_1_RKF X", r"Bus\.ann, line 2: expected"),
        ("T b Bus v TV_9/shot9_1_RKF.jpg N", "present in .*line 1, but absent in .*line 2"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, line, message):
    touch(tmp_path, "TV_9/shot9_1_RKF.jpg")
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "Bus.ann", f"T a Bus v TV_9/shot9_1_RKF P\n{line}"))
