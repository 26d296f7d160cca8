import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hlf.errors import InputError
from hlf.labels.reading import select_concepts
from hlf.text import decode
from tests.labels.label_files import by_concept, read, touch


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
@example('<meta charset="windows-1251">é')
@example("# coding: cp1250\nforêt")
@example("~{<:Ky2;S{#,NpJ)l6HK!#~} +AGEAYg- \x1b$B")
@example("a" * 300_000 + "é")
def test_utf8_is_never_misread(text):
    notes = []
    assert decode(f"path,{text}".encode(), "t.csv", notes)[0] == f"path,{text}"
    assert notes == []


@pytest.mark.parametrize(
    ("encoding", "concepts"),
    [
        ("cp1252", ["rivière", "église", "château"]),
        ("cp1252", ["montaña", "avión"]),
        ("cp1252", ["Straße", "Gebäude"]),
        ("cp1250", ["śnieg", "łódź", "księżyc"]),
        ("cp1251", ["снег", "дорога", "здание", "небо"]),
        ("utf-16", ["雪", "forêt"]),
        ("utf-16-le", ["雪", "forêt"]),
    ],
)
def test_tables_are_read_and_their_encoding_named(tmp_path, encoding, concepts):
    touch(tmp_path, f"{concepts[0]}.jpg")
    text = f"path;{';'.join(concepts)}\r\n{concepts[0]}.jpg{';1' * len(concepts)}\r\n"
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    collection = read(tmp_path)
    assert by_concept(collection) == dict.fromkeys(concepts, "1")
    assert [encoding in note for note in collection.notes] == [True]


HEADINGS = {
    "cp1252": "montaña avión forêt église rivière château Straße Gebäude céu città sjö træ søen",
    "cp1250": "śnieg łódź księżyc řeka město épület;felhő pădure",
    "cp1251": "снег дорога небо річка",
    "cp1253": "χιόνι δρόμος ουρανός",
    "cp874": "ท้องฟ้า",
    "cp932": "道路 ビル やま",
    "gb18030": "道路 建筑;天空",
    "big5": "道路 建築;天空",
    "cp949": "도로 하늘",
}


@pytest.mark.parametrize("rows", [2, 60, 1000])
@pytest.mark.parametrize("encoding", HEADINGS)
def test_rows_of_numbers_do_not_drown_a_heading(encoding, rows):
    body = "".join(f"{row:04}.jpg;{row % 2}\r\n" for row in range(rows))
    for heading in HEADINGS[encoding].split():
        text = f"path;{heading}\r\n{body}"
        assert decode(text.encode(encoding), "t.csv", [])[0] == text


COCO = {
    "images": [{"id": 1, "file_name": "JPEGImages/Gebäude.jpg"}],
    "categories": [{"id": 1, "name": "Straße"}],
    "annotations": [{"image_id": 1, "category_id": 1}],
}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(COCO, ensure_ascii=False)),
        ("a.ann", "tool Jürgen Straße v JPEGImages/Gebäude P"),
        ("ImageSets/Main/Straße_train.txt", "Gebäude 1"),
    ],
)
def test_every_text_format_is_decoded(tmp_path, name, text, encoding):
    touch(tmp_path, "JPEGImages/Gebäude.jpg", name)
    (tmp_path / name).write_bytes(text.encode(encoding))
    collection = read(tmp_path)
    assert by_concept(collection) == {"Straße": "1"}
    assert encoding in collection.notes[0]


def test_a_wrong_guess_is_named_as_the_cause(tmp_path):
    touch(tmp_path, "a.jpg", "žąsis.jpg")
    table = tmp_path / "labels.csv"
    table.write_bytes("path,sky\nžąsis.jpg,1".encode("cp1257"))
    with pytest.raises(InputError, match=r"(?s)Cannot find 1 of.*not UTF-8.*CSV UTF-8"):
        read(table)

    table.write_bytes("path,žąsis\na.jpg,1".encode("cp1257"))
    collection = read(table)
    assert f'gives "{collection.concepts[0]}"' in collection.notes[0]
    with pytest.raises(InputError, match=r"no concept.*not UTF-8.*CSV UTF-8"):
        select_concepts(collection, "žąsis")
