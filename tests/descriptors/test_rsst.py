from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.color import rgb2lab
from skimage.measure import label

from benchmarks.stages.rsst import colour_error, higra_labels
from hlf.descriptors.base import Frames
from hlf.descriptors.rsst import segmentation as rsst
from hlf.descriptors.rsst.segmentation import Rsst, segment
from hlf.errors import InputError


def photos(size):
    pictures = [getattr(skimage.data, n)() for n in ("astronaut", "coffee", "chelsea", "rocket")]
    pixels = np.stack([Image.fromarray(picture).resize(size) for picture in pictures])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def awkward(height, width, seed=0):
    """Noise, one colour, two colours, a chessboard and a ramp."""
    noise = np.random.default_rng(seed).integers(0, 256, (3, height, width))
    y, x = np.indices((height, width))
    kinds = [noise, 7, noise[0] // 128 * 255, (x + y) % 2 * 255, (x + y) * 255 // (height + width)]
    return torch.from_numpy(np.stack([np.broadcast_to(k, noise.shape) for k in kinds])).byte()


def sequential(image, regions):
    """Join the pair of neighbours that adds the least squared error, one pair at a time."""
    lab = rgb2lab(image.permute(1, 2, 0).numpy())
    labels = np.arange(lab[..., 0].size).reshape(lab.shape[:2])

    def error(*parts):
        colours = lab[np.isin(labels, parts)]
        return ((colours - colours.mean(0)) ** 2).sum()

    while len(np.unique(labels)) > regions:
        pairs = {*zip(labels[1:].flat, labels[:-1].flat, strict=True)}
        pairs |= {*zip(labels[:, 1:].flat, labels[:, :-1].flat, strict=True)}
        _, a, b = min((error(a, b) - error(a) - error(b), a, b) for a, b in pairs if a != b)
        labels[labels == a] = b
    return labels


def same_partition(first, second):
    first, second = np.asarray(first).ravel(), np.asarray(second).ravel()
    return len({*zip(first, second, strict=True)}) == len({*first}) == len({*second})


def assert_well_formed(labels, regions):
    assert labels.dtype == torch.int64
    for image in labels.cpu().numpy():
        areas = np.bincount(image.ravel())
        assert len(areas) == label(image + 1, connectivity=1).max() == min(regions, image.size)
        assert areas[-1] > 0
        assert (np.diff(areas) <= 0).all()


def error_ratio(images, labels, regions):
    return np.mean(
        [
            colour_error(image, ours.numpy()) / colour_error(image, higra_labels(image, regions))
            for image, ours in zip(images, labels, strict=True)
        ]
    )


@pytest.mark.parametrize(
    ("size", "regions"), [((352, 288), 19), ((192, 128), 19), ((128, 128), 19), ((96, 96), 200)]
)
def test_colour_error_is_near_that_of_sequential_merging(size, regions, device):
    images = photos(size)

    labels = segment(images.to(device), regions).cpu()

    assert_well_formed(labels, regions)
    assert error_ratio(images, labels, regions) <= 1.10


def test_the_yardstick_is_sequential_merging():
    image = awkward(5, 6)[0]

    assert same_partition(higra_labels(image, 4), sequential(image, 4))


@pytest.mark.parametrize("seed", range(4))
def test_a_single_merge_is_the_cheapest(seed, device):
    image = awkward(4, 5, seed)[0]

    assert same_partition(segment(image[None].to(device), 19)[0].cpu(), sequential(image, 19))


def test_cost_weighs_area(device):
    # L is 0, 51 and 54. The lone black pixel costs about 51² = 2,600 to join. Halves of n pixels
    # cost n / 2 * 3², which is less for n = 100 and more for n = 2,000.
    for half, expected in ((100, [1, 0, 0]), (2000, [0, 0, 1])):
        strip = torch.tensor([0] + [122] * half + [129] * half, dtype=torch.uint8, device=device)

        assert segment(strip.expand(1, 3, 1, -1), 2)[0, 0, [0, 1, -1]].tolist() == expected


@given(st.integers(0, 999), st.integers(2, 40))
def test_flat_patches_are_found_to_the_pixel(seed, patches):
    random = np.random.default_rng(seed)
    y, x = np.indices((61, 83))
    centres = random.uniform(0, (61, 83), (patches, 2))
    nearest = np.argmin([np.hypot(y - row, x - column) for row, column in centres], axis=0)
    truth = label(nearest + 1, connectivity=1)
    image = torch.from_numpy(random.integers(0, 256, (patches, 3), dtype=np.uint8)[nearest])

    assert same_partition(segment(image.permute(2, 0, 1)[None], truth.max())[0], truth)


def test_lone_pixels_and_thin_lines_survive(device):
    image = torch.full((1, 3, 90, 120), 40, dtype=torch.uint8)
    image[..., 11, 5:100:20] = 255
    image[:, 0, 50, 10:110] = 200

    labels = segment(image.to(device), 7)[0].cpu()

    assert same_partition(labels, label(image[0, 0].numpy(), connectivity=1))


@pytest.mark.parametrize("regions", [1, 2, 19, 500])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 3), (1, 1500), (1500, 1), (47, 53)])
def test_awkward_images_get_the_number_of_connected_regions(shape, regions, device):
    assert_well_formed(segment(awkward(*shape).to(device), regions), regions)


@given(st.integers(1, 50), st.integers(1, 50), st.integers(1, 30), st.integers(0, 99))
def test_any_image_is_segmented_alike_alone_and_in_a_batch(height, width, regions, seed):
    images = awkward(height, width, seed)

    labels = segment(images, regions)

    assert_well_formed(labels, regions)
    assert torch.equal(labels, torch.cat([segment(image[None], regions) for image in images]))


def test_photos_ignore_batch_mates_chunks_and_device(device, monkeypatch):
    images = torch.cat([photos((101, 77)), awkward(77, 101)])
    alone = torch.cat([segment(image[None]) for image in images])

    assert torch.equal(segment(images.flip(0).to(device)).flip(0).cpu(), alone)
    monkeypatch.setattr(rsst, "_CPU_CHUNK_PIXELS", 2 * 101 * 77)
    assert torch.equal(segment(images), alone)


def test_the_steps_taken_on_a_gpu_give_the_same_labels(monkeypatch):
    images = torch.cat([photos((101, 77)), awkward(77, 101)])
    expected = segment(images)

    monkeypatch.setattr(torch.Tensor, "is_cpu", False)

    assert torch.equal(segment(images), expected)


def test_threads_do_not_disturb_each_other():
    images = photos((64, 48))

    with ThreadPoolExecutor(4) as pool:
        assert torch.equal(torch.cat(list(pool.map(segment, images.split(1)))), segment(images))


def test_fixed_point_lab_agrees_with_scikit_image():
    colours = np.random.default_rng(0).integers(0, 256, (100, 100, 3), dtype=np.uint8)
    colours[0, :2] = [[0] * 3, [255] * 3]

    lab = rsst._lab(torch.from_numpy(colours).permute(2, 0, 1)[None])[:, 0].permute(1, 2, 0) / 32

    np.testing.assert_allclose(lab.numpy() - [16, 0, 0], rgb2lab(colours), atol=0.15)


def test_an_empty_batch_gives_no_labels():
    assert segment(torch.zeros(0, 3, 4, 5, dtype=torch.uint8)).shape == (0, 4, 5)


@pytest.mark.parametrize(
    ("images", "regions", "message"),
    [
        (np.zeros((1, 3, 4, 4), np.uint8), 2, "tensor; got ndarray"),
        (torch.zeros(3, 4, 4).byte(), 2, r"image\[None\]"),
        (torch.zeros(1, 4, 4, 3).byte(), 2, r"got \(1, 4, 4, 3\)"),
        (torch.zeros(1, 3, 0, 4).byte(), 2, "at least one pixel"),
        (torch.zeros(1).byte().expand(1, 3, 9000, 9000), 2, "9000x9000 cannot be segmented"),
        (torch.zeros(1, 3, 4, 4), 2, "uint8.*float32"),
        *[(torch.zeros(1, 3, 4, 4).byte(), bad, "regions=.* must") for bad in (0, 2.5, "3", True)],
    ],
)
def test_bad_arguments_are_named(images, regions, message):
    with pytest.raises(InputError, match=message):
        segment(images, regions)


@pytest.mark.parametrize("count", [0, 256, 19.5, "many", True, None])
def test_a_bad_count_names_its_key(count):
    with pytest.raises(InputError, match=r"regions\.count=.* must be"):
        Rsst(count)


def test_the_descriptor_gives_labels(device):
    assert_well_formed(Frames(awkward(20, 30).to(device))[Rsst(255)], 255)
