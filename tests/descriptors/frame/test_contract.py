"""What holds for all seven features."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hlf.component import build
from hlf.descriptors.frame.colour import ColourHistogram, ColourMoments, Correlogram
from hlf.descriptors.frame.geometric_blur import GeometricBlur
from hlf.descriptors.frame.texture import Cooccurrence, EdgeHistogram, WaveletTexture
from tests.descriptors.frame.pictures import describe, scenes

SHAPES = {
    ColourHistogram(): (498,),
    ColourMoments(): (225,),
    Correlogram(): (166,),
    Cooccurrence(): (144,),
    WaveletTexture(): (108,),
    EdgeHistogram(): (297,),
    GeometricBlur(): (36, 204),
}
each_feature = pytest.mark.parametrize("feature", SHAPES, ids=lambda f: type(f).__name__)


@each_feature
@pytest.mark.parametrize("size", [(32, 32), (32, 500), (288, 352)])
def test_flat_and_extreme_frames_give_finite_values(feature, size, device):
    images = torch.zeros(4, 3, *size, dtype=torch.uint8)
    images[1] = images[2, 0] = images[3, :, 2::4] = images[3, :, 3::4] = 255

    values = describe(feature, images, device)

    assert values.shape == (4, *SHAPES[feature])
    assert values.isfinite().all()


@each_feature
def test_values_depend_on_neither_batch_mates_nor_memory_layout(feature, device):
    images = scenes(5, 75, 97)
    alone = torch.cat([describe(feature, image[None], device) for image in images])

    assert torch.equal(describe(feature, images, device), alone)
    interleaved = images.contiguous(memory_format=torch.channels_last)
    assert torch.equal(describe(feature, interleaved, device), alone)


@settings(max_examples=12)
@given(st.integers(32, 150), st.integers(32, 150), st.integers(0, 1000))
def test_any_size_gives_the_same_lengths_alone_or_in_a_batch(height, width, seed):
    images = scenes(2, height, width, seed)

    for feature, shape in SHAPES.items():
        values = describe(feature, images)
        assert values.shape == (2, *shape)
        assert torch.equal(values[1:], describe(feature, images[1:]))


@each_feature
def test_a_feature_is_rebuilt_from_its_spec(feature):
    assert build(feature.spec()) == feature


def test_the_three_histograms_ask_for_the_l1_distance():
    asking = {type(feature) for feature in SHAPES if feature.distance == "l1"}

    assert asking == {ColourHistogram, Correlogram, EdgeHistogram}
