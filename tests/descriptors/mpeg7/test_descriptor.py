from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import interpolate

from hlf.component import build
from hlf.descriptors.base import Frames
from hlf.descriptors.mpeg7 import Mpeg7, descriptor, mpeg7
from hlf.descriptors.rsst.segmentation import Rsst, segment
from hlf.errors import InputError
from tests.descriptors.mpeg7 import reference
from tests.descriptors.mpeg7.test_golden import by_part


def scenes(count, height, width, regions=4, seed=0):
    """Blurred colours with some grain, and blobs as labels."""
    random = torch.Generator().manual_seed(seed)

    def smooth(channels):
        coarse = torch.rand(count, channels, 5, 5, generator=random)
        return interpolate(coarse, (height, width), mode="bilinear")

    images = 235 * smooth(3) + 20 * torch.rand(count, 3, height, width, generator=random)
    return images.byte(), smooth(regions).argmax(1)


def assert_matches_reference(images, labels, device="cpu"):
    expected = [
        reference.describe(image.permute(1, 2, 0).numpy(), (label == number).numpy())
        for image, label in zip(images, labels, strict=True)
        for number in label.unique()
    ]
    values = mpeg7(images.to(device), labels.to(device)).cpu()
    errors = by_part((values - torch.from_numpy(np.stack(expected))).abs())
    texture = errors.pop("HT")
    assert {part: float(error.max()) for part, error in errors.items()} == dict.fromkeys(errors, 0)
    assert texture.max() <= 1
    assert texture.mean() <= 0.005


def test_a_flat_colour_gives_the_documented_values(device):
    image = torch.tensor([200, 90, 40], dtype=torch.uint8, device=device)[None, :, None, None]
    labels = torch.zeros(1, 20, 30, dtype=torch.int64, device=device)
    values = mpeg7(image.expand(1, 3, 20, 30), labels)
    parts = {name: part.tolist() for name, part in by_part(values[0]).items()}

    assert (values.shape, values.dtype) == ((1, 286), torch.float32)
    assert parts["CL"] == [26, 16, 16, 16, 16, 16, 6, 16, 16, 61, 16, 16]
    assert parts["DC"] == [25, 11, 5, 31]
    assert sorted(parts["CS"]) == [0] * 63 + [255]
    assert parts["SC"][:8] == [-202, 56, 12, 54, 8, 14, 22, 29]
    assert parts["HT"][:8] == [117, 0, 129, 174, 176, 137, 174, 176]
    assert parts["EH"] == [0] * 80


@pytest.mark.parametrize(
    ("height", "width", "regions"),
    [
        *[(1, 1, 1), (1, 90, 2), (90, 1, 2), (2, 2, 3), (7, 9, 3), (69, 71, 1), (70, 70, 1)],
        *[(2000, 8, 3), (8, 2000, 3), (150, 200, 5)],
        (1, 1300, 1),  # the enlarged box is narrower than one edge block
        (259, 515, 1),  # Colour Structure subsamples, and the square's side passes 255
        (9, 15000, 1),  # subsampling would leave no window
    ],
)
def test_any_shape_matches_the_slow_reference(height, width, regions, device):
    assert_matches_reference(*scenes(1, height, width, regions), device)


def test_subsampled_and_plain_boxes_share_a_frame(device):
    images, labels = scenes(1, 370, 380, 1)
    labels[:, :3], labels[:, :, :5], labels[:, 100:190, 50:200] = 1, 1, 2

    assert_matches_reference(images // 4, labels, device)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 3), st.integers(0, 2**31))
def test_random_regions_match_the_slow_reference(height, width, regions, seed):
    assert_matches_reference(*scenes(2, height, width, regions, seed))


@given(st.integers(1, 9), st.integers(0, 2**31))
def test_regions_of_few_colours_match_the_slow_reference(colours, seed):
    random = torch.Generator().manual_seed(seed)
    palette = torch.randint(256, (3, colours), generator=random, dtype=torch.uint8)
    palette[:, 0] *= seed % 2  # black is also where empty clusters are put
    choice = (colours * torch.rand(1, 30, 31, generator=random) ** 3).long()

    assert_matches_reference(palette[:, choice].transpose(0, 1), torch.zeros_like(choice))


def test_scattered_regions_match_the_slow_reference(device):
    images, _ = scenes(1, 75, 80)
    labels = torch.randint(3, (1, 75, 80), generator=torch.Generator().manual_seed(0))

    assert_matches_reference(images, labels, device)


def test_values_do_not_depend_on_batch_mates(device, monkeypatch):
    images, labels = (part.to(device) for part in scenes(7, 80, 100, 9))
    labels[2] = 5
    together = mpeg7(images, labels)
    alone = [mpeg7(image[None], label[None]) for image, label in zip(images, labels, strict=True)]
    monkeypatch.setattr(descriptor, "at_a_time", lambda *_, **__: 3 * 80 * 100)

    assert torch.equal(together, torch.cat(alone))
    assert torch.equal(together, mpeg7(images, labels))


def test_values_depend_on_neither_position_nor_surroundings(device):
    images, labels = (part.to(device) for part in scenes(1, 75, 90, 3))
    canvas, surroundings = (part.to(device) for part in scenes(1, 100, 120, 1, seed=1))
    surroundings += 3
    canvas[..., 13:88, 21:111], surroundings[:, 13:88, 21:111] = images, labels

    assert torch.equal(mpeg7(canvas, surroundings)[:-1], mpeg7(images, labels))


def test_threads_get_the_same_values():
    images, labels = scenes(4, 40, 50)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(mpeg7, images.split(1), labels.split(1)))

    assert torch.equal(torch.cat(rows), mpeg7(images, labels))


@pytest.mark.parametrize(
    ("dtype", "gap"),
    [
        *[(torch.uint8, 85), (torch.int8, 42), (torch.int16, 1000), (torch.uint16, 21845)],
        *[(torch.int32, 1), (torch.uint32, 2**30), (torch.int64, 2**61), (torch.uint64, 7)],
    ],
)
def test_only_the_order_of_labels_matters(dtype, gap, device):
    images, labels = (part.to(device) for part in scenes(2, 20, 24))

    assert torch.equal(mpeg7(images, (labels * gap).to(dtype)), mpeg7(images, labels))


def test_strided_inputs_work_and_no_input_is_changed(device):
    images, labels = (part.to(device)[..., ::2].mT for part in scenes(2, 30, 50))
    dense = images.contiguous(), labels.contiguous()
    values = mpeg7(*dense)

    assert torch.equal(mpeg7(images, labels), values)
    assert torch.equal(images, dense[0])
    assert torch.equal(labels, dense[1])
    assert not values.is_inference()


@pytest.mark.parametrize("shape", [(0, 8, 8), (2, 0, 8)])
def test_no_pixels_give_no_rows(shape):
    labels = torch.zeros(shape, dtype=torch.uint8)

    assert mpeg7(labels[:, None].expand(-1, 3, -1, -1), labels).shape == (0, 286)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda images, labels: (images.numpy(), labels), "images as a tensor; got ndarray"),
        (lambda images, labels: (images, labels.tolist()), "labels as a tensor; got list"),
        (lambda images, labels: (images / 255, labels), "uint8 RGB; got .* torch.float32"),
        (lambda images, labels: (images[0], labels[0]), r"image\[None\]"),
        (lambda images, labels: (images.movedim(1, 3), labels), r"got \(1, 8, 9, 3\)"),
        (lambda images, labels: (images, labels.mT), r"\(1, 8, 9\) integers.*\(1, 9, 8\)"),
        (lambda images, labels: (images, labels.float()), "integers.*float32"),
        (lambda images, labels: (images, labels > 0), "integers.*bool"),
        (lambda images, labels: (images, 0 * labels - 1), "one is -1"),
        (lambda images, labels: (images, labels.to("meta")), "one device"),
    ],
)
def test_bad_arguments_are_named(spoil, message):
    with pytest.raises(InputError, match=message):
        mpeg7(*spoil(*scenes(1, 8, 9)))


def test_the_descriptor_describes_its_segmentation(device):
    images = scenes(2, 32, 48)[0].to(device)
    described = Mpeg7(Rsst(5))
    values = Frames(images)[described]

    assert (values.shape, values.dtype) == ((2, 5, 286), torch.int16)
    assert torch.equal(values.flatten(0, 1).float(), mpeg7(images, segment(images, 5)))
    assert described.regions() == Rsst(5)
    assert build(described.spec()) == described


def test_frames_with_fewer_pixels_than_regions_are_refused():
    with pytest.raises(InputError, match="4x3 pixels cannot hold 19 regions"):
        Frames(scenes(1, 3, 4)[0])[Mpeg7()]
