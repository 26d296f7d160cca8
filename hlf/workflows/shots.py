"""``hlf shots``: keyframes of videos, and a label table to fill in."""

from hlf.data.cells import fold
from hlf.data.collection import require_mostly_readable
from hlf.data.shot_table import update_shot_table
from hlf.data.videos import read_videos
from hlf.errors import InputError
from hlf.media.folders import find_media
from hlf.workflows.config import listed
from hlf.workflows.job import Job
from hlf.workflows.run_folder import read_record
from hlf.workflows.skipped import require_own_skipped, write_skipped


def run(job: Job) -> None:
    inputs = listed(job.settings["input"])
    videos = find_media(inputs, exclude=[job.cache]).videos
    if not videos:
        raise InputError(
            f"There are no videos in {', '.join(inputs)}. Images need no shots: list them in a "
            "label table, or sort them into a folder per concept."
        )
    if read_record(job.output):
        raise InputError(f"{job.output} holds a different run. Choose another folder with output=.")
    require_own_skipped(job.output)
    found = read_videos(videos, job.cache, reference=job.path("reference"), observer=job.observer)
    require_mostly_readable(found)
    for note in found.notes:
        job.observer.note(note)
    concepts = [name for name in listed(job.settings["concept"]) if fold(name) != "all"]
    table, added = update_shot_table(found, job.output, concepts)
    write_skipped(job.output, found.skipped, job.observer)
    shots = len(found.keyframes[["video", "shot"]].drop_duplicates())
    print(
        f"{found.keyframes['video'].nunique():,} video(s), {shots:,} shots, {len(found):,} "
        f"keyframes. Added {added:,} row(s) to {table}.\nFill in a column per concept: 1 for "
        "present, 0 for absent, blank for not judged. Then give the table to `hlf train`."
    )
