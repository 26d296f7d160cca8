import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from hlf.media.shots.keyframes import save_keyframes
from hlf.media.video.decoding import Video
from hlf.media.video.pictures import displayed, without_bars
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
        (3, False, (64, 48), 0.299, 0.114),
        (12, False, (64, 48), 0.2126, 0.0722),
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


def flat_frame(yuv, size=(64, 48), **tags):
    """10-bit 4:2:0 in limited range, from luma in [0, 1] and chroma in [-0.5, 0.5]."""
    frame = av.VideoFrame(*size, "yuv420p10le")
    levels = np.multiply(yuv, (876, 896, 896)) + np.array((64, 512, 512))
    for plane, level in zip(frame.planes, levels.round(), strict=True):
        plane.update(np.full(plane.buffer_size // 2, level, np.uint16))
    for name, value in tags.items():
        setattr(frame, name, value)
    return frame


def test_matrices_that_the_scaler_lacks_are_undone():
    red, green, blue = np.array(colour := (220, 40, 90)) / 255
    ycgco = (red + 2 * green + blue) / 4, (2 * green - red - blue) / 4, (red - blue) / 2
    light = ((np.array([red, green, blue]) + 0.099) / 1.099) ** (1 / 0.45)
    y = 1.099 * (light @ (0.2627, 0.678, 0.0593)) ** 0.45 - 0.099
    for matrix, yuv in {8: ycgco, 10: (y, (blue - y) / 1.9404, (red - y) / 0.9936)}.items():
        shown = displayed(flat_frame(yuv, colorspace=matrix), 1, 960)
        assert shown.getpixel((9, 9)) == pytest.approx(colour, abs=3)


def test_hdr_white_is_bright_and_colours_keep_their_hue():
    """PQ puts a white sheet of paper at 58% of its range, which unconverted is a dull grey."""

    def shown(red, green, blue):
        y = 0.2627 * red + 0.678 * green + 0.0593 * blue
        yuv = y, (blue - y) / 1.8814, (red - y) / 1.4746
        frame = flat_frame(yuv, (63, 47), colorspace=9, color_primaries=9, color_trc=16)
        return displayed(frame, 1, 960).getpixel((9, 9))

    white, orange = shown(0.58, 0.58, 0.58), shown(0.5, 0.42, 0.3)
    assert min(white) > max(170, max(white) - 4)
    assert orange[0] > orange[1] + 20 > orange[2] + 40


def test_a_palette_that_is_sent_once_colours_every_keyframe(tmp_path):
    stills = [Image.fromarray(scene(seed)) for seed in (1, 2)]
    both = Image.fromarray(np.vstack(stills)).quantize(256)
    palette = np.insert(np.reshape(both.getpalette(), (256, 3)), 0, 255, axis=1).astype(np.uint8)
    with av.open(path := tmp_path / "a.avi", "w") as container:
        stream = container.add_stream("rawvideo", 25, width=160, height=120, pix_fmt="pal8")
        for indices in np.split(np.asarray(both), 2):
            for _ in range(15):
                frame = av.VideoFrame.from_ndarray((indices, palette), format="pal8")
                container.mux(stream.encode(frame))
    expected = np.split(np.asarray(both.convert("RGB")), 2)
    assert [error(*pair) < 4 for pair in zip(pictures(path), expected, strict=True)] == [True] * 2


@pytest.mark.parametrize(
    ("tracks", "film"),
    [
        ([((320, 240), 1, True), ((160, 120), 9, False)], 1),
        ([((160, 120), 9, False), ((160, 120), 9, True)], 1),
        ([((160, 120), 9, False), ((80, 60), 9, True)], 0),
    ],
    ids=["cover", "default", "preview"],
)
def test_the_film_is_the_largest_moving_track_or_the_default(tmp_path, tracks, film):
    with av.open(path := tmp_path / "a.mkv", "w") as container:
        streams = [container.add_stream("mpeg4", 25, width=w, height=h) for (w, h), *_ in tracks]
        for stream, (_, _, is_default) in zip(streams, tracks, strict=True):
            stream.disposition = int(is_default)
        for seed, (stream, (size, frames, _)) in enumerate(zip(streams, tracks, strict=True)):
            for _ in range(frames):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(scene(seed, size))))
    (found,) = pictures(path)
    assert error(found, scene(film)) < 6


@pytest.mark.parametrize("codec", ["mpeg2video", "libx264"])
def test_each_keyframe_has_the_shape_of_its_time(tmp_path, codec):
    def part(seed, aspect):
        def stretch(stream):
            stream.codec_context.sample_aspect_ratio = aspect

        return slide_show(tmp_path / "part.ts", [scene(seed)], codec=codec, setup=stretch)

    aspects = Fraction(1), Fraction(4, 3), Fraction(1)
    joined = b"".join(part(*pair).read_bytes() for pair in enumerate(aspects))
    (path := tmp_path / "a.ts").write_bytes(joined)
    assert [found.shape[1] for found in pictures(path)] == [160, 213, 160]


def test_the_containers_crop_is_applied(tmp_path):
    padded = np.pad(PICTURE, ((4, 12), (24, 8), (0, 0)), constant_values=255)
    content = write_video(path := tmp_path / "a.mp4", [padded] * 3).read_bytes()
    # The aperture's size, and its centre's offset from the frame's, as fractions.
    aperture = struct.pack(">I4s8i", 40, b"clap", 160, 1, 120, 1, 8, 1, -4, 1)
    at = content.rindex(b"btrt") - 4
    grown = bytearray(content[:at] + aperture + content[at:])
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = content.rindex(box) - 4
        struct.pack_into(">I", grown, at, int.from_bytes(content[at : at + 4]) + 40)
    path.write_bytes(grown)
    (found,) = pictures(path)
    assert error(found, PICTURE) < 5


def test_the_band_above_an_imx_picture_is_cut(tmp_path):
    def four_by_three(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4 * 608, 3 * 720)

    frame = np.pad(scene(0, (720, 576)), ((32, 0), (0, 0), (0, 0)), constant_values=255)
    path = write_video(tmp_path / "a.mxf", [frame] * 2, codec="mpeg2video", setup=four_by_three)
    (found,) = pictures(path)
    assert error(found, np.asarray(Image.fromarray(frame[32:]).resize((768, 576)))) < 6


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
