"""The command line of dlbox-venv."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from dlbox import venv_tool
from dlbox.venv_tool.check import check
from dlbox.venv_tool.host import TITLES, Refusal
from dlbox.venv_tool.make import make


def main() -> None:
    parser = argparse.ArgumentParser(
        "dlbox-venv", description=venv_tool.__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=[*TITLES, "check"], type=lambda word: word.lower().replace("pytorch", "torch"))
    parser.add_argument("folder", type=lambda text: Path(os.path.abspath(os.path.expanduser(text))))
    options = parser.parse_args()
    try:
        if options.what != "check":
            make(options.what, options.folder)
        elif not check(options.folder):
            sys.exit(1)
    except (Refusal, OSError) as refusal:
        sys.exit(f"dlbox-venv: {refusal}")


if __name__ == "__main__":
    main()
