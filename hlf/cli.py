"""The ``hlf`` command: arguments, error messages and exit codes."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from hlf.errors import InputError, suggest
from hlf.launch.commands import COMMANDS, describe_failure

_USAGE = """\
hlf learns concepts from labelled keyframes and finds them in video.

usage: hlf COMMAND [key=value ...]

{commands}

`hlf COMMAND --help` lists a command's keys. With -m, comma-separated values make a sweep."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale lacks must not end a job
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes from here.", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `hlf train --help | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if (message := describe_failure(error)) is None or os.environ.get("HLF_TRACEBACK"):
            raise
        print(f"error: {message}", file=sys.stderr)
        return 1


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help", "help"):
        lines = (f"  {name:<9}{command.summary}" for name, command in COMMANDS.items())
        print(_USAGE.format(commands="\n".join(lines)))
        return 0 if argv else 2
    if argv[0] == "--version":
        from importlib.metadata import version

        print("hlf", version("hlf"))
        return 0
    name, *arguments = argv
    if name not in COMMANDS:
        raise InputError(f'hlf has no command "{name}". {suggest(name, COMMANDS)}')

    from hlf.launch import arguments as launch

    if {"-h", "--help"} & set(arguments):
        print(launch.help_text(name, arguments))
    else:
        launch.run(name, arguments)
    return 0
