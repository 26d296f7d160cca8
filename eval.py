"""The same as `hlf eval`. See `python eval.py --help`."""

import sys

from hlf.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
