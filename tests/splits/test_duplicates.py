import numpy as np
import pytest

from hlf.collection import Collection
from hlf.errors import InputError
from hlf.splits.duplicates import merge_marks, shared_frames


def footage(**videos):
    """Each video is a string with a letter for each of its pictures."""
    names = np.array([name for name, shown in videos.items() for _ in shown], dtype=object)
    letters = np.array([ord(letter) for shown in videos.values() for letter in shown])
    numbers, shared = shared_frames(names, letters)
    joined = {frozenset(names[numbers == number]) for number in numbers}
    return sorted("".join(sorted(same)) for same in joined), set(map(chr, letters[shared]))


def test_an_ident_or_an_excerpt_is_shared_and_joins_no_videos():
    assert footage(a="#abcd", b="#efg", c="#h", d="ab") == ([*"abcd"], {*"#ab"})
    assert footage(a="#_a", b="#_b", c="#_c", d="#_d") == ([*"abcd"], {*"#_"})


def test_editions_of_one_video_are_joined_and_only_their_ident_is_shared():
    assert footage(a="#abcd", b="#abcx", c="#efg", d="#hi") == (["ab", "c", "d"], {"#"})


def test_a_mark_joins_the_labels_of_the_same_keyframe_or_conflicts_with_them():
    def merged(mark):
        paths = ["found/a.jpg", "shots/a.jpg", "found/b.jpg"]
        columns = {"path": paths, "file": paths, "picked": [True, False, True]}
        collection = Collection.of(columns, ["sky", "snow"], [mark, [0, -1], [1, 1]])
        return merge_marks(collection, np.array([b"a", b"a", b"b"]))[0]

    assert merged([-1, 1]).labels.tolist() == [[0, 1], [1, 1]]
    with pytest.raises(InputError, match=r'shots/a\.jpg and found/a\.jpg .* "sky"'):
        merged([1, 1])
