import pytest

from hlf.collection import Collection
from hlf.errors import InputError
from hlf.labels.reading import select_concepts
from tests.labels.label_files import by_concept, read, read_table, touch, write


@pytest.fixture
def table(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg", "c.jpg", "d.jpg", "v.mp4")
    text = "path,video,split,Sky\na.jpg,v.mp4,train,1\nb.jpg,v.mp4,,0\nc.jpg,v.mp4,,\n"
    return write(tmp_path / "labels.csv", text)


def marks(folder, **cells):
    rows = [f"{folder}/{name}.jpg,{folder}/v.mp4,1,{labels}" for name, labels in cells.items()]
    return write(folder / "out/marks.csv", "\n".join(["path,video,picked,sky,snow", *rows]))


def test_marks_train_together_with_earlier_labels(tmp_path, table):
    collection = read(table, marks(tmp_path, a="1,", c="1,", d=",0"))
    assert by_concept(collection) == {"Sky": "101.", "snow": "...0"}
    assert collection.keyframes["picked"].tolist() == [False, False, True, True]
    assert collection.keyframes["split"].tolist() == ["train", "", "", ""]
    assert set(collection.keyframes["video"]) == {str(tmp_path / "v.mp4")}


def test_blank_marks_are_never_absent(tmp_path, table):
    collection = read(table, marks(tmp_path, d=",1"), blank="absent")
    assert by_concept(collection) == {"Sky": "100.", "snow": "...1"}


def test_a_conflict_between_files_names_both_rows(tmp_path, table):
    with pytest.raises(InputError, match=r"marks\.csv, row 3, but absent in .*labels\.csv, row 3"):
        read(table, marks(tmp_path, d="1,1", b="1,"))


def test_two_names_for_one_video_become_one(tmp_path, table):
    other = write(tmp_path / "other.csv", "path,video,sea\nc.jpg,tape 1,1\nd.jpg,tape 1,0")
    assert read(table, other).keyframes["video"].nunique() == 1


def test_a_folder_with_two_tables_is_ambiguous(tmp_path, table):
    touch(tmp_path, "Labels.xlsx")
    with pytest.raises(InputError, match=r"Labels\.xlsx and labels\.csv"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gone.csv", {}, "does not exist"),
        ("a.jpg", {}, "holds no labels"),
        ("labels.csv", {"blank": "no"}, "unjudged or absent"),
    ],
)
def test_wrong_settings(tmp_path, table, name, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, **options)


def test_selecting_concepts():
    collection = Collection.of({"path": [], "file": []}, ["Sky", "Café", "007"])
    assert select_concepts(collection, "ALL") == [0, 1, 2]
    assert select_concepts(collection, "sky") == [0]
    assert select_concepts(collection, ["007", "CAFE\u0301", "007"]) == [2, 1]
    with pytest.raises(InputError, match=r'no concept "skyy"\. Did you mean "Sky"'):
        select_concepts(collection, "skyy")


def test_asking_for_a_column_of_notes_says_why_it_is_no_concept(tmp_path):
    collection = read_table(tmp_path, "path,sky,Sea\na.jpg,1,lots\nb.jpg,0,little")
    with pytest.raises(InputError, match='notes, not labels: "Sea"'):
        select_concepts(collection, "sea")
