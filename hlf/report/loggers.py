"""A training run's log, in TensorBoard or through one of Lightning's loggers."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from hlf.errors import InputError, first_line
from hlf.observer import Observer, Relay
from hlf.report.results import Results
from hlf.report.text import printable


class RunLog(Relay, AbstractContextManager["RunLog"]):
    """An observer that logs the curves. Making one refuses a logger that is not installed."""

    def __init__(self, outer: Observer, settings: Mapping[str, Any]) -> None:
        super().__init__(outer)
        self._options = {key: value for key, value in settings.items() if value is not None}
        self._kind = kind = self._options.pop("_target_", None)
        if kind not in ("tensorboard", "csv", "wandb", "mlflow"):
            raise InputError("logger= must be tensorboard, csv, wandb or mlflow.")
        if not find_spec(kind):
            raise InputError(f"logger={kind} needs a package. Run `pip install {kind}`.")
        self._next_steps: dict[str, int] = {}

    def started(self, output: Path, hparams: Mapping[str, Any]) -> Self:
        for name in ("tensorboard", "logger"):  # an interrupted run's curves
            shutil.rmtree(output / name, ignore_errors=True)
        try:
            self._logger = _logger(self._kind, output.absolute(), self._options)
            self._logger.log_hyperparams(dict(hparams))
        except Exception as error:  # each service has errors of its own
            if isinstance(error, OSError) and error.errno:
                raise
            raise InputError(f"logger={self._kind} cannot start: {first_line(error)}") from error
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        self._logger.finalize("failed" if failure else "success")
        if self._kind == "wandb":  # or a sweep's next job would join this run
            self._logger.experiment.finish(exit_code=int(bool(failure)))

    def epoch(self, epoch: int, curve: str, by_concept: Mapping[str, float]) -> None:
        values = {self._tag(curve, name): value for name, value in by_concept.items()}
        self._logger.log_metrics(values, epoch)
        self._next_steps |= dict.fromkeys(values, epoch + 1)

    def results(self, results: Results, metrics: Mapping[str, Any]) -> None:
        """Tables of runs show a curve's last point, so the kept model's value ends each."""
        # TensorBoard's table shows only the first few metrics, and capitals sort first.
        figures = {"Mean AP": metrics["mean_ap"], "Mean validation AP": metrics["mean_val_ap"]}
        for name, own in metrics["concepts"].items():
            figures |= {self._tag(key, name): own[key] for key in ("ap", "val_ap")}
            for part, kept in {**own.get("channels", {}), "fusion": own}.items():
                if (tag := self._tag(f"{part}/val_ap", name)) in self._next_steps:
                    figures[tag] = kept["val_ap"]
        by_step: dict[int, dict[str, float]] = defaultdict(dict)
        for tag, value in figures.items():
            if value is not None:
                by_step[self._next_steps.get(tag, 0)][tag] = value
        for step, values in by_step.items():
            self._logger.log_metrics(values, step)
        if self._kind == "tensorboard":
            self._logger.pictures(results)

    def _tag(self, curve: str, concept: str) -> str:
        if self._kind == "mlflow":  # Lightning drops all other characters, which merges names
            concept = re.sub(r"[^A-Za-z0-9_ -]", lambda sign: f"_u{ord(sign[0]):x}", concept)
        return printable(f"{curve}/{concept}")


def _logger(kind: str, output: Path, options: dict[str, Any]) -> Any:
    if kind == "tensorboard":
        from hlf.report.tensorboard import Board

        return Board(output / "tensorboard", **options)
    from lightning.pytorch.loggers import CSVLogger, MLFlowLogger, WandbLogger

    folder, name = output / "logger", printable(output.name)
    if kind == "csv":
        return CSVLogger(**{"save_dir": folder, "name": "", "version": "", **options})
    if kind == "wandb":
        if options.pop("offline", False):  # Lightning's own flag would outlast the run
            options["mode"] = "offline"
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        folder.mkdir()
        return WandbLogger(**{"save_dir": folder, "name": name, "resume": None, **options})
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")  # mlflow-skinny has no database
    from mlflow import set_tracking_uri

    if "tracking_uri" not in options:
        # MLflow makes a store's folders once per process, and a resumed run has removed them.
        (folder / ".trash").mkdir(parents=True)
    logger = MLFlowLogger(**{"run_name": name, "tracking_uri": folder.as_uri(), **options})
    users_uri = os.environ.get("MLFLOW_TRACKING_URI")
    try:
        _ = logger.experiment  # exports its address, which a sweep's next job would take up
    finally:
        set_tracking_uri(users_uri or None)  # type: ignore[arg-type]
    return logger
