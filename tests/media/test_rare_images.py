import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from hlf.media import images
from hlf.media.images import UnreadableImage, image_size, load_image
from tests.media.test_images import P3, SRGB, STORED, UPRIGHT, error, icc_profile, srgb_encoded

DEEP = UPRIGHT.astype(np.uint16) * 257
FIFTH = np.full((*DEEP.shape[:2], 1), 65535 // 5, np.uint16)
ON_WHITE = UPRIGHT / 5 + 204


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (DEEP, {"compression": "lzw", "predictor": True, "tile": (16, 16)}, UPRIGHT),
        (DEEP.transpose(2, 0, 1), {"planarconfig": "separate"}, UPRIGHT),
        (DEEP, {"bigtiff": True, "byteorder": ">"}, UPRIGHT),
        (DEEP.astype(np.uint32) * 65537, {}, UPRIGHT),
        ((UPRIGHT / 255).astype(np.float32), {}, UPRIGHT),
        ((UPRIGHT / 255).astype(np.float16), {}, UPRIGHT),
        (np.dstack([DEEP, FIFTH]), {"extrasamples": ["unspecified"]}, UPRIGHT),
        (np.dstack([DEEP, FIFTH]), {"extrasamples": ["unassalpha"]}, ON_WHITE),
        (np.dstack([DEEP // 5, FIFTH]), {"extrasamples": ["assocalpha"]}, ON_WHITE),
        (np.dstack([~DEEP, 0 * FIFTH]), {"photometric": "separated"}, UPRIGHT),
        (~DEEP[..., 0], {"photometric": "miniswhite"}, UPRIGHT[..., [0, 0, 0]]),
        (STORED[6].astype(np.uint16) * 257, {"extratags": [(274, "H", 1, 6)]}, UPRIGHT),
    ],
)
def test_deep_tiffs_of_every_layout(tmp_path, samples, options, expected):
    tifffile.imwrite(path := tmp_path / "a.tif", samples, **{"photometric": "rgb", **options})
    assert image_size(path) == (96, 64)
    assert error(load_image(path), expected) < 0.6


def test_a_deep_tiff_in_lab(tmp_path):
    # (200, 30, 30) in sRGB, by the formulas of CIELAB for the D50 white.
    linear = ((np.array([200, 30, 30]) / 255 + 0.055) / 1.055) ** 2.4
    x, y, z = np.cbrt(linear @ SRGB / SRGB.sum(0))
    lab = np.array([(116 * y - 16) * 655.35, 500 * (x - y) * 256, 200 * (y - z) * 256])
    samples = np.tile(lab.round().astype(np.int32).astype(np.uint16), (4, 4, 1))
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="cielab")
    assert load_image(tmp_path / "a.tif").getpixel((0, 0)) == pytest.approx((200, 30, 30), abs=3)


def test_a_deep_tiffs_profile_is_converted(tmp_path):
    colour = np.array([190, 90, 70])
    samples = np.tile(colour * 257, (4, 4, 1)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb", iccprofile=icc_profile(2, P3))
    expected = srgb_encoded((colour / 255) ** 2 @ P3 @ np.linalg.inv(SRGB))
    assert error(load_image(tmp_path / "a.tif").getpixel((0, 0)), expected) < 2


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("samples", [UPRIGHT, DEEP[:37, :91], UPRIGHT[:, :40, 0]])
def test_jpeg_xl(tmp_path, samples, boxed):
    content = imagecodecs.jpegxl_encode(samples.copy(), lossless=True, usecontainer=boxed, effort=1)
    (path := tmp_path / "a.jxl").write_bytes(content)
    assert image_size(path) == samples.shape[1::-1]
    expected = np.atleast_3d(samples) * (255 / np.iinfo(samples.dtype).max) * np.ones(3)
    assert error(load_image(path), expected) < 0.01


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_white_stays_white_in_jpeg_2000(tmp_path, bits):
    ramp = np.dstack([np.arange(256).reshape(16, 16)] * 3)
    samples = (ramp * (2**bits - 1) // 255).astype(np.uint8 if bits == 8 else np.uint16)
    (tmp_path / "a.jpf").write_bytes(imagecodecs.jpeg2k_encode(samples, bitspersample=bits))
    assert error(load_image(tmp_path / "a.jpf"), ramp) == 0


def write_dpx(path):
    encoder = av.CodecContext.create("dpx", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 96, 64, "gbrp10le"
    frame = av.VideoFrame.from_ndarray(DEEP >> 6, format="gbrp10le")
    path.write_bytes(bytes(encoder.encode(frame)[0]))


def test_dpx(tmp_path):
    write_dpx(path := tmp_path / "a.dpx")
    assert image_size(path) == (96, 64)
    assert error(load_image(path), UPRIGHT) < 1


def write_dng(path, orientation=1):
    """A sensor with sRGB's primaries, behind a black thumbnail. It has white, to set exposure."""
    shown = UPRIGHT.copy()
    shown[:8] = 255
    stored = shown if orientation == 1 else np.rot90(shown)
    light = ((stored / 255 + 0.055) / 1.055) ** 2.4
    rows, columns = np.indices(light.shape[:2])
    mosaic = (light[rows, columns, rows % 2 + columns % 2] * 65535).astype(np.uint16)
    from_xyz = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    matrix = [part for value in from_xyz for part in (value, 10_000)]
    camera = [(50706, "B", 4, (1, 4, 0, 0)), (50721, "2i", 9, matrix), (50778, "H", 1, 21)]
    camera += [(50728, "2I", 3, (1,) * 6), (274, "H", 1, orientation), (50708, "s", 0, "test")]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((8, 12, 3), np.uint8), subfiletype=1, subifds=1, extratags=camera)
        file.write(mosaic, photometric="cfa", subfiletype=0, extratags=sensor)
    return shown


@pytest.mark.parametrize(("name", "orientation"), [("a.DNG", 1), ("a.tif", 6)])
def test_a_raw_photo_is_developed(tmp_path, name, orientation):
    shown = write_dng(path := tmp_path / name, orientation)
    assert image_size(path) == (96, 64)
    assert error(load_image(path), shown) < 5
    assert error(load_image(path, (48, 32)), shown[::2, ::2]) < 5


WRITERS = {
    "a.dng": write_dng,
    "a.dpx": write_dpx,
    "a.jxl": lambda path: path.write_bytes(imagecodecs.jpegxl_encode(UPRIGHT, effort=1)),
    "a.tif": lambda path: Image.fromarray(DEEP[..., 0]).save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_cut_off_and_oversized_files_are_named(tmp_path, monkeypatch, name):
    WRITERS[name](path := tmp_path / name)
    with monkeypatch.context() as patch, pytest.raises(UnreadableImage, match="megapixels"):
        patch.setattr(images, "MAX_PIXELS", 96 * 64 - 1)
        load_image(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UnreadableImage, match=name) as raised:
        load_image(path)
    assert raised.value.is_of_content
    assert name in ("a.dpx", "a.tif") or raised.value.reason == "the file is cut short or damaged"


def test_a_tiff_that_has_lost_its_index_is_called_cut_short(tmp_path):
    Image.fromarray(UPRIGHT).save(path := tmp_path / "a.tif", compression="tiff_lzw")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UnreadableImage, match="cut short"):
        load_image(path)
