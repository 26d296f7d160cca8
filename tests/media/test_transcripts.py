import pytest

from hlf.errors import InputError
from hlf.media.transcripts import Transcript, find_transcripts

SRT = "1\r\n00:00:00,000 --> 00:00:04,000\r\n<i>snow café</i>\r\nR&D road\r\n\r\n"
VTT = (
    "WEBVTT\n\nNOTE unspoken\n\nintro\n00:00.000 --> 00:04.000 align:start\n"
    "<v Ann>snow <00:00:01.000><c>café</c>\nR&amp;D road\n\nNOTE unspoken too\n\n"
    "outro\n00:10.000 --> 00:11.000\nend\n"
)


@pytest.mark.parametrize(("name", "text"), [("a.srt", SRT), ("a.vtt", VTT)])
def test_a_cues_words_are_shared_among_its_shots(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
    transcript = Transcript(tmp_path / name)
    spans = [(0, 1), (1, 9), (9, 10)]
    assert [transcript.between(*span) for span in spans] == ["snow", "café R&D road", ""]


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "a.srt").write_bytes(SRT.encode("latin-1"))
    with pytest.raises(InputError, match=r"a\.srt is not UTF-8"):
        Transcript(tmp_path / "a.srt")


def test_each_video_gets_its_own_transcript(tmp_path):
    for name in ("a.srt", "a.en.srt", "b.de.vtt", "b.en-GB.vtt", "c.mp4.SRT", "d.part2.srt"):
        (tmp_path / name).touch()
    found = find_transcripts(tmp_path / f"{stem}.mp4" for stem in "abcd")
    assert {video.stem: file.name for video, file in found.items()} == {
        "a": "a.srt",
        "b": "b.en-GB.vtt",
        "c": "c.mp4.SRT",
    }
