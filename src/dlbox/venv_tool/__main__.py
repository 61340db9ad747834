"""The command line of dlbox-venv."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from dlbox import venv_tool
from dlbox.text import printable, without_passwords
from dlbox.venv_tool.host import Refusal, host_setting

_VERBS = ("add", "check", "nvcc", "rebuild")


def make_parser() -> argparse.ArgumentParser:
    usage = "dlbox-venv [add|check|nvcc|rebuild] [OPTION ...] [PACKAGE ...] FOLDER"
    parser = argparse.ArgumentParser(
        "dlbox-venv", usage, venv_tool.__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("words", nargs="+", help=argparse.SUPPRESS)
    parser.add_argument(
        "-r", "--requirements", action="append", default=[], metavar="FILE", help="take packages from it"
    )
    parser.add_argument("-e", "--editable", action="append", default=[], metavar="FOLDER", help="install it in place")
    parser.add_argument("--python", metavar="3.10", help="use this Python, whatever a file says")
    parser.add_argument("--dry", "--dry-run", action="store_true", help="show the choice and its reasons, and stop")
    parser.add_argument("--alone", action="store_true", help="do not stand on the host's shared framework")
    parser.add_argument("--no-check", action="store_true", help="do not end with the check")
    # These are dlbox's own: make a conda environment, exit with 0 only if there is nothing to add, and fetch no nvcc.
    for flag in ("--conda", "--is-done", "--no-fetch"):
        parser.add_argument(flag, action="store_true", help=argparse.SUPPRESS)
    return parser


def _options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    options = parser.parse_intermixed_args()
    options.verb = options.words.pop(0) if options.words[0] in _VERBS else None
    if not options.words or (options.verb in ("check", "nvcc") and len(options.words) > 1):
        parser.error(f"{options.verb} takes one folder")
    *options.packages, last = options.words
    if not options.verb and any(sign in last for sign in ("==", "<", ">")):
        parser.error(f"the last word must be the new environment's folder, and {last!r} looks like a package")
    options.folder = Path(os.path.abspath(os.path.expanduser(last)))
    return options


def main() -> None:
    options = _options(make_parser())
    sys.path.insert(1, host_setting("libraries"))
    from dlbox.venv_tool.commands import run

    try:
        sys.exit(run(options))
    except PermissionError as error:
        sys.exit(f"dlbox-venv: You may not use {printable(str(error.filename))}: {error.strerror}.")
    except (Refusal, OSError) as refusal:
        sys.exit(f"dlbox-venv: {printable(without_passwords(str(refusal)))}")
    except KeyboardInterrupt:
        print(
            f"dlbox-venv: Interrupted.{'' if options.verb in ('add', 'nvcc') else ' Nothing is left half made.'}",
            file=sys.stderr,
        )
        sys.exit(130)


if __name__ == "__main__":
    main()
