"""One summary of all the finished jobs in a sweep's folder."""

import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from hlf.files import safe_name, write_csv
from hlf.report.plots import plot_lines
from hlf.report.tensorboard import Board
from hlf.report.terminal import print_table
from hlf.workflows.overrides import key_of, readable
from hlf.workflows.run_folder import RECORD, read_record

_FIGURES = ["ap", "val_ap", "chance", "precision", "recall", "threshold", "positives"]
_REPEATS = ("seed", "split.seed")


def summarize_sweep(folder: Path) -> None:
    table = _read_jobs(folder)
    if table.empty:
        return
    keys = [key for key in table.columns if key not in ("job", "concept", *_FIGURES)]
    table = table.sort_values([*keys, "job"], kind="stable")
    write_csv(folder / "summary.csv", table)
    settings = [key for key in keys if key not in _REPEATS]
    repeats = table.reindex(columns=_REPEATS).fillna(0).astype(str).agg(" ".join, axis=1)
    table = table.assign(repeat=repeats, **{k: table[k].astype(float) for k in ("ap", "val_ap")})
    shutil.rmtree(folder / "tensorboard", ignore_errors=True)
    with Board(folder / "tensorboard") as board:
        for key in settings or keys or ["concept"]:
            _plot(folder, board, table, key)
    _print(table, settings)
    print(f"The summary is in {folder / 'summary.csv'}, and its plots in {folder / 'plots'}.")


def _read_jobs(folder: Path) -> pd.DataFrame:
    rows = []
    for job in sorted(record.parent for record in folder.glob(f"*/{RECORD}")):
        record = read_record(job)
        if not record.get("files") or record.get("swept") is None:
            continue
        swept = {key_of(o): readable(o).partition("=")[2] for o in record["swept"]}
        for concept, own in json.loads((job / "metrics.json").read_bytes())["concepts"].items():
            figures = {name: own.get(name) for name in _FIGURES}
            rows.append({"job": job.name, **swept, "concept": concept, **figures})
    table = pd.DataFrame(rows)
    for key in set(table.columns) - {"job", "concept", *_FIGURES}:
        if (numbers := pd.to_numeric(table[key], errors="coerce")).notna().all():
            table[key] = numbers
    return table


def _plot(folder: Path, board: Board, table: pd.DataFrame, key: str) -> None:
    """AP against one key, averaged over the other keys, with its spread over the seeds."""
    measure = "ap" if table["ap"].notna().any() else "val_ap"
    by_repeat = table.assign(value=table[key], line=table["concept"] if key != "concept" else "AP")
    cells = by_repeat.groupby(["value", "repeat", "line"])[measure].mean().unstack("line")
    if cells.shape[1] > 1:
        cells["mean of concepts"] = cells.mean(axis=1)
    means, spread = cells.groupby("value").mean(), cells.groupby("value").std()
    lines: Any = means.to_dict("list")
    plot_lines(
        folder / "plots" / f"{safe_name(key)}.png",
        means.index.tolist(),
        lines,
        xlabel=key,
        ylabel="test AP" if measure == "ap" else "validation AP",
        spread=spread.fillna(0).to_dict("list") if spread.notna().any(axis=None) else None,
    )
    if pd.api.types.is_numeric_dtype(means.index):
        board.against(key, means.index.tolist(), lines)


def _print(table: pd.DataFrame, settings: list[str]) -> None:
    groups = settings or ["concept"]
    by_repeat = table.groupby([*groups, "repeat"])[["val_ap", "ap"]].mean().groupby(groups)
    means = by_repeat.mean().rename(columns={"val_ap": "val AP", "ap": "test AP"})
    if table["repeat"].nunique() > 1:
        means["test AP's s.d. over seeds"] = by_repeat.std()["ap"]
    shown = means.reset_index()
    shown[groups] = shown[groups].astype(str)
    print_table(shown, "Sweep, as means over the concepts" if settings else "Sweep")
    if settings and means["val AP"].notna().any():
        best = shown.loc[shown["val AP"].idxmax()]
        chosen = " ".join(f"{key}={best[key]}" for key in settings)
        print(f"Best on validation data: {chosen} (validation AP {best['val AP']:.3f}).")
