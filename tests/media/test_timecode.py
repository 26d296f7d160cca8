from fractions import Fraction
from itertools import product

import av
import numpy as np
import pytest

from hlf.media.video.timecode import Clock, Timecode, read_clock

NTSC = Fraction(30000, 1001)


@pytest.mark.parametrize(("rate", "per_second", "skipped"), [(NTSC, 30, 2), (2 * NTSC, 60, 4)])
def test_drop_frame_numbers_equal_those_found_by_counting(rate, per_second, skipped):
    labels = [
        Timecode(0, minute, second, frame)
        for minute, second, frame in product(range(12), range(60), range(per_second))
        if minute % 10 == 0 or second or frame >= skipped
    ]
    clock = Clock(rate, Timecode(drop_frame=True))
    assert [clock.time_s(label) * rate for label in labels] == list(range(len(labels)))


@pytest.mark.parametrize(
    ("rate", "start", "label", "frames"),
    [
        (NTSC, None, "01:00:00;02", 107_894),
        (NTSC, None, "01:00:00:02", 108_002),
        (NTSC, "00:00:59;29", "00:01:00:02", 1),  # the file's counting holds
        (NTSC, "23:59:59;29", "00;00;00;01", 2),
        (Fraction(24000, 1001), "01:00:00:00", "01:01:00:00", 1440),
        (Fraction(25), "10:00:00:00", "10:01:00;00", 1500),  # no label is dropped at this rate
        (Fraction(50), "23:59:59:40", "00:00:01:00", 60),
    ],
)
def test_time_from_the_first_frame(rate, start, label, frames):
    clock = Clock(rate, start and Timecode.parse(start))
    assert clock.time_s(Timecode.parse(label)) == frames / rate


@pytest.mark.parametrize(
    ("start", "label", "message"),
    [
        ("00:00:00;00", "00:01:00;01", "skips this label"),
        ("00:00:00:00", "00:00:01;00", "counts every frame"),
        ("00:00:00:00", "00:00:01:30", "0 to 29"),
        ("00:00:00:00", "24:00:00:00", "hours end at 23"),
    ],
)
def test_labels_that_name_no_frame(start, label, message):
    with pytest.raises(ValueError, match=message):
        Clock(NTSC, Timecode.parse(start)).time_s(Timecode.parse(label))


@pytest.mark.parametrize("name", ["v.mov", "v.mp4", "v.mxf", "v.mkv", "v.ts"])
def test_the_start_is_found_where_each_format_keeps_it(tmp_path, name):
    start = "01:00:00;02"
    with av.open(tmp_path / name, "w") as container:
        options = {"gop_timecode": start} if name == "v.ts" else {}
        container.metadata["timecode"] = start
        stream = container.add_stream("mpeg2video", NTSC, options, width=64, height=48)
        for _ in range(6):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), "u1"))))
        container.mux(stream.encode())
    clock = read_clock(tmp_path / name)
    assert (clock.rate, str(clock.start)) == (NTSC, start)
