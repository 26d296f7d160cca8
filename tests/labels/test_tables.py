import os
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlf.errors import InputError
from hlf.files import write_csv
from tests.labels.label_files import by_concept, read, read_table, touch, write


def test_a_plain_table(tmp_path):
    text = "PATH,Split,video,Sky,007,todo\na.jpg,Train,v1,1,0,\n./b.jpg,,,,1,\nc.jpg,valid,v2,0,,\n"
    collection = read_table(tmp_path, text)
    assert by_concept(collection) == {"Sky": "1.0", "007": "01.", "todo": "..."}
    assert collection.keyframes[["path", "file", "split", "video"]].to_numpy().tolist() == [
        ["a.jpg", str(tmp_path / "a.jpg"), "train", "v1"],
        ["./b.jpg", str(tmp_path / "b.jpg"), "", ""],
        ["c.jpg", str(tmp_path / "c.jpg"), "val", "v2"],
    ]
    assert collection.notes == ()


@pytest.mark.parametrize(
    "words", ["yes no ?", "X 0 NA", "TRUE FALSE skip", "1.0 0.0 nan", "1,00 0,00 s", "P N S"]
)
def test_spellings_of_labels(tmp_path, words):
    text = "path;sky\na.jpg;{}\nb.jpg;{}\nc.jpg;{}".format(*words.split())
    assert by_concept(read_table(tmp_path, text)) == {"sky": "10."}


@pytest.mark.parametrize(
    "words",
    ["Sí No", "si N", "sim não", "oui non", "O N", "Ja Nein", "J N", "j nee", "V F", "tak nie"],
)
def test_yes_and_no_in_other_languages(tmp_path, words):
    text = "path,sky\na.jpg,{0}\nb.jpg,{1}\nc.jpg,{0}".format(*words.split())
    assert by_concept(read_table(tmp_path, text)) == {"sky": "101"}


@pytest.mark.parametrize("yes", ["P", "Y"])
def test_s_is_skipped_in_a_table_that_spells_yes_otherwise(tmp_path, yes):
    text = f"path,sky,rare\na.jpg,{yes},N\nb.jpg,N,S"
    assert by_concept(read_table(tmp_path, text)) == {"sky": "10", "rare": "0."}


def test_initials_of_people_are_no_labels(tmp_path):
    assert by_concept(read_table(tmp_path, "path,sky,by\na.jpg,1,J\nb.jpg,0,O")) == {"sky": "10"}


def test_a_stray_full_stop_makes_no_concept_but_names_keep_their_marks(tmp_path):
    text = 'path,class\na.jpg,sky.; misc.\nb.jpg,Sky\nc.jpg,"tench, Tinca tinca"'
    assert by_concept(read_table(tmp_path, text)) == {
        "sky": "110",
        "misc.": "100",
        "tench, Tinca tinca": "001",
    }


@pytest.mark.parametrize("words", ["1.000e+00 0E+00", "\uff11 \uff10", "✔\ufe0f 0\u200b"])
def test_labels_as_programs_and_other_keyboards_write_them(tmp_path, words):
    text = "path,sky\na.jpg,{}\nb.jpg,{}".format(*words.split())
    assert by_concept(read_table(tmp_path, text)) == {"sky": "10"}


def test_a_tag_that_looks_like_another_is_the_same(tmp_path):
    text = "path,tags\na.jpg,sky\nb.jpg,\uff53\uff4b\uff59\nc.jpg,sky\u200b"
    assert by_concept(read_table(tmp_path, text)) == {"sky": "111"}


def test_headings_with_units(tmp_path):
    row = read_table(tmp_path, "path,Start (s),End S,sky\na.jpg,0,1,1").keyframes.iloc[0]
    assert (row["start_s"], row["end_s"]) == (0, 1)


def test_minus_one_is_absent_where_nothing_else_is(tmp_path):
    collection = read_table(tmp_path, "path,sky\na.jpg,+1\nb.jpg,-1")
    assert by_concept(collection) == {"sky": "10"}
    assert "-1 is read as absent" in collection.notes[0]


def test_blank_may_mean_absent_but_skipped_never_does(tmp_path):
    text = "path,sky\na.jpg,\nb.jpg,\nc.jpg,S\na.jpg,x"
    assert by_concept(read_table(tmp_path, text, blank="absent")) == {"sky": "10."}


def test_notes_are_left_out_and_named(tmp_path):
    text = (
        ",id,path,sky,Notes,who,year,checked\n"
        "0,1,a.jpg,1,?,Ann,2007,1\n1,2,b.jpg,0,,Bo,,0\n2,3,c.jpg,0,,,,\n,,,,end of list,,,\n"
    )
    collection = read_table(tmp_path, text, ignore=["Checked"])
    assert by_concept(collection) == {"sky": "100"}
    assert collection.notes[0].endswith('one unnamed, "id", "Notes", "who", "year".')


@pytest.mark.parametrize(
    "text",
    [
        "path,tags\na.jpg,Sky; road;\nb.jpg,ROAD\nc.jpg,",
        'path,Keywords\na.jpg,"Sky, road"\nb.jpg,road\nc.jpg,',
        "path,concept\na.jpg,Sky\na.jpg,road\nb.jpg,road\nc.jpg,",
        "path,label\na.jpg,Sky|road\nb.jpg,road\nc.jpg,",
        "path,concept,label\na.jpg,Sky,1\nb.jpg,sky,0\na.jpg,road,P\nb.jpg,road,y\nc.jpg,sky,",
        "path,Sky,tags\na.jpg,1,road\nb.jpg,0,road\nc.jpg,,",
    ],
)
def test_tags_and_the_long_form(tmp_path, text):
    assert by_concept(read_table(tmp_path, text)) == {"Sky": "10.", "road": "11."}
    assert by_concept(read_table(tmp_path, text, blank="absent")) == {"Sky": "100", "road": "110"}


@given(st.lists(st.text("01.", min_size=3, max_size=3), min_size=1, max_size=4), st.randoms())
def test_the_long_form_in_any_order_equals_the_wide_one(tmp_path_factory, columns, random):
    expected = {f"c{i}": labels for i, labels in enumerate(columns)}
    rows = [
        f"{image}.jpg,{concept},{label.strip('.')}"
        for concept, labels in expected.items()
        for image, label in zip("abc", labels, strict=True)
    ] * 2
    random.shuffle(rows)
    found = read_table(tmp_path_factory.mktemp("long"), "\n".join(["path,concept,label", *rows]))
    assert by_concept(found.take(found.keyframes["path"].argsort().to_numpy())) == expected


def test_paths_typed_on_another_system(tmp_path):
    on_disk = unicodedata.normalize("NFD", "Été/Plage é.JPG")
    touch(tmp_path, on_disk, "back\\slash.jpg", "far/d.jpg")
    text = "path,sky\nété\\plage é.jpg,1\nback\\slash.jpg,0\nd.jpg,0"
    keyframes = read_table(tmp_path, text, images=tmp_path / "far").keyframes
    assert keyframes["path"][0] == "été\\plage é.jpg"
    assert keyframes["file"].tolist() == [
        str(tmp_path / name) for name in (on_disk, "back\\slash.jpg", "far/d.jpg")
    ]


def test_a_name_that_is_not_unicode_is_found_as_hlf_writes_it(tmp_path):
    touch(tmp_path, name := os.fsdecode(b"caf\xe9.jpg"))
    write_csv(tmp_path / "labels.csv", pd.DataFrame({"path": [name], "sky": [1]}, dtype=object))
    assert read(tmp_path).keyframes["file"][0] == str(tmp_path / name)


def test_awkward_concept_names_stay_as_they_are(tmp_path):
    collection = read_table(tmp_path, "path,'=1+1,tag,<b>,../x,label\na.jpg,1,1,0,0,1")
    assert collection.concepts == ("=1+1", "tag", "<b>", "../x", "label")


def test_letter_case_is_not_guessed_between_two_files(tmp_path):
    touch(tmp_path, "Ab.jpg", "aB.jpg")
    with pytest.raises(InputError, match="Cannot find 1 of"):
        read_table(tmp_path, "path,sky\nab.jpg,1\nAb.jpg,0")


def test_shots_of_a_video_file(tmp_path):
    touch(tmp_path, "videos/v.mp4", "out/k.jpg")
    text = "path;video;shot;start_s;end_s;sky\nk.jpg;..\\videos\\v.mp4;007;1,234;0:01:02,5;\n"
    write(tmp_path / "out/labels.csv", text)
    row = read(tmp_path / "out").keyframes.iloc[0]
    assert row["video"] == row["source"] == str(tmp_path / "videos/v.mp4")
    assert (row["shot"], row["start_s"], row["end_s"]) == ("007", 1.234, 62.5)


@pytest.mark.parametrize("time", ["1234.5", "1,234.5", "1.234,5", "1\xa0234,5", "20:34.5"])
def test_times_with_grouped_digits(tmp_path, time):
    keyframes = read_table(tmp_path, f"path\tstart_s\tsky\na.jpg\t{time}\t1").keyframes
    assert keyframes["start_s"][0] == 1234.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,sky\na.jpg,1\nb.jpg,O\nc.jpg,0", 'row 3, column "sky": "O" is no label'),
        ("path,sky\na.jpg,S\nb.jpg,N", 'row 2.*"S" could mean yes .* or skipped'),
        ("path,sky\na.jpg,s\nb.jpg,", 'row 2.*"s" could mean yes'),
        ("path,sky,sea\na.jpg,1,não\nb.jpg,0,S", 'row 3, column "sea": "S" could mean yes'),
        ("path,sky\na.jpg,sí\nb.jpg,S\nc.jpg,0", 'row 3.*"S" could mean yes'),
        ("path,concept,label\na.jpg,sky,N\nb.jpg,sky,S", 'row 3.*"S" could mean yes'),
        ("path,sky\na.jpg,Y\nb.jpg,N\nc.jpg,O", 'row 4.*"O" is no label'),
        ("path,sky\na.jpg,x\nb.jpg,\nc.jpg,xx", 'row 4, column "sky": "xx"'),
        ("path,sky\na.jpg,1\nb.jpg,0.5", 'row 3, column "sky": "0.5"'),
        ("path,sky,sea\na.jpg,1,0\nb.jpg,-1,1", 'row 3.*"-1" could mean absent or not judged'),
        ("path,sky\na.jpg,1\nb.jpg,-", 'row 3.*"-" could mean'),
        ("path,sky\na.jpg,✓\nb.jpg,x", "row 3.*beside ticks"),
        ("path,sky\na.jpg,1\n\n./a.jpg,0", '"sky" is present in .*row 2, but absent in .*row 4'),
        ("path,concept,label\na.jpg,sky,0\na.jpg,SKY,1", "present in .*row 3, but .*row 2"),
        ("path,concept,label\na.jpg,,1\nb.jpg,sky,1", "row 2.*names no concept"),
        ("path,split,sky\na.jpg,train,1\na.jpg,test,1", '"train" in .*row 2.*"test" in .*row 3'),
        ("path,split,sky\na.jpg,tset,1", 'row 2.*"tset" is no split'),
        ("path,concept,seen\na.jpg,sky,0", '"seen" seems to hold labels'),
        ('path,tags\na.jpg,sky; sea\nb.jpg,"sea, sun"', "row 3.*one concept or several"),
        ("path,sky\na.jpg,1\n,0", "row 3.*names no file"),
        ("path,sky\nx.jpg,1\na.jpg,0\ny/z.jpg,0", '(?s)2 of the 3.*row 2: "x.jpg".*row 4'),
        ("path,sky\nclip.mp4,1", "row 2.*is a video"),
        ("path,sky,SKY\na.jpg,1,1", 'two columns named "SKY"'),
        ("path,sky,\na.jpg,1,1\nb.jpg,0,0\nc.jpg,0,1", "under no heading"),
        ("path,who\na.jpg,Ann", 'no labels in its other columns \\("who"\\)'),
        ("path,split\na.jpg,test", "has no labels"),
        ("path,tags\na.jpg,\nb.jpg,;", "names no concept"),
        ("path,sky\n", "no rows"),
    ],
)
def test_faults_are_named_with_their_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(tmp_path, text)
