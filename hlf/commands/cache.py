"""``hlf cache``: list what the cache holds, after pruning it if asked."""

import pandas as pd

from hlf.extraction.cache.folder import entries, prune
from hlf.launch.job import Job
from hlf.report.terminal import print_table


def run(job: Job) -> None:
    limits = job.settings["prune"]
    if any(limit is not None for limit in limits.values()):
        removed = prune(job.cache, **limits)
        print(
            f"Removed {len(removed):,} entries, {sum(e.size_bytes for e in removed) / 1e6:,.1f} MB."
        )
    rows = [
        (
            e.about if e.kind == "features" and e.about else e.kind,
            1,
            e.size_bytes / 1e6,
            e.idle_days,
        )
        for e in entries(job.cache)
    ]
    table = pd.DataFrame(rows, columns=["what", "entries", "MB", "idle days"])
    table = table.groupby("what", as_index=False).agg(
        {"entries": "sum", "MB": "sum", "idle days": "min"}
    )
    print_table(
        table.sort_values("MB", ascending=False).round(3),
        f"{job.cache}: {table['MB'].sum():,.1f} MB",
    )
