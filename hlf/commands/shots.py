"""``hlf shots``: keyframes of videos, and a label table to fill in."""

from hlf.collection import require_mostly_readable
from hlf.errors import InputError
from hlf.extraction.videos.found import note_on, read_found_videos
from hlf.labels.table.shot_table import update_shot_table
from hlf.launch.config import listed
from hlf.launch.job import Job
from hlf.launch.run_folder import read_record
from hlf.media.folders import find_media
from hlf.results.skipped import require_own_skipped, write_skipped
from hlf.text import caseless


def run(job: Job) -> None:
    inputs = listed(job.settings["input"])
    media = find_media(inputs, exclude=[job.cache])
    if not media.videos:
        raise InputError(
            f"There are no videos in {', '.join(inputs)}. Images need no shots: list them in a "
            "label table, or sort them into a folder per concept."
        )
    if read_record(job.output):
        raise InputError(f"{job.output} holds a different run. Choose another folder with output=.")
    require_own_skipped(job.output)
    found = read_found_videos(
        media, job.cache, reference=job.path("reference"), transcripts=False, observer=job.observer
    )
    require_mostly_readable(found)
    own = job.output.resolve()
    images = [path for path, file in media.images if not file.is_relative_to(own)]
    job.note(*found.notes, *note_on(images, "image(s), which need no shots"))
    concepts = [name for name in listed(job.settings["concept"]) if caseless(name) != "all"]
    table, added = update_shot_table(found, job.output, concepts, job.observer)
    write_skipped(job.output, found.skipped, job.observer)
    shots = len(found.keyframes[["video", "shot"]].drop_duplicates())
    print(
        f"{found.keyframes['video'].nunique():,} video(s), {shots:,} shots, {len(found):,} "
        f"keyframes. Added {added:,} row(s) to {table}.\nFill in a column per concept: 1 for "
        "present, 0 for absent, blank for not judged. Then give the table to `hlf train`."
    )
