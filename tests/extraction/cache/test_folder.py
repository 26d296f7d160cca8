import os
import time

import pytest

from hlf.extraction.cache.folder import entries, prune


@pytest.fixture
def cache(tmp_path):
    for name, days in (("a", 50), ("b", 10), ("c", 1)):
        folder = tmp_path / "features" / f"Mpeg7-{name * 32}"
        folder.mkdir(parents=True)
        (folder / "shard").write_bytes(bytes(1000))
        os.utime(folder, (time.time() - days * 86_400,) * 2)
    return tmp_path


@pytest.mark.parametrize(
    ("idle_days", "max_gb", "left"), [(30, None, "bc"), (None, 1.5e-6, "c"), (0, None, "")]
)
def test_pruning_takes_the_longest_unused_first(cache, idle_days, max_gb, left):
    prune(cache, idle_days=idle_days, max_gb=max_gb)
    assert "".join(entry.folder.name[-1] for entry in entries(cache)) == left


def test_pruning_a_folder_that_is_no_cache_removes_nothing_of_the_users(tmp_path):
    files = [tmp_path / path for path in ("videos/holiday/a.mp4", "hashes/md5.txt", "demo/b")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.touch()
    assert prune(tmp_path, idle_days=0, max_gb=0) == []
    assert all(file.exists() for file in files)
