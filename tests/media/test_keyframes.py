from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from hlf.media.bars import without_bars
from hlf.media.keyframes import save_keyframes
from hlf.media.pictures import displayed
from hlf.media.video import Video
from tests.media.videos import hold, scene, slide_show, write_video

PICTURE = scene(0)


def pictures(path):
    saved = save_keyframes(Video(path), path.parent)
    return [np.asarray(Image.open(path.parent / keyframe.name)) for keyframe in saved]


def error(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(int) - expected).mean()


def test_a_keyframe_is_the_middle_and_a_long_shot_has_several(tmp_path):
    path = slide_show(tmp_path / "a.mp4", [scene(1), scene(2)], [2, 24], size=(64, 48), rate=5)
    saved = save_keyframes(Video(path), tmp_path)
    assert [(k.shot, k.time_s) for k in saved] == [(0, 1), (1, 6), (1, 14), (1, 22)]


def test_a_keyframe_avoids_a_flash(tmp_path):
    frames = hold(PICTURE, 2)
    frames[24:27] = [np.full_like(PICTURE, 255)] * 3
    (found,) = pictures(write_video(tmp_path / "a.mp4", frames))
    assert error(found, PICTURE) < 5


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_the_display_matrix_is_applied(tmp_path, quarter_turns, mirrored):
    def turn(stream):
        stream.set_display_rotation(90 * quarter_turns, hflip=mirrored)

    (found,) = pictures(write_video(tmp_path / "a.mp4", [PICTURE] * 3, setup=turn))
    expected = np.rot90(PICTURE, quarter_turns)
    assert error(found, expected[:, ::-1] if mirrored else expected) < 5


@pytest.mark.parametrize(
    ("stored", "aspect", "shown"),
    [((160, 120), Fraction(3, 2), (240, 120)), ((1440, 1080), Fraction(4, 3), (960, 540))],
)
def test_pixels_become_square(tmp_path, stored, aspect, shown):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = aspect

    (found,) = pictures(slide_show(tmp_path / "a.mp4", [PICTURE], 0.04, stored, setup=stretch))
    assert found.shape[1::-1] == shown


@pytest.mark.parametrize(
    ("matrix", "full_range", "size", "red_weight", "blue_weight"),
    [
        (1, False, (64, 48), 0.2126, 0.0722),
        (6, True, (64, 48), 0.299, 0.114),
        (9, False, (64, 48), 0.2627, 0.0593),
        (2, False, (64, 48), 0.299, 0.114),
        (2, False, (1280, 720), 0.2126, 0.0722),
    ],
)
def test_the_colour_matrix_and_range_are_heeded(matrix, full_range, size, red_weight, blue_weight):
    red, green, blue = colour = (220, 40, 90)
    y = red_weight * red + blue_weight * blue + (1 - red_weight - blue_weight) * green
    yuv = np.array([y, (blue - y) / (2 - 2 * blue_weight), (red - y) / (2 - 2 * red_weight)])
    scale, offset = (255, 0) if full_range else (np.array([219, 224, 224]), 16)
    yuv = yuv * scale / 255 + np.array([offset, 128, 128])
    planes = np.tile(yuv.round().astype(np.uint8)[:, None, None], (1, size[1], size[0]))
    frame = av.VideoFrame.from_ndarray(planes, format="yuv444p")
    frame.colorspace, frame.color_range = matrix, 2 if full_range else 1
    assert displayed(frame, 1, 960).getpixel((9, 9)) == pytest.approx(colour, abs=2)


def test_hdr_white_is_bright():
    """PQ puts a white sheet of paper at 58% of its range, which unconverted is a dull grey."""
    frame = av.VideoFrame(64, 48, "yuv444p10le")
    for plane, value in zip(frame.planes, (64 + 0.58 * 876, 512, 512), strict=True):
        plane.update(np.full(plane.buffer_size // 2, value, np.uint16))
    frame.colorspace, frame.color_primaries, frame.color_trc = 9, 9, 16
    assert min(displayed(frame, 1, 960).getpixel((9, 9))) > 170


@pytest.mark.parametrize("flags", ["+ildct+ilme", "0"], ids=["marked", "unmarked"])
def test_combs_are_removed(tmp_path, flags):
    combed = PICTURE.copy()
    combed[1::2] = np.roll(PICTURE, 8, axis=1)[1::2]
    path = write_video(tmp_path / "a.mp4", [combed] * 3, options={"flags": flags, "crf": "12"})
    (found,) = pictures(path)
    assert error(found[1:], found[:-1]) < 0.3 * error(combed[1:], combed[:-1])


@pytest.mark.parametrize(
    "margins", [(21, 21, 0, 0), (0, 0, 30, 30), (14, 14, 22, 22), (10, 30, 0, 0), (0, 0, 170, 170)]
)
@pytest.mark.parametrize("gain", [1, 0.15])
def test_bars_are_cut(tmp_path, margins, gain):
    picture = (PICTURE * gain).astype(np.uint8)
    framed = np.pad(picture, (margins[:2], margins[2:], (0, 0)))
    (found,) = pictures(write_video(tmp_path / "a.mp4", [framed] * 3))
    assert error(found, picture) < 5


def test_a_bar_with_subtitles_is_cut():
    framed = np.pad(PICTURE, ((24, 24), (0, 0), (0, 0)))
    framed[150:160, 40:120:2] = 255
    assert without_bars(Image.fromarray(framed)).size == (160, 120)


def test_dark_scenes_stay_whole():
    y, x = np.mgrid[:120, :160]
    radius = np.hypot(x - 80, y - 60)
    black, moon, skyline, vignette = 0 * x, radius < 45, y > 40, np.clip(1 - radius / 55, 0, 1)
    dusk = np.clip(0.3 - np.abs(y - 60) / 120, 0, 1)
    for lit in (black, moon, skyline, vignette, dusk, 0.08 + black):
        picture = Image.fromarray((PICTURE * lit[..., None]).astype(np.uint8))
        assert without_bars(picture).size == (160, 120)
