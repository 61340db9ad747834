"""Compare vendor versions while keeping their spelling: 550.163.01 must not become 550.163.1."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from debian.debian_support import Version as PackageVersion
from packaging.version import Version


@lru_cache(maxsize=4096)
def key(version: str) -> Version:
    """Order by the leading dotted numbers, so that 2.14.1+cu126 and 6.1.0-47-amd64 compare too."""
    return Version(upstream(version) or "0")


@lru_cache(maxsize=4096)
def upstream(version: str) -> str:
    """The vendor's part of a package version: 1:550.163.01-2 gives 550.163.01."""
    found = re.match(r"(?:\d{1,9}:)?(\d{1,12}(?:\.\d{1,12})*)", version, re.ASCII)
    return found[1] if found else ""


@lru_cache(maxsize=4096)
def package(version: str) -> PackageVersion:
    """Order as dpkg does. What is no version at all comes first."""
    try:
        return PackageVersion(version)
    except ValueError:
        return PackageVersion("0~")


def newer(version: str, than: str) -> bool:
    return package(version) > package(than)


def kernel(release: str) -> PackageVersion:
    """Order kernel releases, such as 6.8.0-110-generic."""
    return package(re.sub("[-_]", "+", release))


@lru_cache(maxsize=4096)
def major(version: str) -> int:
    return key(version).major


@lru_cache(maxsize=4096)
def series(version: str) -> str:
    """The first two numbers: 9.10.2.21 gives 9.10."""
    return f"{key(version).major}.{key(version).minor}"


def matches(version: str, wanted: str | bool | None) -> bool:
    """Whether `version` is one of the releases that `wanted` names. Anything but a string names them all."""
    if not isinstance(wanted, str):
        return True
    prefix = key(wanted).release
    return (key(version).release + (0,) * len(prefix))[: len(prefix)] == prefix


@lru_cache(maxsize=4096)
def between(version: str, first: str | None, last: str | None) -> bool:
    """Both ends are inclusive and optional. A `last` of 9.10 takes in every 9.10.x."""
    return (not first or key(version) >= key(first)) and (
        not last or key(version) <= key(last) or matches(version, last)
    )


def nearest(wanted: str, known: Iterable[str]) -> str:
    """The same major version if there is one, then the same minor, and so on."""

    def distance(version: str) -> list[int]:
        return [abs(a - b) for a, b in zip(key(version).release, key(wanted).release, strict=False)]

    return min(sorted(known, key=key, reverse=True), key=distance)


def is_unknown_patch(wanted: str, known: Sequence[str]) -> bool:
    """`known` has the last patch release of each series, newest first. Only the newest few series may yet get more."""
    return any(series(wanted) == series(last) and key(wanted).micro > key(last).micro for last in known[3:])


def may_follow(wanted: str, newest: str) -> bool:
    """Whether it is of a later series than the newest known one. To skip a major version is taken for a slip."""
    return not between(wanted, None, series(newest)) and major(wanted) <= major(newest) + 1


def whole(version: str) -> str:
    """With three numbers: 2.17 gives 2.17.0."""
    return ".".join(map(str, (*key(version).release, 0, 0)[:3]))
