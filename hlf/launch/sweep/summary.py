"""One summary of all the finished jobs in a sweep's folder."""

import json
import shlex
import shutil
from pathlib import Path
from typing import Any

import pandas as pd
from hydra.core.override_parser.overrides_parser import OverridesParser

from hlf.files import safe_name, write_csv
from hlf.launch.overrides import key_of, readable
from hlf.launch.run_folder import read_record
from hlf.media.folders import RUN_RECORD
from hlf.report.plots import MEAN, plot_lines
from hlf.report.tensorboard import Board
from hlf.report.terminal import print_table
from hlf.report.text import figure

_FIGURES = ["ap", "val_ap", "chance", "precision", "recall", "threshold", "positives"]
_SAMPLED_FIGURES = ["inf_ap", "xinf_ap"]
_REPEATS = ["seed", "split.seed", "split.fold"]
_MAX_CONCEPT_COLUMNS = 6


def summarize_sweep(folder: Path) -> None:
    table, keys = _read_jobs(folder)
    if table.empty:
        return
    write_csv(folder / "summary.csv", table)
    settings = [key for key in keys if key not in _REPEATS]
    # Over folds, a fold's seeds are averaged first. Another split.seed makes other folds.
    over = "folds" if "split.fold" in keys else "seeds"
    repeats = [key for key in keys if key in _REPEATS and (key, over) != ("seed", "folds")]
    table["repeat"] = table.groupby(repeats or (lambda _: 0)).ngroup()
    table = table.astype({"ap": float, "val_ap": float})
    measure = "ap" if table["ap"].notna().any() else "val_ap"
    shutil.rmtree(folder / "tensorboard", ignore_errors=True)
    board = Board(folder / "tensorboard")
    for key in settings or keys or ["concept"]:
        _plot(folder, board, table, key, measure, over)
    board.finalize()
    means = _means(table.astype(dict.fromkeys(settings, str)), settings, measure, over)
    write_csv(folder / "tables" / "means.csv", means)
    _print(means, settings, measure, over)
    print(f"The summary is in {folder}: see summary.csv, tables/means.csv and plots/.")
    print(f"For runs named by their swept values: tensorboard --logdir {shlex.quote(str(folder))}")


def _read_jobs(folder: Path) -> tuple[pd.DataFrame, list[str]]:
    """A row per job and concept, in the order of the swept values, and the swept keys."""
    rows: list[dict[str, Any]] = []
    keys: dict[str, None] = {}
    for job in sorted(record.parent for record in folder.glob(f"*/{RUN_RECORD}")):
        record = read_record(job)
        if not record.get("files") or record.get("swept") is None:
            continue
        swept = {key_of(o): _value(o) for o in record["swept"] if key_of(o) != "concept"}
        keys |= dict.fromkeys(swept)
        for concept, own in json.loads((job / "metrics.json").read_bytes())["concepts"].items():
            figures = {name: own.get(name) for name in _FIGURES}
            sampled = {name: own[name] for name in _SAMPLED_FIGURES if name in own}
            rows.append({"job": job.name, **swept, "concept": concept, **figures, **sampled})
    for row in rows:  # hydra.sweeper.params may have brought in a key since
        row.update(dict.fromkeys(keys.keys() - row.keys(), "default"))
    rows.sort(key=lambda row: [(isinstance(row[key], str), row[key]) for key in keys])
    return pd.DataFrame(rows), list(keys)


def _value(override: str) -> float | str:
    """A number or a text as it is, and any other value as it was typed."""
    value = OverridesParser.create().parse_override(override).value()
    is_plain = isinstance(value, int | float | str) and not isinstance(value, bool)
    return value if is_plain else readable(override).partition("=")[2]  # type: ignore[return-value]


def _plot(
    folder: Path, board: Board, table: pd.DataFrame, key: str, measure: str, over: str
) -> None:
    """AP against one key, averaged over the other keys, with its spread over folds or seeds."""
    at, values = table[key].factorize()
    order = sorted(range(len(values)), key=lambda i: (isinstance(values[i], str), values[i]))
    named = table.assign(at=at, line=table["concept"] if key != "concept" else "AP")
    cells = named.groupby(["at", "repeat", "line"])[measure].mean().unstack("line")
    cells = cells.dropna(axis="columns", how="all")
    if cells.shape[1] > 1:
        cells.insert(0, MEAN, cells.mean(axis=1, skipna=False))
    means, spread = (cells.groupby("at").agg(how).loc[order] for how in ("mean", "std"))
    x: list[Any] = values[order].tolist()
    lines: Any = means.to_dict("list")
    has_spread = spread.notna().any(axis=None)
    plot_lines(
        plot := folder / "plots" / f"{safe_name(key)}.png",
        x,
        lines,
        xlabel=key,
        ylabel="test AP" if measure == "ap" else "validation AP",
        spread=spread.fillna(0).to_dict("list") if has_spread else None,
        title=f"Mean and standard deviation over {over}" if has_spread else "",
    )
    board.against(key, x, lines, plot)


def _means(table: pd.DataFrame, settings: list[str], measure: str, over: str) -> pd.DataFrame:
    """A row per setting for each concept and their mean. Only repeats with a figure count."""
    table, groups = pd.concat([table, table.assign(concept=MEAN)]), [*settings, "concept"]
    by_repeat = table.groupby([*groups, "repeat"], sort=False)[["val_ap", "ap"]].mean()
    repeats = by_repeat.groupby(groups, sort=False)
    means = repeats.mean().join(repeats.std().add_suffix("_sd"))
    means.insert(0, over, repeats.count()[measure])
    means.insert(0, "jobs", table.groupby(groups)["job"].nunique())
    return means.reset_index()


def _print(means: pd.DataFrame, settings: list[str], measure: str, over: str) -> None:
    """A row per setting or, where only folds and seeds differ, per concept."""
    is_mean = means["concept"] == MEAN
    names = {"val_ap": "val AP", "ap": "test AP", f"{measure}_sd": f"s.d. over {over}"}
    shown = means[is_mean] if settings else means
    shown = shown.set_index(settings or "concept")[["jobs", *names]].rename(columns=names)
    if settings and measure == "ap" and 1 < means["concept"].nunique() - 1 <= _MAX_CONCEPT_COLUMNS:
        for concept, own in means[~is_mean].set_index(settings).groupby("concept"):
            spread = own["ap_sd"].map(lambda sd: "" if pd.isna(sd) else f" ({figure(sd)})")
            shown[f"AP: {concept}"] = own["ap"].map(figure) + spread
    shown = shown.dropna(axis="columns", how="all").reset_index()
    print_table(shown, "Sweep, as means over the concepts" if settings else "Sweep")
    if settings and "val AP" in shown:
        # A setting whose hard concept or unlucky seed is missing must not win by that.
        complete = shown[shown["jobs"] == shown["jobs"].max()]
        best = complete.sort_values("val AP", ascending=False, kind="stable").iloc[0]
        chosen = " ".join(f"{key}={best[key]}" for key in settings)
        print(f"Best on validation data: {chosen} (validation AP {best['val AP']:.3f}).")
