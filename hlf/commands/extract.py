"""``hlf extract``: fill the cache with what ``hlf train`` will need, or with a share of it."""

from hlf.collection import require_mostly_readable
from hlf.errors import InputError
from hlf.extraction.cache.content import content_keys
from hlf.extraction.dataset import FeatureSet
from hlf.launch.job import Job
from hlf.results.outputs import note_unlogged
from hlf.training.preparation import (
    build_system,
    for_training,
    identified,
    wanted_rows,
    working_size,
)
from hlf.training.sources import labelled_keyframes
from hlf.training.splitting import splitter


def run(job: Job) -> None:
    note_unlogged(job)
    shard, shards = job.settings["shard"], job.settings["shards"]
    if shard >= shards:
        raise InputError(f"shard={shard} must be from 0 to {shards - 1}, with shards={shards}.")
    device, system = job.device, build_system(job.settings)
    collection = labelled_keyframes(job, text=False)
    keys = content_keys(collection.keyframes["file"].tolist(), job.cache, job.observer)
    # The working size must be the one that training will choose.
    rows = wanted_rows(collection) if wanted_rows(collection).any() else keys != b""
    labelled, own_keys = identified(job, collection.take(rows))
    split = splitter(job.settings)(labelled, own_keys, own_keys)
    size = working_size(job, labelled, own_keys, split)

    features = FeatureSet.of(collection, size, job.cache, device, job.observer, keys)
    chunks = features.store.chunks[shard::shards]
    features, fresh = features.described(for_training(system), slice(shard, None, shards))
    known = features.collection
    require_mostly_readable(known)
    for skipped in known.skipped:
        job.note(f"Skipped {skipped.path}: {skipped.reason}")
    print(
        f"Shard {shard} of {shards}: described {fresh:,} of its {sum(map(len, chunks)):,} "
        f"keyframes on {device}. The cache is {job.cache}."
    )
