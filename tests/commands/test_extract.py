import re

from tests.commands.clusters import ONLY_MINE, write_noise
from tests.scenes import SMALL


def test_shards_cover_everything_once_and_leave_training_nothing(hlf, mine, tmp_path):
    common = [f"data.path={write_noise(tmp_path / 'photos', 200)}", *ONLY_MINE, "cache=cold"]
    counts = []
    for shard in range(3):
        hlf("extract", *common, f"shard={shard}", "shards=3")
        counts.append(mine.described().total())
    assert counts == [32 + 32 + 8, 72 + 64, 200]  # seven chunks, dealt out in turn
    assert "Described 0 of 200" in hlf("train", *common).err
    assert list(mine.described().values()) == [1] * 200


def test_shards_as_a_sweep_with_more_shards_than_chunks(hlf, table):
    common = [f"data.path={table}", *SMALL, "cache=cold"]
    out = hlf("extract", "-m", *common, "shard=range(4)", "shards=4").out
    assert re.findall(r"described (\d+) of", out) == ["32", "32", "8", "0"]
    assert "Described 0 of 72" in hlf("train", *common, "detector=ridge", "thesaurus.k=8").err


def test_extraction_chooses_the_size_that_training_will(hlf, mine, table):
    common = [f"data.path={table}", *ONLY_MINE[1:], "cache=cold"]
    hlf("extract", *common)
    assert "Described 0 of 72" in hlf("train", *common).err


def test_shards_count_from_zero(hlf, table):
    assert (
        "from 0 to 3" in hlf("extract", f"data.path={table}", "shard=4", "shards=4", status=1).err
    )
