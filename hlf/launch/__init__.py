"""From a command line to jobs, through Hydra."""
