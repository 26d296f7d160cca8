import numpy as np
import pytest

from hlf.report.overlay import overlay
from tests.report.samples import THIRDS

VEILED = 0.32 * 200 + 0.68 * 8


def red_of_thirds(picture):
    return [picture.getpixel((picture.width * at // 6, picture.height // 2))[0] for at in (1, 3, 5)]


@pytest.mark.parametrize(("scale", "width"), [(1, 90), (1e-12, 900)])
def test_brightness_follows_the_share_of_the_largest_gain(scale, width):
    image = np.full((60, width, 3), 200, dtype=np.uint8)
    picture = overlay(image, THIRDS, scale * np.array([0.4, 0.1, -0.9]))
    assert picture.size == (width, 60)
    assert red_of_thirds(picture) == pytest.approx([200, 0.25 * 200 + 0.75 * VEILED, VEILED], abs=2)
    red, _, blue = picture.getpixel((width // 3, 30))
    assert red > blue + 80  # the outline
    assert (image == 200).all()


def test_nothing_is_lit_where_no_region_helped():
    picture = overlay(np.full((60, 90, 3), 200, dtype=np.uint8), THIRDS, [0, -0.1, np.nan])
    assert np.asarray(picture)[..., 0] == pytest.approx(VEILED, abs=1)
