import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlf.collection import Collection
from hlf.errors import InputError
from hlf.splits.splitter import Splitter, require_learnable


def collection(labels, **columns):
    labels = np.array(labels).reshape(len(labels), -1)
    paths = [f"{row}.jpg" for row in range(len(labels))]
    names = ["snow", "sky", "road"][: labels.shape[1]]
    return Collection.of({"path": paths, "file": paths, **columns}, names, labels)


def split(data, copies=None, **settings):
    keys = data.keyframes["path"].to_numpy().astype("S")
    return Splitter(**settings)(data, keys, keys if copies is None else copies)


def random_labels(seed, count=200):
    return (np.random.default_rng(seed).random((count, 3)) < [0.1, 0.3, 0.6]).astype(int)


@given(st.integers(0, 999))
def test_every_concept_is_split_70_to_30_and_evenly_over_the_folds(seed):
    labels = random_labels(seed)
    made = split(collection(labels), seed=seed)
    assert sorted([*made.train, *made.test]) == list(range(200))
    assert np.abs(labels[made.test].sum(0) - 0.3 * labels.sum(0)).max() <= 3
    rare = [labels[made.train[made.folds == fold], 0].sum() for fold in range(3)]
    assert max(rare) - min(rare) <= 1


@given(st.integers(0, 999))
def test_no_video_or_picture_is_on_two_sides_of_a_split_or_fold(seed):
    random = np.random.default_rng(seed)
    videos = np.array([f"v{n}" if n < 25 else "" for n in random.integers(40, size=200)])
    copies = np.where(random.random(200) < 0.05, random.integers(200, size=200), np.arange(200))
    made = split(collection(random_labels(seed), video=videos), copies)
    part = np.full(200, 3)
    part[made.train] = made.folds
    scored = ~np.isin(np.arange(200), made.shared)
    assert all(len(set(videos[copies == copies[row]]) - {""}) > 1 for row in made.shared)
    for same in [*(videos == v for v in set(videos) - {""}), *(copies == c for c in copies)]:
        assert len(set(part[same & scored])) <= 1


@given(st.permutations(range(200)))
def test_the_order_of_the_rows_changes_nothing(order):
    data, order = collection(random_labels(0)), np.array(order)
    plain, shuffled = split(data), split(data.take(order))
    assert order[shuffled.train].tolist() == plain.train.tolist()
    assert shuffled.folds.tolist() == plain.folds.tolist()


def test_the_split_follows_its_own_seed():
    data = collection(random_labels(0))
    assert split(data, seed=0).test.tolist() != split(data, seed=1).test.tolist()


def test_seeds_vary_the_split_of_a_few_unequal_videos_and_keep_it_balanced():
    videos = np.repeat(list("abcdef"), [25, 35, 45, 55, 65, 75])
    data = collection(random_labels(0, 300), video=videos)
    tests = [tuple(split(data, seed=seed).test) for seed in range(20)]
    assert len(set(tests[:3])) == 3
    assert len(set(tests)) >= 7
    assert all(abs(len(test) - 90) <= 75 / 2 for test in tests)  # half of the largest video


@pytest.mark.parametrize(("idents", "caveat"), [(2, False), (3, True)])
def test_losing_over_a_quarter_of_a_concepts_examples_is_a_caveat(idents, caveat):
    data = collection([1, 0, 0] * 10, video=np.repeat(list("abcdefghij"), 3))
    copies = np.arange(30)
    copies[: 3 * idents : 3] = 0
    leaks = split(data, copies).leaks
    assert ['3 of the 10 positives of "snow"' in leak for leak in leaks] == [True] * caveat


def test_a_given_split_is_kept_and_val_rows_are_the_only_fold():
    sides = ["train", "val", "test", "", "", "train"]
    data = collection([1, 0, 1, 0, 1, -1], split=sides, video=["", "", "a", "a", "", ""])
    made = split(data)
    assert dict(zip(made.train, made.folds, strict=True)) == {0: -1, 1: 0, 4: -1}
    assert made.test.tolist() == [2, 3]


def test_if_every_row_is_train_there_is_no_test_set():
    made = split(collection([0, 1] * 5, split=["train"] * 10))
    assert (len(made.train), len(made.test)) == (10, 0)


def test_leaks_in_a_users_split_are_reported():
    data = collection([1, 0, 1, 0], split=["train", "train", "test", "test"], video=list("abcb"))
    picture, video = split(data, np.array([0, 1, 0, 2])).leaks
    assert "2.jpg and 0.jpg" in picture
    assert "same video" in video


@pytest.mark.parametrize(
    ("labels", "columns", "message"),
    [
        ([1] * 10 + [-1] * 10, {}, "data.blank=absent"),
        ([1] * 2 + [0] * 20, {}, 'Too few positives for "snow"'),
        ([1] * 10 + [0] * 20, {"video": ["a"] * 10 + [""] * 20}, "only 1 video"),
        ([1] * 5 + [0] * 5, {"split": ["train"] * 9 + ["val"]}, "val rows"),
    ],
)
def test_what_cannot_be_learned_is_explained(labels, columns, message):
    data = collection(labels, **columns)
    with pytest.raises(InputError, match=message):
        require_learnable(data, [0], split(data))
