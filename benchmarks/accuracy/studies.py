"""Each study yields the rows of a Markdown table."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import hlf
from benchmarks.accuracy.baselines import Bench, mean_ap, part, probe, zero_shot
from hlf.collection import ABSENT, PRESENT, UNJUDGED, Collection
from hlf.commands import shots
from hlf.component import build
from hlf.descriptors.backbones.backbone import FramePooling
from hlf.descriptors.backbones.image_text import ImageTextEmbedding
from hlf.launch.config import compose, group_options, resolve
from hlf.launch.job import Job
from hlf.training.fitting import relevant_keyframes
from hlf.training.preparation import Preparation, build_system
from tests.media.videos import slide_show

SYSTEMS = ("spyrou", "karlsruhe", "handcrafted", "pretrained", "probe", "zero-shot")
BASELINES = {"probe": (probe, FramePooling()), "zero-shot": (zero_shot, ImageTextEmbedding())}
POSITIVES, NEGATIVES_PER_POSITIVE = (5, 10, 25, 50), 5
STILLS_PER_VIDEO, SHOT_S = 100, 1.0
TIMED_FRAMES = 96

Rows = Iterator[Sequence[str]]


def systems(bench: Bench) -> Rows:
    yield from _header("system", "mean AP", "describing, ms a frame", "training and testing, s")
    for name in bench.systems:
        descriptors = (
            [BASELINES[name][1]]
            if name in BASELINES
            else build_system(_job(bench, name).settings).descriptors
        )
        needed = part(bench.read(), "test") if name == "zero-shot" else bench.read()
        bench.features(needed).described(descriptors)
        runs = [
            _timed(lambda n=name, s=seed: _score(bench, n, bench.table, s))
            for seed in range(bench.seeds)
        ]
        aps, seconds = zip(*runs, strict=True)
        cold = bench.features(bench.read().take(np.arange(TIMED_FRAMES)), bench.scratch / name)
        cold.store.fill(descriptors, [np.arange(4)])  # loads weights and builds tables
        describing = _timed(lambda c=cold, d=descriptors: c.described(d))[1] / (TIMED_FRAMES - 4)
        yield name, _spread(aps), f"{1000 * describing:.1f}", f"{np.median(seconds):.0f}"


def fusion_rules(bench: Bench) -> Rows:
    """Every rule on the same fitted channels of ``experiment=karlsruhe``."""
    variants = [[f"fusion={rule}"] for rule in group_options("fusion")] + [
        ["fusion.min_margin=0.25"]
    ]
    results: dict[str, list[float]] = {}
    for seed in range(bench.seeds):
        job = _job(bench, "karlsruhe")
        system = build_system(job.settings)
        dataset = Preparation(job, system).dataset()
        task, labels = dataset.task(seed, job.observer), dataset.test.collection.labels
        read, relevant = dataset.training.__getitem__, relevant_keyframes(dataset.training)
        held_out = torch.stack([c.fit(read, relevant, task) for c in system.channel], dim=1)
        tested = torch.stack([c(dataset.test.__getitem__, bench.device) for c in system.channel], 1)
        for variant in variants:
            rule = build(_job(bench, "karlsruhe", *variant).settings["fusion"])
            rule.fit(held_out, task)
            fused = rule(tested).cpu().numpy()
            results.setdefault(f"`{variant[0]}`", []).append(mean_ap(labels, fused))
        for at, channel in enumerate(system.channels):
            results.setdefault(f"{channel} alone", []).append(
                mean_ap(labels, tested[:, at].cpu().numpy())
            )
    yield from _header("rule or channel", "mean AP")
    for name in sorted(results, key=lambda name: -np.mean(results[name])):
        yield name, _spread(results[name])


def few_labels(bench: Bench) -> Rows:
    """Each concept keeps a few random positives, and five negatives for each. The rest is blank."""
    whole = bench.read()
    train, test = part(whole, "train"), part(whole, "test")
    yield from _header("positives a concept", *bench.systems)
    for count in POSITIVES:
        tables = []
        for seed in range(bench.seeds):
            random, labels = np.random.default_rng(seed), np.full_like(train.labels, UNJUDGED)
            for column, known in enumerate(train.labels.T):
                for state, most in ((PRESENT, count), (ABSENT, NEGATIVES_PER_POSITIVE * count)):
                    labels[random.permutation(np.flatnonzero(known == state))[:most], column] = (
                        state
                    )
            kept = (labels != UNJUDGED).any(1)
            rows = [_rows(train, labels)[kept], _rows(test, test.labels)]
            tables.append(bench.scratch / f"{count}-{seed}.csv")
            pd.concat(rows).to_csv(tables[-1], index=False)
        yield (
            str(count),
            *(_spread([_score(bench, name, t, 0) for t in tables]) for name in bench.systems),
        )


def through_video(bench: Bench) -> Rows:
    """Film the stills, cut the films into shots, train on those, and detect in the test films."""
    whole, truth = bench.read(), {}
    for split in ("train", "test"):
        stills = part(whole, split)
        stills = stills.take(np.random.default_rng(0).permutation(len(stills)))
        size = bench.features(stills).store.size
        for start in range(0, len(stills), STILLS_PER_VIDEO):
            rows, video = slice(start, start + STILLS_PER_VIDEO), f"{split}{start}.mp4"
            slide_show(
                bench.scratch / split / video, stills.keyframes["file"][rows].tolist(), SHOT_S, size
            )
            truth[video] = stills.labels[rows]

    def labels_of(found: pd.DataFrame, column: str) -> np.ndarray:
        stills = ((found["start_s"] + found["end_s"]) / 2 / SHOT_S).astype(int)
        return np.array(
            [truth[Path(v).name][n] for v, n in zip(found[column], stills, strict=True)]
        )

    keys = {
        "input": bench.scratch / "train",
        "output": bench.scratch / "shots",
        "cache": bench.cache,
    }
    shots.run(Job("shots", {**keys, "reference": None, "concept": []}))
    table = pd.read_csv(keys["output"] / "labels.csv").assign(split="train")
    table[list(whole.concepts)] = labels_of(table, "video")
    table.to_csv(keys["output"] / "labels.csv", index=False)
    yield from _header("system", "mean AP on stills", "through video", "test shots found")
    for name in bench.systems:
        filmed = []
        for seed in range(bench.seeds):
            found = _train(bench, name, keys["output"] / "labels.csv", seed).detect(
                bench.scratch / "test"
            )
            filmed.append(mean_ap(labels_of(found, "path"), found[list(whole.concepts)].to_numpy()))
        direct = [_score(bench, name, bench.table, seed) for seed in range(bench.seeds)]
        yield (
            name,
            _spread(direct),
            _spread(filmed),
            f"{len(found):,} of {len(part(whole, 'test')):,}",
        )


def _score(bench: Bench, name: str, table: Path, seed: int) -> float:
    if name in BASELINES:
        return BASELINES[name][0](bench, table)
    return _train(bench, name, table, seed).metrics["mean_ap"]


def _train(bench: Bench, experiment: str, table: Path, seed: int) -> hlf.Model:
    return hlf.train(
        table, "all", experiment, seed=seed, cache=bench.cache, device=str(bench.device)
    )


def _job(bench: Bench, experiment: str, *more: str) -> Job:
    overrides = [f"experiment={experiment}", f"device={bench.device}", *more]
    settings = resolve(compose("train", overrides), overrides)
    settings["data"]["path"], settings["cache"] = bench.table, bench.cache
    return Job("train", settings)


def _rows(collection: Collection, labels: np.ndarray) -> pd.DataFrame:
    cells = pd.DataFrame(np.where(labels < 0, "", labels.astype(str)), columns=collection.concepts)
    return cells.assign(path=collection.keyframes["file"], split=collection.keyframes["split"])


def _timed(call: Callable[[], object]) -> tuple[object, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def _header(*names: str) -> Rows:
    yield from (names, ["---"] * len(names))


def _spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=len(values) > 1):.3f}"
