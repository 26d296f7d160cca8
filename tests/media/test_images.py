import io
import json
import pickle
import struct
import subprocess
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from hlf.errors import InputError
from hlf.media.images import UnreadableImage, image_size, load_image, read_image

pillow_heif.register_heif_opener()

QUARTERS = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 40]]], np.uint8)
UPRIGHT = QUARTERS.repeat(32, axis=0).repeat(48, axis=1)
# EXIF says which side of the scene the stored first row and first column are.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: UPRIGHT[:, ::-1].swapaxes(0, 1),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: UPRIGHT[::-1].swapaxes(0, 1),
}
# The XYZ of each primary, adapted to D50 as in ICC profiles.
SRGB = np.array([[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]])
P3 = np.array([[0.5151, 0.2412, -0.0011], [0.2920, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]])


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def error(image, expected):
    assert np.shape(image) == np.shape(expected)
    return np.abs(np.asarray(image, dtype=float) - expected).mean()


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, depth, colour_type, rows):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows, 1)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def icc_profile(gamma, primaries=None):
    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(v * 65536) for v in values))

    curve = b"curv\0\0\0\0" + struct.pack(">IHH", 1, round(gamma * 256), 0)
    tags = {b"wtpt": xyz((0.9642, 1, 0.8249))}
    if primaries is None:
        tags[b"kTRC"] = curve
    else:
        for channel, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
            tags |= {channel + b"XYZ": xyz(primary), channel + b"TRC": curve}
    index, offset = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for name, data in tags.items():
        index += name + struct.pack(">II", offset, len(data))
        offset += len(data)
    space = b"GRAY" if primaries is None else b"RGB "
    header = struct.pack(">I4x4s4s4s4s12x4s", offset, b"\2\0\0\0", b"mntr", space, b"XYZ ", b"acsp")
    return header.ljust(128, b"\0") + index + b"".join(tags.values())


def srgb_encoded(linear):
    return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def test_the_awkward_samples_give_their_known_answers(shared):
    folder = shared / "inputs/images"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if "unreadable" in expected:
            with pytest.raises(InputError, match=name):
                read_image(folder / name)
        elif "size" in expected:
            assert list(read_image(folder / name).shape) == [3, *expected["size"][::-1]]
        else:
            reference = np.asarray(Image.open(folder / expected["same_as"]).convert("RGB"))
            difference = error(read_image(folder / name).permute(1, 2, 0).numpy(), reference)
            assert difference < expected["mean_abs_error_below"], name


def test_read_image_gives_channels_first_bytes(tmp_path):
    Image.fromarray(UPRIGHT).save(tmp_path / "a.png")
    pixels = read_image(str(tmp_path / "a.png"))
    torch.testing.assert_close(pixels, torch.from_numpy(UPRIGHT).permute(2, 0, 1))
    assert pixels.is_contiguous()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(tmp_path, suffix, orientation):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(STORED[orientation]).save(path, exif=exif(orientation))
    assert image_size(path) == (96, 64)
    assert error(load_image(path), UPRIGHT) < 5
    assert error(load_image(path, (48, 32)), UPRIGHT[::2, ::2]) < 8


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("orientation", STORED)
def test_grey_tiffs_come_out_upright(tmp_path, orientation, compression):
    stored = Image.fromarray(STORED[orientation][..., 0])
    stored.save(tmp_path / "a.tif", exif=exif(orientation), compression=compression)
    assert error(load_image(tmp_path / "a.tif"), UPRIGHT[..., [0, 0, 0]]) == 0


def test_png_orientation_may_follow_the_pixels(tmp_path):
    Image.fromarray(STORED[6]).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    path.write_bytes(data[:-12] + png_chunk(b"eXIf", exif(6)[6:]) + data[-12:])
    assert image_size(path) == (96, 64)
    assert error(load_image(path), UPRIGHT) == 0


@pytest.mark.parametrize("metadata", [{"exif": b"Exif\0\0junk"}, {"icc_profile": b"junk"}])
def test_damaged_metadata_is_ignored(tmp_path, metadata):
    Image.fromarray(UPRIGHT).save(tmp_path / "a.png", **metadata)
    assert error(load_image(tmp_path / "a.png"), UPRIGHT) == 0


def test_a_saved_copy_is_not_turned_again(tmp_path):
    Image.fromarray(STORED[6]).save(tmp_path / "a.png", exif=exif(6))
    load_image(tmp_path / "a.png").save(tmp_path / "b.heic")
    assert error(load_image(tmp_path / "b.heic"), UPRIGHT) < 5


@pytest.mark.parametrize(
    ("suffix", "dtype", "white"),
    [
        *[(suffix, "<u2", 65535) for suffix in ("png", "tif", "pgm", "jp2")],
        ("tif", ">u2", 65535),
        ("tif", "<i4", 65535),
        ("tif", "<f4", 1),
    ],
)
def test_deep_greys_are_scaled_not_clipped(tmp_path, suffix, dtype, white):
    ramp = np.arange(256).reshape(16, 16)
    Image.fromarray((ramp * white / 255).astype(dtype)).save(tmp_path / f"a.{suffix}")
    assert error(load_image(tmp_path / f"a.{suffix}"), np.dstack([ramp] * 3)) == 0


@pytest.mark.parametrize(("colour_type", "channels"), [(2, 3), (4, 2), (6, 4)])
def test_sixteen_bit_pngs_with_colour_or_alpha(tmp_path, colour_type, channels):
    samples = {3: (100, 100, 100), 2: (100, 255), 4: (100, 100, 100, 255)}[channels]
    row = b"\0" + struct.pack(f">{channels}H", *(257 * value for value in samples))
    (tmp_path / "a.png").write_bytes(png(1, 1, 16, colour_type, row))
    assert load_image(tmp_path / "a.png").getpixel((0, 0)) == (100, 100, 100)


@pytest.mark.parametrize(
    ("mode", "colour", "options", "expected"),
    [
        ("RGBA", (0, 100, 200, 51), {}, (204, 224, 244)),
        ("LA", (0, 51), {}, (204, 204, 204)),
        ("P", 0, {"transparency": 0}, (255, 255, 255)),
        ("RGB", (1, 2, 3), {"transparency": (1, 2, 3)}, (255, 255, 255)),
        ("L", 9, {"transparency": 9}, (255, 255, 255)),
        ("I;16", 900, {"transparency": 900}, (255, 255, 255)),
        ("1", 0, {}, (0, 0, 0)),
    ],
)
def test_transparent_pixels_lie_on_white(tmp_path, mode, colour, options, expected):
    Image.new(mode, (2, 2), colour).save(tmp_path / "a.png", **options)
    assert load_image(tmp_path / "a.png").getpixel((0, 0)) == expected


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    Image.new("CMYK", (16, 16), (255, 55, 0, 0)).save(tmp_path / f"a.{suffix}")
    assert error(load_image(tmp_path / f"a.{suffix}"), np.full((16, 16, 3), (0, 200, 255))) < 1.5


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_a_wide_gamut_profile_is_converted(tmp_path, suffix):
    colour = np.array([190, 90, 70])
    expected = srgb_encoded((colour / 255) ** 2 @ P3 @ np.linalg.inv(SRGB))
    path = tmp_path / f"a.{suffix}"
    Image.new("RGB", (64, 64), tuple(colour)).save(path, icc_profile=icc_profile(2, P3))
    assert error(colour, expected) > 6
    with ThreadPoolExecutor(4) as pool:
        for image in pool.map(load_image, [path] * 4):
            assert error(image.getpixel((9, 9)), expected) < 2


def test_a_grey_profile_is_converted(tmp_path):
    Image.new("LA", (2, 2), (51, 255)).save(tmp_path / "a.png", icc_profile=icc_profile(1))
    assert error(load_image(tmp_path / "a.png"), np.full((2, 2, 3), srgb_encoded(0.2))) < 1


@pytest.mark.parametrize("fits", [True, False])
def test_srgb_and_unfitting_profiles_change_nothing(tmp_path, fits):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(UPRIGHT).save(tmp_path / "a.png", icc_profile=srgb if fits else icc_profile(1))
    assert error(load_image(tmp_path / "a.png"), UPRIGHT) == 0


@given(
    size=st.tuples(st.integers(1, 300), st.integers(1, 300)),
    at_least=st.tuples(st.integers(1, 60), st.integers(1, 60)),
    suffix=st.sampled_from(["jpg", "png"]),
    orientation=st.sampled_from([1, 6]),
)
def test_shrinking_stops_at_the_size_asked_for(
    tmp_path_factory, size, at_least, suffix, orientation
):
    path = tmp_path_factory.mktemp("shrink") / f"a.{suffix}"
    Image.new("RGB", size[::-1] if orientation == 6 else size).save(path, exif=exif(orientation))
    shrunk = np.array(load_image(path, at_least).size)
    assert (shrunk >= np.minimum(size, at_least)).all()
    assert (shrunk / at_least).min() <= 2


def test_a_hundred_megapixels_load_without_a_warning(tmp_path):
    Image.new("L", (10_000, 10_000), 90).save(tmp_path / "a.jpg")
    with warnings.catch_warnings(action="error"):
        assert load_image(tmp_path / "a.jpg", (352, 288)).getpixel((0, 0)) == (90, 90, 90)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [18_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    (tmp_path / "a.png").write_bytes(png(side, side, 8, 2, b""))
    with pytest.raises(UnreadableImage, match="300 megapixels"):
        load_image(tmp_path / "a.png")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_file_cut_short_is_named(tmp_path, kind):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(whole := io.BytesIO(), kind)
    (tmp_path / "cut.jpg").write_bytes(whole.getvalue()[: whole.tell() * 2 // 3])
    with pytest.raises(UnreadableImage, match=r"cut\.jpg") as raised:
        load_image(tmp_path / "cut.jpg", (16, 16))
    assert "cut.jpg" not in raised.value.reason


@pytest.mark.parametrize(
    ("content", "reason"),
    [(None, "No such file"), (b"", "empty"), (b"%!PS-Adobe-3.0 EPSF-3.0\n", "not a picture")],
)
def test_the_reason_survives_a_worker_process(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(UnreadableImage) as raised:
        image_size(tmp_path / "a.jpg")
    assert reason in pickle.loads(pickle.dumps(raised.value)).reason


def test_heavy_libraries_load_only_when_needed(tmp_path):
    for name in ("a.jpg", "a.heic"):
        Image.fromarray(UPRIGHT).save(tmp_path / name)
    script = (
        "import sys; from hlf.media.images import load_image; load_image('a.jpg');"
        "print({'torch', 'pillow_heif'} & set(sys.modules), load_image('a.heic').size)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.strip() == "set() (96, 64)"
