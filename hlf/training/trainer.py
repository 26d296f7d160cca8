"""Lightning's Trainer, as one step of a longer job."""

import inspect
import logging
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from hlf.errors import InputError, first_line, suggest
from hlf.training.callbacks import LaunchersSigterm

_QUIET = {
    **dict.fromkeys(("enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False),
    "num_sanity_val_steps": 0,
}
_SET_BY = {
    **dict.fromkeys(("accelerator", "devices", "strategy", "num_nodes", "plugins"), "device="),
    "logger": "logger=",
    **dict.fromkeys(("callbacks", "barebones", "enable_checkpointing"), "a Trainer of your own"),
}


def check_options(options: Mapping[str, Any]) -> None:
    known = inspect.signature(Trainer).parameters.keys() - _SET_BY.keys()
    for key in options.keys() - known:
        advice = f"Use {_SET_BY[key]}." if key in _SET_BY else suggest(key, known)
        raise InputError(f'The trainer has no setting "{key}". {advice}')


def fit(
    network: LightningModule,
    data: LightningDataModule,
    callback: Callback,
    device: torch.device,
    options: Mapping[str, Any],
) -> None:
    on_interrupt = signal.getsignal(signal.SIGINT)
    with _quiet(), torch.enable_grad():
        try:
            trainer = Trainer(
                accelerator=device.type,
                devices=[device.index or 0] if device.type == "cuda" else 1,
                logger=False,  # the callback hands the curves to the job's
                callbacks=[callback, LaunchersSigterm()],
                plugins=[LightningEnvironment()],  # under Slurm it would look for other ranks
                **{**_QUIET, **options},
            )
            trainer.fit(network, data)
            print(trainer.profiler.summary(), end="")  # type: ignore[attr-defined]
        except (MisconfigurationException, ValueError, TypeError) as error:
            if options.keys() == {"max_epochs"}:  # then it is no fault of the user's
                raise
            raise InputError(f"Lightning refuses a trainer setting: {first_line(error)}") from error
        except SystemExit as stop:
            # Lightning exits on both signals: with status 0 on SIGTERM, and deaf after a Ctrl-C.
            if trainer.received_sigterm:
                raise SystemExit(128 + signal.SIGTERM) from None
            if not isinstance(stop.__context__, KeyboardInterrupt):  # a launcher is requeuing
                raise
            signal.signal(signal.SIGINT, on_interrupt)
            raise KeyboardInterrupt from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Lightning's advice is about trainers and data loaders that hlf's users do not set up."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
