"""
Keep this machine's GPU stack as it is, and keep dlbox from rebooting it. It needs no sudo.

  dlbox-hold 3d "camera-ready"         hold it for that long, and say why
  dlbox-hold [12h] ["why"] -- COMMAND  hold it while a command runs, for at most that long
  dlbox-hold list                      show everyone's holds
  dlbox-hold release [ID ...]          end those holds, or all of yours

A hold outlasts a reboot, and ends by itself. Root can release anyone's.
"""

from __future__ import annotations

import os
import shutil
import signal
import sys
import time

from dlbox import durations
from dlbox.hold_tool import store
from dlbox.hold_tool.entry import LONGEST_REASON, Entry


class UsageError(Exception):
    """The command was mistyped."""


def main() -> None:
    try:
        _run(sys.argv[1:])
    except UsageError as error:
        print(f"dlbox-hold: {error} See dlbox-hold --help.", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        sys.exit(f"dlbox-hold: {error.filename2 or error.filename}: {error.strerror}.")


def _run(arguments: list[str]) -> None:
    if "--" in arguments:
        position = arguments.index("--")
        _hold_while(arguments[position + 1 :], *_length_and_reason(arguments[:position]))
        return
    word = arguments[0].lstrip("-") if arguments else "list"
    if word in ("h", "help") or "--help" in arguments:
        print(__doc__.strip())
    elif word == "list":
        print("\n".join(map(_describe, store.everyones())) or "Nobody holds this machine.")
    elif word == "release":
        _release(arguments[1:])
    else:
        seconds, reason = _length_and_reason(arguments)
        if seconds is None:
            raise UsageError(
                f"{arguments[0]!r} is not a length of time with its unit, such as 90m, 12h or 3d, nor `list` or "
                "`release`. A command to run comes after --."
            )
        _hold_for(seconds, reason)


def _length_and_reason(arguments: list[str]) -> tuple[int | None, str]:
    """Split the words into a length in seconds, if they begin with one such as `3 days`, and a reason."""
    for count in range(min(len(arguments), 4), 0, -1):
        try:
            return durations.seconds_in(" ".join(arguments[:count])), " ".join(arguments[count:])
        except ValueError:
            continue
    return None, " ".join(arguments)


def _end_of(seconds: int | None) -> int:
    """When a hold of that length ends. With no length, it is as long as it may be."""
    longest = _longest()
    if seconds is not None and not 0 < seconds <= longest:
        raise UsageError(f"A hold must be longer than 0, and at most {durations.in_words(longest)} on this machine.")
    return int(time.time()) + (seconds or longest)


def _hold_for(seconds: int, reason: str) -> None:
    until = _end_of(seconds)
    if not reason.strip():
        raise UsageError('Say why, so that others know: dlbox-hold 3d "camera-ready".')
    name = _add(Entry(until, reason))
    print(f"This machine is held until {_when(until)}. To end that sooner: dlbox-hold release {name}")


def _hold_while(command: list[str], seconds: int | None, reason: str) -> None:
    """Hold the machine while a command runs. It takes this process's place, so its signals and status are its own."""
    if not command:
        raise UsageError("Give a command after --.")
    until = _end_of(seconds)
    if not shutil.which(command[0]):
        print(f"dlbox-hold: cannot run {command[0]!r}: there is no such program.", file=sys.stderr)
        sys.exit(127)
    # A command's other arguments may hold a secret, and everyone can read a reason.
    program_and_script = [command[0], *filter(os.path.isfile, command[1:2])]
    _add(Entry(until, reason or " ".join(map(os.path.basename, program_and_script)), store.process(os.getpid())))
    print(f"dlbox-hold: this machine is held while that runs, until {_when(until)} at the latest.", file=sys.stderr)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"dlbox-hold: cannot run {command[0]!r}: {error.strerror}.", file=sys.stderr)
        sys.exit(127)


def _longest() -> int:
    if not (limit := store.limit()):
        sys.exit("dlbox-hold: whoever looks after this machine has turned holds off.")
    return limit


def _add(held: Entry) -> str:
    if len(held.reason) > LONGEST_REASON:
        raise UsageError(f"A reason can have at most {LONGEST_REASON} characters.")
    store.everyones()  # which deletes this user's holds that have ended
    return store.add(held)


def _release(names: list[str]) -> None:
    holds = {one.name: one for one in store.everyones()}
    for name in names:
        if name not in holds:
            sys.exit(f"dlbox-hold: there is no hold {name!r}. `dlbox-hold list` shows them.")
        if os.getuid() not in (0, holds[name].uid):
            sys.exit(f"dlbox-hold: hold {name} is {holds[name].user}'s. Only they or root can release it.")
    chosen = [holds[name] for name in names] or [one for one in holds.values() if one.uid == os.getuid()]
    for hold in chosen:
        store.remove(hold)
    print("\n".join(f"Released {_describe(hold)}" for hold in chosen) or "You have no hold on this machine.")


def _describe(hold: store.Stored) -> str:
    owner = hold.entry.process
    end = f"while process {owner.pid} runs, at most until" if owner else "until"
    return f'{hold.name}  {hold.user}, {end} {_when(hold.end)}: "{hold.entry.reason}"'


def _when(moment: int) -> str:
    return time.strftime("%a %d %b %H:%M", time.localtime(moment))
