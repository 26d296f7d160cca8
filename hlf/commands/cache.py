"""``hlf cache``: list what the cache holds, after pruning it if asked."""

import pandas as pd

from hlf.extraction.cache.folder import entries, prune
from hlf.launch.job import Job
from hlf.report.terminal import print_table


def run(job: Job) -> None:
    limits = job.settings["prune"]
    if any(limit is not None for limit in limits.values()):
        removed = prune(job.cache, **limits)
        freed_mb = sum(entry.size_bytes for entry in removed) / 1e6
        print(f"Removed {len(removed):,} entries, {freed_mb:,.1f} MB.")
    rows = []
    for entry in entries(job.cache):
        what = entry.about if entry.kind == "features" and entry.about else entry.kind
        rows.append((what, 1, entry.size_bytes / 1e6, entry.idle_days))
    table = pd.DataFrame(rows, columns=["what", "entries", "MB", "idle days"])
    totals = {"entries": "sum", "MB": "sum", "idle days": "min"}
    table = table.groupby("what", as_index=False).agg(totals)
    title = f"{job.cache}: {table['MB'].sum():,.1f} MB"
    print_table(table.sort_values("MB", ascending=False).round(3), title)
