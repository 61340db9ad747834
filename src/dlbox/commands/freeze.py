"""Each host's stack as exact settings, and whether a bare host could still get it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from dlbox.engine import compare
from dlbox.facts import questions
from dlbox.plan import exact_settings, torch
from dlbox.plan.stack import Stack
from dlbox.remote.script import Script
from dlbox.session import Session
from dlbox.steps import venvs
from dlbox.text import without_passwords
from dlbox.unknown import Unknown


@dataclass
class Frozen:
    settings: dict[str, Any] = field(default_factory=dict)
    groups: tuple[str, ...] = ()
    warnings: list[str] = field(default_factory=list)
    error: str | None = None


def read(session: Session) -> Frozen:
    if not (stack := session.reader.stack()):
        return Frozen()
    settings = exact_settings.exact(session.machine, stack)
    return Frozen(settings, session.connection.groups, list(_unavailable(session, stack)))


def _unavailable(session: Session, stack: Stack) -> Iterator[str]:
    machine = session.machine
    yield from exact_settings.gone(stack, session.reader.repositories.offers(machine))
    for choice in stack.frameworks:
        pins, python = exact_settings.pins(machine, choice.name), f"{machine.venvs[choice.name].path}/bin/python"
        script = Script("read/on-index", *pins, python=python, index=torch.index_of(session.settings, pins))
        result = session.reader.ask(
            questions.result_of("the package index", venvs.online(compare.context(session), script))
        )
        said = str(result) if isinstance(result, Unknown) else without_passwords(" ".join(result.output.split()))[:400]
        if isinstance(result, Unknown) or not result.succeeded:
            yield f"Whether the index still has {choice.title}'s packages was not checked: {said}"
        elif said:
            yield f"The index cannot give all of {choice.title}'s packages: {said}"


def by_group(hosts: Mapping[str, Frozen], members: Callable[[str], list[str]]) -> dict[str, dict[str, Frozen]]:
    """
    The hosts whose stack each group's file would have. A host stands for its closest group, and for a wider one only
    if all of that has been read, since it may have other hardware.
    """
    groups: dict[str, dict[str, Frozen]] = {}
    for name, one in hosts.items():
        closest = min(reversed(one.groups), key=lambda group: len(members(group)), default=None)
        for group in one.groups if one.settings else ():
            if group == closest or not unread(hosts, members(group)):
                groups.setdefault(group, {})[name] = one
    return groups


def unread(hosts: Mapping[str, Frozen], names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in hosts or hosts[name].error]


def difference(members: dict[str, Frozen]) -> str | None:
    (first, model), *others = members.items()
    for name, one in others:
        if keys := [
            key for key in {**model.settings, **one.settings} if model.settings.get(key) != one.settings.get(key)
        ]:
            return f"{first} and {name} differ in {', '.join(keys)}"
    return None
