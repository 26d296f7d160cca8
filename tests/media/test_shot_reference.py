from pathlib import Path

import pytest

from hlf.errors import InputError
from hlf.media.shots.reference import GivenShot, ShotReference

COLLECTION = """<?xml version"1.0" encoding="UTF-8">
<VideoFileList><VideoFile><id>93</id><filename>BG_1.mpg</filename></VideoFile></VideoFileList>"""


def segment(name, point, duration, inner=""):
    return (
        f'<VideoSegment id="{name}"><MediaTime><MediaTimePoint>{point}</MediaTimePoint>'
        f"<MediaDuration>{duration}</MediaDuration></MediaTime>{inner}</VideoSegment>"
    )


def mpeg7(*segments):
    return (
        '<Mpeg7 xmlns="urn:mpeg:mpeg7:schema:2001"><Video id="93"><MediaLocator>'
        "<MediaUri>BG_1.mpg</MediaUri></MediaLocator><TemporalDecomposition>"
        f"{''.join(segments)}</TemporalDecomposition></Video></Mpeg7>"
    )


def shots(folder, files, video="BG_1.mpg"):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="latin-1")
    return ShotReference(folder).shots_of(Path(video))


@pytest.mark.parametrize("collection", [{}, {"collection.xml": COLLECTION}])
@pytest.mark.parametrize("name", ["93.mp7.xml", "TRECVID2007_93.mp7.xml", "BG_1.mp7.xml"])
def test_mpeg7_keeps_its_ids_and_drops_subshots(tmp_path, name, collection):
    subshot = segment("shot93_1_1", "T00:00:00:0F25", "PT1S")
    document = mpeg7(
        segment("shot93_1", "T00:00:00:0F25", "PT00H01M13S15N25F", subshot),
        segment("shot93_7", "T01:00:16:4500F30000", "PT1500N30000F"),
    )
    assert shots(tmp_path, {name: document, **collection}) == [
        GivenShot("shot93_1", 0, 73.6),
        GivenShot("shot93_7", 3616.15, 3616.2),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("BG_1.msb", "Begin and end frames -\nby Quénot, 2007\n0 30\n31 31\n"),
        ("BG_1.mpg.msb", "0\t30\r\n\r\n31\t31\r\n"),
        ("bg_1.msb.csv", "0,30\n31,31"),
    ],
)
def test_msb_rows_are_numbered_shots_of_the_collections_video(tmp_path, name, text):
    assert shots(tmp_path, {name: text, "collection.xml": COLLECTION}) == [
        GivenShot("shot93_1", 0, 31, in_frames=True),
        GivenShot("shot93_2", 31, 32, in_frames=True),
    ]


def test_v3c_keeps_zeros_and_counts_from_frame_0(tmp_path):
    rows = "startframe\tstarttime\tendframe\tendtime\n0\t0.5\t99\t4.46\n100\t4.5\t149\t6.46\n"
    assert shots(tmp_path, {"00615.tsv": rows}, "00615.mp4") == [
        GivenShot("shot00615_1", 0, 4),
        GivenShot("shot00615_2", 4, 6),
    ]


def test_the_six_column_msb_names_its_shots(tmp_path):
    rows = "v_a IC1_1 1 737 0.000000 24.5\nv_b IC2_1 1 30 0.0 1.0\n"
    assert shots(tmp_path, {"IC1.msb": rows}, "IC1.mp4") == [GivenShot("IC1_1", 0, 24.5)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("BG_1.msb", "prose\n0 30\n31 forty\n", r"BG_1\.msb, line 3"),
        ("BG_1.msb", "prose\n0 3O\n31 40\n", "line 2"),
        ("BG_1.msb", "0 30\nmore prose\n", "line 2"),
        ("BG_1.msb", "0 30\n50 40\n", "line 2: the shot ends before"),
        ("BG_1.msb", "only prose\n", "lists no shots"),
        ("BG_1.tsv", "0 0 9 1\n10 1\n", "line 2"),
        ("BG_1.mp7.xml", "<a>\n<b></a>", r"BG_1\.mp7\.xml is not well-formed.*line 2"),
        ("BG_1.mp7.xml", mpeg7(segment("shot1_4", "T00:00:01:3F0", "PT1S")), "shot1_4"),
        ("BG_1.mp7.xml", mpeg7(*[segment("s", "T00:00:01", "PT1S")] * 2), "several shots"),
        ("BG_1.mp7.xml", '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "entities"),
        ("notes.txt", "", "holds no shot reference"),
    ],
)
def test_a_malformed_reference_is_reported(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        shots(tmp_path, {name: text})


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "BG_1.mp7.xml").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    with pytest.raises(InputError, match="64 MiB"):
        shots(tmp_path, {})


def test_real_samples(shared):
    reference = ShotReference(shared / "trecvid/samples/trecvid")
    assert len(reference.shots_of(Path("iacc3_39238.mp4"))) == 873
    assert reference.shots_of(Path("quoted.mpg"))[1] == GivenShot("shotquoted_2", 31, 344, True)
