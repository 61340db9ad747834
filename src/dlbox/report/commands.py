"""Commands that dlbox prints for its user to paste."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dlbox.checks import Finding
from dlbox.text import without_secrets

# The inventory that dlbox finds by itself in a lab's folder.
INVENTORY = "inventory.py"
_FOR_ONE_RUN = ("--dry", "--dry-run", "--json", "--reboot")
_TAKE_NO_VALUE = ("--same-sudo-password", "--use-sudo-password")
# What follows "running" is somebody's job, and stays as it is.
_BRIEF = re.compile(
    r"(?<!running )`dlbox (bench|deploy|doctor|freeze|history|plan|prune|status|update)((?: --[^`'\"\\]*)?)`"
)


@dataclass(frozen=True)
class Commands:
    """
    Commands for the fleet of this run. A message names one briefly, as `dlbox update`, and `completed` adds what it
    takes to reach the message's host.
    """

    # It is None where dlbox finds it by itself.
    inventory: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    host_count: int = 0
    # What `dlbox deploy` takes besides: a playbook, or the flags that name frameworks.
    for_deploy: Sequence[str] = ()

    def of(self, verb: str, hosts: Sequence[str] = (), *flags: str) -> str:
        """The command for these hosts, or with none for all."""
        words = [_program("dlbox"), verb, *filter(None, [self.inventory])]
        if verb == "deploy":
            words += self.for_deploy
        if 0 < len(hosts) != self.host_count and "--limit" not in flags:
            words += ["--limit", ",".join(hosts)]
        # A mask would be tried as sudo's password, for which dlbox can ask.
        kept = {key: one for key, one in self.data.items() if key != "_sudo_password"}
        pairs = (f"{key}={one if isinstance(one, str) else json.dumps(one)}" for key, one in kept.items())
        data = _without_secrets([word for pair in pairs for word in ("--data", pair)])
        return shlex.join([*words, *flags, *data])

    def completed(self, text: str, *hosts: str) -> str:
        """The text, with each of dlbox's commands in it made whole for these hosts, unless it is whole already."""

        def whole(found: re.Match[str]) -> str:
            is_complete = "--data " in found[2] or not set(self.for_deploy).isdisjoint(found[2].split())
            return found[0] if is_complete else f"`{self.of(found[1], hosts, *shlex.split(found[2]))}`"

        return _BRIEF.sub(whole, text)

    def completed_finding(self, finding: Finding, host: str) -> Finding:
        return replace(
            finding, message=self.completed(finding.message, host), fix=self.completed(str(finding.fix), host)
        )

    def completed_json(self, value: Any, host: str) -> Any:
        """As `completed`, for all the text in one host's part of the JSON."""
        if isinstance(value, Mapping):
            return {key: self.completed_json(one, host) for key, one in value.items()}
        if isinstance(value, list | tuple):
            return [self.completed_json(one, host) for one in value]
        return self.completed(value, host) if isinstance(value, str) else value


def again() -> str:
    """The command of this run, without the flags that only look, and without a leave to reboot."""
    program, *given = sys.argv
    name = "pyinfra" if "pyinfra" in Path(program).name else "dlbox"
    return shlex.join([_program(name), *_without_secrets([word for word in given if word not in _FOR_ONE_RUN])])


def again_with_reboot(hosts: Iterable[str], *, is_whole_fleet: bool = False) -> str:
    """The command of this run, for those hosts alone, and allowed to reboot them."""
    program, *given = shlex.split(again())
    kept = [
        word
        for before, word in zip(["", *given], given, strict=False)
        if "--limit" not in (before, word.partition("=")[0])
    ]
    consent = ["--data", "dlbox_reboot=true"] if program.endswith("pyinfra") else ["--reboot"]
    limits = () if is_whole_fleet else (word for host in hosts for word in ("--limit", host))
    return shlex.join([program, *kept, *limits, *consent])


def _program(name: str) -> str:
    """The program's name if the shell would find it, and otherwise its place beside this Python."""
    beside = Path(sys.executable).with_name(name)
    return name if shutil.which(name) or not beside.exists() else str(beside)


def _without_secrets(arguments: Sequence[str]) -> Iterator[str]:
    """The arguments with their secrets masked. An SSH key's path and a fingerprint are none, and are needed."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if re.fullmatch(r"--[\w-]*password", before) and before not in _TAKE_NO_VALUE:
            yield "***"
        elif re.match(r"(--(ssh-)?key|ssh_key|dlbox_\w+_fingerprint)=", argument):
            yield argument
        else:
            # All that follows a secret's name is hidden, since a password may hold spaces.
            masked = without_secrets(argument)
            is_named = re.match(r"(--data=)?[\w-]+=\*\*\*", masked)
            yield is_named[0] if is_named else masked
