"""Accuracy on a plain label table with a split: ``python -m benchmarks.accuracy TABLE STUDY``."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.accuracy import studies
from benchmarks.accuracy.baselines import Bench
from hlf.devices import choose_device
from hlf.extraction.cache.folder import cache_folder

STUDIES = {
    "systems": studies.systems,
    "fusion": studies.fusion_rules,
    "labels": studies.few_labels,
    "video": studies.through_video,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--only", nargs="+", choices=studies.SYSTEMS, default=studies.SYSTEMS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        device = choose_device(options.device)
        bench = Bench(
            options.table, cache_folder(), device, Path(scratch), options.seeds, options.only
        )
        for cells in STUDIES[options.study](bench):
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
