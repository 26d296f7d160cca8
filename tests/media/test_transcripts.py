import unicodedata
from fractions import Fraction

import av
import pytest

from hlf.collection import Collection
from hlf.extraction.videos.spoken import add_transcripts
from hlf.media.video.subtitles import find_subtitles
from tests.media.videos import hold, scene, write_video

SRT = "1\r\n00:00:00,000 --> 00:00:04,000\r\n<i>snow café</i>\r\nR&D road\r\n\r\n"
VTT = (
    "WEBVTT\n\nNOTE unspoken\n\nintro\n00:00.000 --> 00:04.000 align:start\n"
    "<v Ann>snow <00:00:01.000><c>café</c>\nR&amp;D road\n\nNOTE unspoken too\n\n"
    "outro\n00:10.000 --> 00:11.000\nend\n"
)
ASS = (
    "[Script Info]\nScriptType: v4.00+\n\n[V4+ Styles]\n\n[Events]\n"
    "Comment: 0,0:00:00.00,0:00:04.00,Default,,0,0,0,,unspoken\n"
    "Dialogue: 0,0:00:00.00,0:00:04.00,Default,,0,0,0,,{\\i1}snow café\\NR&D road\n"
)


def spoken(folder, *bounds, video="a.mkv"):
    """The words between each two times, and the notes."""
    names = [str(folder / video)] * (len(bounds) - 1)
    columns = {"source": names, "start_s": bounds[:-1], "end_s": bounds[1:]}
    found = add_transcripts(Collection.of({"path": names, "file": names, **columns}))
    return found.keyframes.text.tolist(), found.notes


def srt(*texts):
    """A second for each text."""
    cues = (f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{t}\n" for n, t in enumerate(texts))
    return "\n".join(cues)


@pytest.mark.parametrize(("name", "text"), [("a.srt", SRT), ("a.vtt", VTT), ("a.ass", ASS)])
def test_a_cues_words_are_shared_among_its_shots(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
    assert spoken(tmp_path, 0, 1, 9, 10) == (["snow", "café R&D road", ""], ())


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-16", "café crème près de la forêt"),
        ("cp1252", "Un café crème, s'il vous plaît, près de la forêt enneigée"),
        ("cp1251", "Сегодня в горах идёт сильный снег, и дорога закрыта"),  # noqa: RUF001
    ],
)
def test_another_encoding_is_read_and_named(tmp_path, encoding, text):
    (tmp_path / "a.srt").write_bytes(srt(text).encode(encoding))
    words, (note,) = spoken(tmp_path, 0, 1)
    assert words == [text]
    assert "a.srt" in note
    assert encoding in note.lower()


def test_words_keep_their_own_times(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT\n\n00:00.000 --> 00:09.000\n"
        "one<00:00:00.300><c> two</c><00:00:00.600><c> three</c>\n"
        "<00:07.000>four <00:07.500>five\n"
    )
    assert spoken(tmp_path, 0, 1, 7, 8, 9)[0] == ["one two three", "", "four five", ""]


@pytest.mark.parametrize(
    "shown",
    [
        ["a b", "a b\nc", "c\nd e", "d e"],
        ["a b", "a b\nc", "a b\nc\nd e", "c\nd e"],
        ["a b", "a b c", "a b c d e", "a b c d e"],
    ],
    ids=["two lines", "three lines", "growing"],
)
def test_rolling_captions_give_each_word_once(tmp_path, shown):
    (tmp_path / "a.srt").write_text(srt(*shown))
    assert spoken(tmp_path, 0, 1, 2, 3, 4)[0] == ["a b", "c", "d e", ""]


@pytest.mark.parametrize("name", ["a.srt", "a.vtt"])
def test_a_number_on_a_line_of_its_own_is_a_word(tmp_path, name):
    vtt = "WEBVTT\n\n00:00.000 --> 00:01.000\nin\n1984\n\n00:01.000 --> 00:02.000\nor\n2001"
    (tmp_path / name).write_text(vtt if name == "a.vtt" else srt("in\n1984", "or\n2001"))
    assert spoken(tmp_path, 0, 1, 2)[0] == ["in 1984", "or 2001"]


def test_what_is_said_twice_counts_twice(tmp_path):
    said = ["No", "No", "No way", "Go on"]
    (tmp_path / "a.srt").write_text(srt(*said))
    assert spoken(tmp_path, 0, 1, 2, 3, 4)[0] == said


@pytest.mark.parametrize("content", [b"<html>Not found</html>", bytes(range(256)) * 9, None])
def test_a_bad_file_is_named_and_the_next_is_read(tmp_path, content):
    bad = tmp_path / "a.srt"
    bad.mkdir() if content is None else bad.write_bytes(content)
    (tmp_path / "a.de.srt").write_text(srt("Schnee"))
    words, notes = spoken(tmp_path, 0, 1)
    assert words == ["Schnee"]
    assert str(bad) in notes[-1]


def test_a_track_of_text_is_read_english_first(tmp_path):
    film = write_video(tmp_path / "film.mp4", hold(scene(0), 2))
    with av.open(film) as source, av.open(tmp_path / "a.mkv", "w") as output:
        picture, packets = output.add_stream_from_template(source.streams.video[0]), []
        for language, lines in {"ger": ("Schnee", "Weg"), "eng": ("<i>snow</i>", "road")}.items():
            (tmp_path / "lines.txt").write_text(srt(*lines))
            with av.open(tmp_path / "lines.txt") as text:
                track = output.add_stream_from_template(text.streams[0])
                track.metadata["language"], track.time_base = language, Fraction(1, 1000)
                packets += [(track, packet) for packet in text.demux() if packet.size]
        packets += [(picture, packet) for packet in source.demux() if packet.size]
        for stream, packet in packets:
            packet.stream = stream
            output.mux(packet)
    assert spoken(tmp_path, 0, 1, 2) == (["snow", "road"], ())


def test_each_video_gets_its_own_subtitles(tmp_path):
    expected = {
        "a": ["a.srt", "a.en.srt"],
        "b": ["b.en-GB.vtt", "b.de.vtt", "b.en.forced.srt"],
        "c": ["c.mp4.SRT"],
        "d": [],
        "e": ["e.en.sdh.srt"],
        "e.two": ["e.two.srt"],
        "é": [unicodedata.normalize("NFD", "É.srt")],
    }
    for stem, names in expected.items():
        for name in (f"{stem}.mp4", "d.part2.srt", *names):
            (tmp_path / name).touch()
    found = find_subtitles(tmp_path / f"{stem}.mp4" for stem in expected)
    assert {video.stem: [file.name for file in files] for video, files in found.items()} == expected
