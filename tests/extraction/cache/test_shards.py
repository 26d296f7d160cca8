import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlf.extraction.cache.results import computed_once
from hlf.extraction.cache.shards import KEY, LostRows, Shards

KEYS = np.array([f"{n:032x}" for n in range(40)], KEY)
ALL = np.arange(40)
VALUES = np.arange(120, dtype=np.int16).reshape(40, 3)


@given(st.permutations(range(40)), st.lists(st.integers(0, 39), min_size=1))
def test_rows_read_back_however_they_were_sharded(tmp_path_factory, order, wanted):
    folder = tmp_path_factory.mktemp("shards")
    for slots in np.split(np.array(order), [3, 30]):
        Shards(folder, KEYS).write(slots, VALUES[slots])
    distinct, slots = np.unique(wanted, return_inverse=True)
    reader = Shards(folder, KEYS[distinct])
    assert not reader.missing(slots).any()
    np.testing.assert_array_equal(reader.read(slots), VALUES[wanted])


def test_smaller_sets_are_padded_with_nan(tmp_path):
    shards = Shards(tmp_path, KEYS)
    shards.write(ALL[:1], np.ones((1, 1, 2)))
    shards.write(ALL[1:2], np.ones((1, 2, 2)))
    np.testing.assert_array_equal(shards.read(ALL[:2])[..., 0], [[1, np.nan], [1, 1]])


@given(st.floats(0, 0.999), st.booleans())
def test_damage_anywhere_never_gives_wrong_rows(tmp_path_factory, place, truncate):
    folder = tmp_path_factory.mktemp("shards")
    Shards(folder, KEYS).write(ALL, VALUES)
    (file,) = folder.iterdir()
    content = bytearray(file.read_bytes())
    at = int(place * len(content))
    content[at] ^= 1
    file.write_bytes(content[:at] if truncate else content)
    shards = Shards(folder, KEYS)
    shards.missing(ALL)
    with pytest.raises(LostRows):
        shards.read(ALL)
    lost = ALL[shards.missing(ALL)]
    shards.write(lost, VALUES[lost])
    np.testing.assert_array_equal(shards.read(ALL), VALUES)


def test_a_result_is_computed_once_and_again_after_damage(tmp_path):
    calls = []

    def get():
        return computed_once(tmp_path, "encoders", "a" * 32, lambda: calls.append(1) or b"x\0")

    assert (get(), get(), len(calls)) == (b"x\0", b"x\0", 1)
    (shard,) = tmp_path.rglob("*.safetensors")
    shard.write_bytes(shard.read_bytes()[:-2] + b"y\0")
    assert (get(), len(calls)) == (b"x\0", 2)
