import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hlf.collection import Collection
from hlf.evaluation.shots import by_shot, shot_ids


def collection(videos, shots, labels=None, paths=None):
    paths = paths or [f"{row}.jpg" for row in range(len(videos))]
    columns = {"path": paths, "file": paths, "video": list(videos), "shot": list(shots)}
    return Collection.of(columns, ["sky"] if labels is not None else [], labels)


def test_a_shot_takes_its_best_keyframe_for_each_concept():
    keyframes = collection("bababb", ["1", "1", "1", "1", "", ""])
    scores = np.array([[1, 2, 3, np.nan, 5, 6], [9, np.nan, 7, np.nan, 5, 4]]).T

    shots, top, best = by_shot(keyframes, scores)

    assert shots.keyframes["path"].tolist() == ["0.jpg", "1.jpg", "4.jpg", "5.jpg"]
    np.testing.assert_array_equal(top.T, [[3, 2, 5, 6], [9, np.nan, 5, 4]])
    assert best.T.tolist() == [[2, 1, 4, 5], [0, 1, 4, 5]]


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(-1, 1), st.integers(0, 5))))
def test_unjudged_keyframes_count_only_in_unjudged_shots(rows):
    names, labels, scores = ([row[field] for row in rows] for field in range(3))
    expected = []
    for name in dict.fromkeys(names):
        own = [row for row in rows if row[0] == name]
        counted = [row for row in own if row[1] >= 0] or own
        expected.append((name, max(row[1] for row in own), max(row[2] for row in counted)))
    scores = np.array(scores, dtype=float)[:, None]

    shots, top, best = by_shot(collection("v" * len(rows), names, labels), scores)

    assert [*zip(shots.keyframes["shot"], shots.labels[:, 0], top[:, 0], strict=True)] == expected
    np.testing.assert_array_equal(scores[best[:, 0]], top)


def test_ids_are_recognisable():
    paths = ["0", "1", "2", "my photos/é.jpg", "my%20photos/é.jpg", "\udce9.jpg", "x", "x"]
    shots = ["shot9_1", "7", "7", "", "", "", "", ""]

    assert shot_ids(collection("aab_____", shots, paths=paths)) == [
        *("shot9_1", "a/7", "b/7", "my%20photos/é.jpg", "my%2520photos/é.jpg", "%E9.jpg"),
        *("x", "x%~2"),
    ]


@given(st.lists(st.tuples(*[st.text("a/%~2 \n\xa0\0", max_size=3)] * 3), min_size=1))
def test_ids_are_unique_and_one_field_each(rows):
    videos, shots, paths = zip(*rows, *rows, strict=True)

    ids = shot_ids(collection(videos, shots, paths=list(paths)))

    assert len(set(ids)) == 2 * len(rows)
    assert all(name.split() == [name] and name.isprintable() for name in ids)
