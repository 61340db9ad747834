"""Rehearse an upgrade of one host's OS, without touching it."""

from typing import Any

from dlbox import plan, versions
from dlbox.catalog import OsRelease
from dlbox.commands.plan import for_host
from dlbox.configuration import apt_files
from dlbox.controller.files import digest_of_setting
from dlbox.controller.wheel_store import WheelStore
from dlbox.errors import HostError
from dlbox.plan import rehearsal, systems
from dlbox.plan.offers import Offers
from dlbox.plan.stack import Conflict, Stack
from dlbox.records.machine import Machine
from dlbox.session import Session
from dlbox.session.repositories import Repositories


def upgrade(session: Session, release: OsRelease) -> dict[str, Any]:
    machine, settings = session.machine, session.settings
    present, store = systems.release_of(machine.os), WheelStore(settings)
    if present.family != release.family or versions.key(release.version) < versions.key(present.version):
        raise Conflict(f"It has {present.name}, from which no upgrade leads to {release.name}.")
    if present.name == release.name:
        today = for_host(session)
        return today | {"reasons": [f"It has {release.name} already.", *today["reasons"]]}

    def ask_archives(after: Machine) -> Offers | None:
        """What the new release offers, if apt can be asked. That takes a folder on the host, and the codename."""
        if not (settings.manage and release.codename):
            return None
        files, sources = apt_files.after_upgrade(machine, release.codename)
        if not any(one.suite == release.codename for one in sources):  # as when it follows Debian's "stable"
            return None
        try:
            found = Repositories(session.reader.shell, settings, lambda _: None, files).offers(
                after.edited(sources=sources)
            )
        except HostError:
            return None
        return found if not found.silent and any(one.source == "distro" for one in found.drivers) else None

    def choose(after: Machine, offers: Offers) -> Stack:
        return plan.choose(after, settings, lambda: offers, digest_of_setting, store.has)

    def must_build(stack: Stack) -> bool:
        return bool(stack.tensorflow and stack.tensorflow.build and not store.has(stack.tensorflow.build.need))

    foreign = sorted({one.file for one in machine.sources if not apt_files.is_archive(machine, one)})
    environments = session.reader.dead_environments
    return rehearsal.rehearse(
        machine, settings, release, environments, ask_archives, choose, must_build, foreign
    ).to_json()
