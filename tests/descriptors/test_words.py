import pytest
import torch
import xxhash

from hlf.descriptors.words import MAX_WORDS, Words, word_ids


def test_ids_are_hashes_that_saved_models_can_rely_on():
    snow, road = (xxhash.xxh3_64_intdigest(word) >> 1 | 1 for word in (b"snow", b"road"))

    ids = Words()(["Snow, SNOW...\nroad!", "♪", "road"])

    assert ids.tolist() == [[snow, snow, road], [0, 0, 0], [road, 0, 0]]


@pytest.mark.parametrize(
    ("text", "same", "count"),
    [
        ("Straße", "STRASSE", 1),
        ("caf\u00e9", "cafe\u0301", 1),
        ("हिन्दी भाषा।", "हिन्दी भाषा", 2),
        ("下雪了。", "下 雪 了", 3),
        ("a\udce9b", "a b", 2),
    ],
)
def test_words_in_any_script(text, same, count):
    first, second = word_ids([text, same]).tolist()

    assert first == second
    assert len(first) == count


@pytest.mark.parametrize(
    ("texts", "shape"), [([], (0, 1)), (["", ""], (2, 1)), (["a " * 9999], (1, MAX_WORDS))]
)
def test_width_is_bounded_on_both_sides(texts, shape):
    ids = word_ids(texts)

    assert (ids.shape, ids.dtype) == (shape, torch.int64)
