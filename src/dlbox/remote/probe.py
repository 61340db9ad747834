"""Run many scripts that only read as one command, and give each one's answer, or the reason why there is none."""

import base64
import builtins
import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from dlbox.errors import HostError
from dlbox.remote.script import Argument, Script
from dlbox.text import decode, printable, without_passwords
from dlbox.unknown import Cause, Unknown, attempt, required

OUTPUT_LIMIT = 16 * 2**20
# Separates one probe's output from the next. It is random, so that no file on a host can hold it.
MARKER = f"dlbox-{secrets.token_hex(8)}"
# What lib/reading.sh puts before the name of a command that failed, and its status for a time limit.
FAILED, _TIME_IS_UP = "dlbox-read-failed: ", "124"
_DENIED = re.compile("Permission denied|Operation not permitted")

T = TypeVar("T")


@dataclass(frozen=True, init=False)
class Probe:
    """
    The script read/NAME.sh with its arguments. `what` names what it reads, for the message if it has no answer.
    `extra_seconds` is how much longer than an ordinary read it may take.
    """

    name: str
    what: str
    script: Script
    extra_seconds: int

    def __init__(self, name: str, what: str, /, *items: Argument, extra_seconds: int = 0, **named: Argument) -> None:
        script = Script(f"read/{name}", *items, **named)
        vars(self).update(name=name, what=what, script=script, extra_seconds=extra_seconds)


class Readings:
    """
    The answers to some probes, by name. A parser reads them with `bytes`, `text` and `rows`, which end it at the first
    probe that has no answer. Everyone else gets its result through `parsed`, and so must deal with an Unknown.
    """

    def __init__(self, answers: Mapping[str, "builtins.bytes | Unknown"]) -> None:
        self.answers = answers

    def parsed(self, parser: Callable[["Readings"], T]) -> T | Unknown:
        return attempt(lambda: parser(self))

    def get(self, probe: Probe) -> "builtins.bytes | Unknown":
        return self.answers.get(probe.name, Unknown(probe.what, Cause.NOT_ASKED))

    def bytes(self, probe: Probe) -> "builtins.bytes":
        return required(self.get(probe))

    def text(self, probe: Probe) -> str:
        """
        A probe's answer as text. Split it only at newlines: scripts take those out of whatever a user can name, but
        leave any CR in.
        """
        return self.bytes(probe).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def text_if_known(self, probe: Probe) -> str:
        """A probe's answer as text, or "" if it has none. It is for a second source that a parser can do without."""
        answer = self.get(probe)
        return "" if isinstance(answer, Unknown) else decode(answer)

    def rows(self, probe: Probe, columns: int) -> list[list[str]]:
        """A probe's lines split at tabs, each padded to `columns`. The last column keeps any further tabs."""
        lines = filter(str.strip, self.text(probe).split("\n"))
        return [(line.split("\t", columns - 1) + [""] * columns)[:columns] for line in lines]


@dataclass(frozen=True)
class Question(Generic[T]):
    """Some probes, and the parser of their answers."""

    probes: tuple[Probe, ...]
    parse: Callable[[Readings], T]


def command(probes: Iterable[Probe], *, seconds: int = 60, may_remember: bool = False) -> str:
    """The command that runs some probes. With `may_remember`, the host keeps slow answers in memory."""
    pairs = [part for probe in dict.fromkeys(probes) for part in (probe.name, probe.script)]
    limits = {"byte_limit": OUTPUT_LIMIT + 1, "time_limit": seconds}
    return Script("probes", *pairs, marker=MARKER, may_remember=may_remember, **limits).text


def payload(output: Iterable[str]) -> bytes:
    """What a script sent as base64 between two markers. Any other line is a login script talking."""
    try:
        return base64.b64decode("".join("".join(output).split(MARKER)[1:2]))
    except ValueError:
        return b""


def answers(output: Iterable[str], probes: Sequence[Probe], seconds: int = 60) -> dict[str, bytes | Unknown]:
    """
    What the output of `command` says of each probe. If the time ran out, those that had not begun are left out, and so
    is one that had only just begun.
    """
    stream, whats = payload(output), {probe.name: probe.what for probe in probes}
    sections = [part.partition(b"\n")[::2] for part in stream.split(MARKER.encode())[1:]]
    if len(stream) > OUTPUT_LIMIT:
        largest = decode(max(sections, key=lambda section: len(section[1]))[0]).split()[1]
        raise HostError(f"The host's answer is over {OUTPUT_LIMIT >> 20} MiB, most of it about {largest!r}.")
    found: dict[str, bytes | Unknown] = {}
    name, started, printed = "", 0.0, b""
    for heading, content in sections:
        match decode(heading).split():
            case ["start", name, clock]:
                started, printed = float(clock), content
            case ["answered"]:
                found[name] = printed
            case ["failed"]:
                found[name] = _failure(whats[name], decode(content))
            case ["end", status, clock] if status == _TIME_IS_UP:
                if name and name not in found and (not found or float(clock) - started > seconds / 2):
                    found[name] = Unknown(whats[name], Cause.TIMED_OUT, f"it did not answer within {seconds} s")
                if not found:
                    raise HostError(f"It did not answer within {seconds} s.")
                return found
            case ["end", _, _]:
                return {one: Unknown(what, Cause.FAILED, "it was ended") for one, what in whats.items()} | found
    raise HostError("The host's answer was cut short. Check the connection and run again.")


def _failure(what: str, errors: str) -> Unknown:
    """The Unknown for a read that failed. The last line before its first failure is most often the cause."""
    before, _, after = errors.partition(FAILED)
    said = [*before.strip().splitlines()[-1:], *after.splitlines()[:1]]
    return unknown_item(what, "; ".join(line.removeprefix("error: ") for line in said))


def unknown_item(what: str, said: str) -> Unknown:
    """The Unknown for an error's words, or for the cause that lib/separately.sh gives for one item."""
    if said == "timed-out":
        return Unknown(printable(what), Cause.TIMED_OUT)
    cause = Cause.NOT_ALLOWED if _DENIED.search(said) else Cause.FAILED
    return Unknown(printable(what), cause, printable(without_passwords(said))[:300])
