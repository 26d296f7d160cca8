import os
import time

import xxhash

from hlf.extraction.cache import content
from hlf.extraction.cache.content import content_keys


def test_keys_are_content_hashes_and_empty_for_a_missing_file(tmp_path):
    texts = {"a": b"one", "b": b"x" * 5_000_000, "c": b"one"}
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text)
    keys = content_keys([str(tmp_path / name) for name in "abcd"], tmp_path / "cache")
    assert keys.tolist() == [*(xxhash.xxh3_128_hexdigest(t).encode() for t in texts.values()), b""]


def test_a_known_file_is_not_opened_again(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("one")
    first = content_keys([str(tmp_path / "a")], tmp_path / "cache")
    monkeypatch.delattr(content, "hash_file")
    assert content_keys([str(tmp_path / "a")], tmp_path / "cache") == first


def test_an_edit_is_seen_even_with_the_same_size_and_modification_time(tmp_path):
    file = tmp_path / "a"
    file.write_text("one")
    before, first = file.stat(), content_keys([str(file)], tmp_path / "cache")
    time.sleep(0.02)  # past the file system clock's tick
    file.write_text("two")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert content_keys([str(file)], tmp_path / "cache") != first
