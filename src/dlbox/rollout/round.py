"""A round of updates. Each run works out from the hosts themselves how far the round has come."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, Protocol

import gevent

from dlbox.remote.shell import RUN_ID
from dlbox.rollout import updating
from dlbox.rollout.unproven import Attempt, Unproven
from dlbox.rollout.updating import UpdateStatus
from dlbox.session import Session


class Visit(Protocol):
    def __call__(
        self, action: Callable[[Session], Any], failure: Callable[[str], Any], names: Collection[str] | None = None
    ) -> dict[str, Any]: ...


def _unreachable(why: str) -> UpdateStatus:
    return UpdateStatus("failed", why)


class Round:
    def __init__(self, visit: Visit, say: Callable[[str], None], batch: int, unproven: Unproven) -> None:
        self._visit, self._say, self._batch, self._unproven = visit, say, batch, unproven
        self.hosts: dict[str, UpdateStatus] = {}
        # The canary of each kind, and the kinds whose canary has passed.
        self.canaries: dict[str, str] = {}
        self._proven: set[str] = set()
        self.stopped_by: list[str] = []
        self._survey(None)

    def _survey(self, names: Collection[str] | None) -> None:
        for name, one in self._visit(updating.survey, _unreachable, names).items():
            attempt, before = self._unproven.get(name), self.hosts.get(name)
            if attempt and one.state == "failed":
                self.stopped_by.append(name)
            elif before and not one.kind:
                continue  # it may answer next time
            kind = attempt.kind if attempt else one.kind
            self.hosts[name] = replace(one, kind=kind, changed=bool(before and before.changed))
        self._choose_canaries()

    def _choose_canaries(self) -> None:
        def rank(name: str) -> tuple[bool, ...]:
            """
            Order the candidates for canary. A host that was updated and has not passed comes first, so that a bad
            update does not spread. Then come idle hosts, and among those, the ones that have the update already.
            """
            one = self.hosts[name]
            has_update = one.state == "done" or (one.state == "waiting" and not one.is_busy)
            return not self._unproven.get(name), not one.has_failed, one.is_busy, not has_update

        for kind in {one.kind for one in self.hosts.values() if one.state == "ready"} - self._proven:
            alike = (name for name, one in self.hosts.items() if one.kind == kind and one.state != "failed")
            self.canaries[kind] = min(alike, key=rank)

    def run(self, patience: float) -> None:
        """Update every host that can go, and wait up to `patience` seconds for the busy ones."""
        deadline = time.monotonic() + patience
        for name, one in self.hosts.items():
            if one.state == "done" and name not in self.canaries.values():
                self._unproven.set(name, None)
        while True:
            self._notify()
            self._advance()
            self._notify()
            busy = [name for name, one in self.hosts.items() if one.is_busy and self._has_work(one.kind)]
            if self.stopped_by or not busy or time.monotonic() >= deadline:
                break
            self._say(f"waiting for {', '.join(busy)} to fall idle")
            self._wait(busy, deadline, min(60, max(1, patience / 200)))
        self._explain()

    def _has_work(self, kind: str) -> bool:
        return any(one.kind == kind and one.state in ("ready", "waiting") for one in self.hosts.values())

    def _wait(self, busy: list[str], deadline: float, pause: float) -> None:
        def is_idle(session: Session) -> bool:
            return updating.is_idle(session, self.hosts[session.name])

        while time.monotonic() < deadline:
            gevent.sleep(min(pause, max(0, deadline - time.monotonic())))
            idle = [name for name, answer in self._visit(is_idle, lambda _: False, busy).items() if answer]
            self._survey(idle)
            kinds = {self.hosts[name].kind for name in idle if not self.hosts[name].is_busy}
            if kinds or self.stopped_by:
                # The archive may have moved on since their canaries passed.
                self._proven -= kinds
                self._survey([name for name, one in self.hosts.items() if one.kind in kinds and name not in idle])
                return

    def _advance(self) -> None:
        canaries = [name for kind, name in self.canaries.items() if kind not in self._proven]
        self._take([name for name in canaries if not self.hosts[name].is_busy], is_canary=True)
        ready = [name for name, one in self.hosts.items() if one.state == "ready" and one.kind in self._proven]
        self._take(ready, is_canary=False)

    def _take(self, names: list[str], *, is_canary: bool) -> None:
        def take(session: Session) -> UpdateStatus:
            name, before = session.name, self.hosts[session.name]
            earlier, this = self._unproven.get(name), Attempt(before.kind, RUN_ID)
            session.connection.listen(lambda text: self._say(f"[{name}] {text}"))
            self._unproven.set(name, earlier or this)
            one = updating.take(session, before, is_canary=is_canary)
            is_open = one.state == "failed" or (is_canary and one.state != "done")
            self._unproven.set(name, (this if one.changed else earlier) if is_open else None)
            return one

        for start in range(0, len(names), self._batch):
            if self.stopped_by:
                return
            batch = names[start : start + self._batch]
            self._say(f"{'canaries first' if is_canary else 'updating'}: {', '.join(batch)}")
            for name, one in self._visit(take, _unreachable, batch).items():
                self.hosts[name] = one
                if one.state == "failed":
                    self.stopped_by.append(name)
                elif is_canary and one.state == "done":
                    self._proven.add(one.kind)

    def _notify(self) -> None:
        def notify(session: Session) -> None:
            one = self.hosts[session.name]
            updating.show_notice(session, one.state == "waiting" and one.is_busy)

        self._visit(notify, lambda _: None, [name for name, one in self.hosts.items() if one.kind])

    def _explain(self) -> None:
        for name, one in self.hosts.items():
            if one.state == "ready":
                canary = self.canaries.get(one.kind)
                cause = "its own jobs, since it is the canary" if canary == name else f"its canary, {canary}"
                cause = f"the failure of {' and '.join(self.stopped_by)} to be mended" if self.stopped_by else cause
                self.hosts[name] = replace(one, state="waiting", words=f"for {cause}")
