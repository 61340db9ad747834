"""Find native files that are gone, and those that two packages both claim."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shlex
from pathlib import Path
from typing import Iterator

from dlbox.venv_tool.distributions import Distribution, NativeFile
from dlbox.venv_tool.faults import Environment, Fault

_FOR_CARDS = re.compile("gpu|cuda|nvidia")


def judge(environment: Environment) -> Iterator[Fault]:
    claims: dict[object, list[tuple[Distribution, NativeFile]]] = {}
    for package in environment.packages.values():
        for file in package.native_files:
            claims.setdefault(file.path, []).append((package, file))
        if gone := next((file.path for file in package.native_files if not file.path.exists()), None):
            yield Fault(f"{package} has lost its library {gone}.", environment.reinstall(package))
        elif gone := next((one for one in _top_packages(package) if not one.exists()), None):
            yield Fault(f"{package} has lost its folder {gone}.", environment.reinstall(package))
    yield from _moved(environment)
    reported = set()
    for rivals in (one for one in claims.values() if len(one) > 1):
        names = frozenset(package.name for package, _ in rivals)
        is_same = len({file.digest for _, file in rivals}) == 1 and rivals[0][1].digest
        if len(names) > 1 and not is_same and names not in reported and rivals[0][1].path.exists():
            reported.add(names)
            yield _clash(environment, rivals)


def _top_packages(package: Distribution) -> Iterator[Path]:
    """
    The folders that a package has at the top of site-packages. Those such as `tests` are left out, since many packages
    ship them and remove each other's.
    """
    for found in filter(None, (re.fullmatch(r"(\w+)/__init__\.py", one) for one in package.files)):
        if not re.fullmatch("tests?|docs?|examples?|scripts|tools|benchmarks?", found[1]):
            yield package.record.parent / found[1]


def _moved(environment: Environment) -> Iterator[Fault]:
    """A fault if the venv has been moved, since its programs name the place in which it was made."""
    pip = environment.folder / "bin/pip"
    found = re.match(rb"#!(/\S+)/bin/python", pip.read_bytes()) if pip.is_file() else None
    if found and not Path(old := os.fsdecode(found[1])).exists():
        words = f"It has been moved from {old}, where its programs and its activate script still look for it."
        yield Fault(words, f"dlbox-venv rebuild {shlex.quote(str(environment.folder))}")


def _is_on_disk(file: NativeFile) -> bool:
    """Whether the file that is there is the one that this package's record describes."""
    if file.size not in (None, file.path.stat().st_size) or not file.digest.startswith("sha256="):
        return False
    digest = hashlib.sha256()
    with file.path.open("rb") as content:
        while block := content.read(2**20):
            digest.update(block)
    return base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=") == file.digest[len("sha256=") :]


def _clash(environment: Environment, rivals: list[tuple[Distribution, NativeFile]]) -> Fault:
    """
    The fault for a file that several packages claim. The one to keep is that which a framework needs, or else that for
    the cards, or else any that something needs.
    """

    def need(package: Distribution) -> tuple[bool, ...]:
        users = {one.name for one in environment.packages.values() if package.name in one.requires}
        return bool(users & environment.said["frameworks"].keys()), bool(_FOR_CARDS.search(package.name)), bool(users)

    winner = next((package for package, file in rivals if _is_on_disk(file)), None)
    kept = max((package for package, _ in rivals), key=lambda package: (need(package), package is winner))
    others = [package for package, _ in rivals if package is not kept]
    mend = f"{environment.pip('uninstall', *(one.name for one in others))} && {environment.reinstall(kept)}"
    path = rivals[0][1].path
    is_for_framework, is_for_cards, _ = need(kept)
    is_harmless = not (is_for_framework or is_for_cards)
    if winner and winner is not kept:
        return Fault(f"{winner} has overwritten {path}, which belongs to {kept}.", mend, is_remark=is_harmless)
    words = f"{kept} and {' and '.join(map(str, others))} both claim {path}."
    return Fault(words, mend, is_remark=bool(winner) or is_harmless)
