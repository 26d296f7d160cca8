import av
import numpy as np
import pytest

from hlf.collection import Collection, Skipped
from hlf.errors import InputError
from hlf.extraction.videos import reading as videos
from tests.labels.label_files import by_concept, read, touch, write

# Each video: shots of 0-4, 4-6 and 6-90 s, the last with two keyframes.
SHOTS = [(0, 4, 2), (4, 6, 5), (6, 90, 27), (6, 90, 69)]


@pytest.fixture
def read_ranges(tmp_path, monkeypatch):
    def read_videos(inputs, cache, reference, observer):
        rows = [
            (given, f"{file}/{time}.jpg", str(file), start, end, time)
            for given, file in inputs
            for start, end, time in {"cut.mp4": SHOTS[:1], "bad.mp4": []}.get(given, SHOTS)
        ]
        names = ("path", "file", "video", "start_s", "end_s", "time_s")
        columns = {name: [row[i] for row in rows] for i, name in enumerate(names)}
        damaged = [given for given, _ in inputs if given in ("cut.mp4", "bad.mp4")]
        return Collection.of(columns, skipped=[Skipped(given, "damaged") for given in damaged])

    monkeypatch.setattr(videos, "read_videos", read_videos)
    touch(tmp_path, "v.mp4", "w.mp4", "cut.mp4", "bad.mp4")
    return lambda text, **options: read(write(tmp_path / "ranges.csv", text), **options)


def test_without_labels_the_rest_of_a_listed_video_is_absent(read_ranges):
    collection = read_ranges(
        "Video,Start,End,Concept,Split\n"
        "v.mp4,0,4.004,sky,train\n./v.mp4,0:00:20,0:30,Sky; sea,\nw.mp4,,,,test\n"
    )
    assert by_concept(collection) == {"sky": "10100000", "sea": "00100000"}
    assert collection.keyframes["split"].tolist() == ["train"] * 4 + ["test"] * 4
    assert "taken as absent" in collection.notes[0]


def test_a_shot_touched_between_its_keyframes_is_not_judged(read_ranges):
    text = "video,start,end,concept\nv.mp4,1,4.5,sky\nv.mp4,30,40,sea\nv.mp4,30,91,sun"
    assert by_concept(read_ranges(text)) == {"sky": "1.00", "sea": "00..", "sun": "0001"}


def test_with_labels_the_rest_is_not_judged(read_ranges):
    text = "video,start_s,end_s,concept,label\nv.mp4,0,4,sky,1\nv.mp4,4,6,sky,0\nv.mp4,60,90,sky,S"
    assert by_concept(read_ranges(text)) == {"sky": "10.."}
    assert by_concept(read_ranges(text, blank="absent")) == {"sky": "100."}


@pytest.mark.parametrize("end", ["69.5", "69,5", "69.5 s", "1:09.5", "0:01:09.500", "00:01:09,5"])
def test_spellings_of_times(read_ranges, end):
    assert by_concept(read_ranges(f"video;start;end;concept\nv.mp4;69;{end};sky")) == {
        "sky": "0001"
    }


def test_damaged_videos_are_passed_on(read_ranges):
    collection = read_ranges("video,start,end,concept\nbad.mp4,0,9,sky\ncut.mp4,0,60,sky")
    assert by_concept(collection) == {"sky": "1"}
    assert [item.path for item in collection.skipped] == ["bad.mp4", "cut.mp4"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("v.mp4,0,1:30:00,sky,1,", "row 3.*beyond the video's end at 90.0 s"),
        ("v.mp4,90.2,90.5,sky,1,", "row 3.*beyond the video's end"),
        ("v.mp4,9,8,sky,1,", "row 3.*not after the range's start"),
        ("v.mp4,,8,sky,1,", "row 3.*needs a start"),
        ("v.mp4,-1,8,sky,1,", "row 3.*no clear time"),
        ("v.mp4,0,0:75,sky,1,", "row 3.*no clear time"),
        ("v.mp4,0,0:00:00:08:12,sky,1,", "row 3.*no clear time"),
        ('v.mp4,0,"1,234",sky,1,', "row 3.*no clear time"),
        ("v.mp4,3,9,SKY,0,", "at 3 s.*present in .*row 2, but absent in .*row 3"),
        ("v.mp4,9,12,sky,1,test", '"train" in .*row 2.*"test" in .*row 3'),
        ("x.mp4,0,1,sky,1,", 'row 3: "x.mp4"'),
    ],
)
def test_faults_are_named_with_their_row(read_ranges, row, message):
    with pytest.raises(InputError, match=message):
        read_ranges(f"video,start,end,concept,label,split\nv.mp4,0,4,sky,1,train\n{row}")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("v.mp4,4,6,", "names no concept, but the row has times"),
        ("v.mp4,4,,;", "names no concept, but the row has times"),
        ('v.mp4,4,6,""""', "names no concept, but the row has times"),
        (",4,6,", "names no file, but the row has times"),
        ('v.mp4,4,6,"snow, road"', "one concept or several"),
        ("v.mp4,4,6,sky?", "present or not judged"),
    ],
)
@pytest.mark.parametrize("label", ["", ",label"])
def test_a_range_must_say_what_it_shows(read_ranges, row, message, label):
    with pytest.raises(InputError, match=f"row 3.*{message}"):
        read_ranges(f"video,start,end,concept{label}\nv.mp4,0,4,sky\n{row}")


def test_concepts_as_people_type_them(read_ranges):
    collection = read_ranges(
        "video,start,end,concept\nv.mp4,0,4,sky.\nv.mp4,4,6,Sky!; stop  sign\n"
        'v.mp4,6,30,"Washington, D.C.;"\nv.mp4,60,90,"stop sign,"'
    )
    assert by_concept(collection) == {
        "sky": "1100",
        "stop sign": "0101",
        "Washington, D.C.": "0010",
    }


def test_a_label_judges_each_concept_of_its_row(read_ranges):
    text = "video,start,end,concept,label\nv.mp4,0,4,sky; sea,1\nv.mp4,4,6,sea.,0"
    assert by_concept(read_ranges(text)) == {"sky": "1...", "sea": "10.."}


def test_a_range_that_starts_on_a_keyframe_covers_it_however_it_is_rounded(read_ranges):
    text = "video,start,end,concept\nv.mp4,27.0004,69.0004,sky"
    assert by_concept(read_ranges(text)) == {"sky": "0010"}


def test_labels_under_another_heading_are_not_all_taken_as_present(read_ranges):
    with pytest.raises(InputError, match='"seen" seems to hold labels'):
        read_ranges("video,start,end,concept,seen\nv.mp4,0,4,sky,no")


@pytest.fixture(scope="module")
def tape(tmp_path_factory):
    """Three shots of two seconds, at 10 frames a second from timecode 10:00:00:00."""
    path = tmp_path_factory.mktemp("tape") / "v.mov"
    with av.open(path, "w") as container:
        container.metadata["timecode"] = "10:00:00:00"
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
        for colour in np.repeat([[200, 60, 60], [60, 90, 220], [90, 220, 90]], 20, axis=0):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), colour, np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_log(tape, rows):
    return read(write(tape.with_name("log.csv"), f"video,start,end,concept\n{rows}"))


@pytest.mark.parametrize("times", ["2,4", "10:00:02:00,10:00:04:00", "10:00:02;00,0:04"])
def test_ranges_label_the_shots_of_a_real_video(tape, times):
    collection = read_log(tape, f"v.mov,{times},sky")
    assert by_concept(collection) == {"sky": "010"}
    assert set(collection.keyframes["source"]) == {str(tape)}


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ("00:00:02:00,00:00:04:00", "beyond the video's end.*starts at timecode 10:00:00:00"),
        ("09:59:59:00,10:00:04:00", "not after.*starts at timecode 10:00:00:00"),
        ("10:00:02:00,10:00:03:24", "frames 0 to 9"),
        ("10:00:02,10:00:04", "timecode with its frames"),
    ],
)
def test_timecode_that_the_video_lacks(tape, times, message):
    with pytest.raises(InputError, match=f"row 2.*{message}"):
        read_log(tape, f"v.mov,{times},sky")


def test_timecode_in_an_unreadable_video_stops_nothing(tape):
    write(tape.with_name("bad.mov"), "no video")
    collection = read_log(tape, "bad.mov,10:00:00:00,10:00:02:00,sky\nv.mov,4,6,sky")
    assert by_concept(collection) == {"sky": "001"}
    assert [item.path for item in collection.skipped] == ["bad.mov"]
