"""hlf's variants of Hydra's launchers, which Hydra accepts from this namespace alone.

Every Hydra program imports this module, so hlf itself is imported only at a launch.
"""

import os
from collections.abc import Sequence
from typing import Any

from hydra_plugins.hydra_joblib_launcher import joblib_launcher
from hydra_plugins.hydra_submitit_launcher import submitit_launcher


class JoblibLauncher(joblib_launcher.JoblibLauncher):
    """Its workers, the idle ones too, end when the sweep does, however it does."""

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Any:
        from hlf.processes import end_with

        self.joblib.update(initializer=end_with, initargs=(os.getpid(),))
        return super().launch(job_overrides, initial_job_idx)


class SlurmLauncher(submitit_launcher.SlurmLauncher):
    """Waits for all of its jobs, and cancels them on Ctrl-C."""

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Any:
        from hlf.launch.sweep.slurm import launch

        return launch(self, self._EXECUTOR, job_overrides, initial_job_idx)


class LocalLauncher(SlurmLauncher):
    """The same, with submitit's stand-in for Slurm on this machine."""

    _EXECUTOR = "local"
