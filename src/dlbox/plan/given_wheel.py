"""A TensorFlow wheel from elsewhere, as dlbox_tensorflow_wheel names it. Its file's name tells what it needs."""

import re
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from dlbox import catalog, versions
from dlbox.catalog import TensorflowRelease
from dlbox.plan import python
from dlbox.plan.request import Request
from dlbox.plan.stack import Conflict, FrameworkChoice, GivenWheel
from dlbox.text import without_passwords

_FOR_A_BUILD = ("tensorflow_source", "tensorflow_ref", "tensorflow_patches")


def choose(request: Request) -> tuple[TensorflowRelease, FrameworkChoice]:
    """The wheel as a choice, with the catalog's nearest release. Its GPU code is proved when it is installed."""
    settings, given = request.settings, replace(_locate(request), capabilities=request.cards.capabilities)
    asking = [name for name in _FOR_A_BUILD if getattr(settings, name)]
    if asking or settings.tensorflow_from == "source":
        name = asking[0] if asking else "tensorflow_from"
        raise _refusal(given.file, f"dlbox_{name} asks for a build. Remove one of the two")
    if re.search(r"[\s(]", given.file):
        raise _refusal(given.file, "that is not a wheel's name, which has no spaces or brackets. Take those out")
    try:
        distribution, exact, _, tags = parse_wheel_filename(given.file)
    except InvalidWheelFilename:
        example = "tensorflow-2.21.0-cp312-cp312-linux_x86_64.whl"
        raise _refusal(
            given.file, f"that is not a wheel's name. Keep the one it was built with, such as {example}"
        ) from None
    version = exact.base_version
    if distribution != "tensorflow":
        raise _refusal(given.file, f"that is a wheel of {distribution}, not of tensorflow")
    if not versions.matches(version, settings.tensorflow):
        raise _refusal(given.file, f"dlbox_tensorflow asks for {settings.tensorflow}")
    releases = catalog.tensorflow_releases()
    release = next(
        (row for row in releases if versions.between(version, versions.series(row.version), None)), releases[-1]
    )
    pythons = _pythons(request, given.file, tags) or release.python
    if not (interpreter := python.choose(request, pythons)):
        raise _refusal(given.file, str(python.problem(request, pythons)))
    reason = "It is the wheel that dlbox_tensorflow_wheel names, and must have native code for every card."
    if not interpreter[1]:
        reason += f" It was built for Python {interpreter[0]}, which the host lacks, so uv downloads one."
    return release, FrameworkChoice("tensorflow", version, "given", *interpreter, reason=reason, given=given)


def _locate(request: Request) -> GivenWheel:
    where, checksum = str(request.settings.tensorflow_wheel), request.settings.tensorflow_sha256
    if "://" not in where:
        if "#sha256=" in where:
            raise _refusal(where, "only a URL takes #sha256=. Give a file's checksum in dlbox_tensorflow_sha256")
        return GivenWheel(where, where.rpartition("/")[2], checksum or request.digest("tensorflow_wheel", where))
    url, _, fragment = where.partition("#")
    in_url = re.fullmatch(r"sha256=([0-9a-f]{64})", fragment.lower())
    if not re.match(r"https?://", url):
        raise _refusal(url, "only a path, or an http or https URL, will do")
    if fragment and not in_url:
        raise _refusal(url, f"#{fragment} is not #sha256= and 64 hexadecimal digits")
    if in_url and checksum not in (None, in_url[1]):
        raise _refusal(url, "its #sha256= and dlbox_tensorflow_sha256 differ")
    if not (checksum := in_url[1] if in_url else checksum):
        raise _refusal(url, "a download needs a checksum. Set dlbox_tensorflow_sha256, or end the URL in #sha256=SUM")
    return GivenWheel(url, unquote(urlsplit(url).path).rpartition("/")[2], checksum)


def _pythons(request: Request, file: str, tags: frozenset[Tag]) -> tuple[str, str] | None:
    """The oldest and the newest Python that it was built for, or None if it takes any."""
    arch, title = ("aarch64", "Arm") if request.cards.on_arm else ("x86_64", "x86-64")
    usable = [tag for tag in tags if tag.platform == "any" or re.fullmatch(rf"(many)?linux.*_{arch}", tag.platform)]
    if not usable:
        raise _refusal(file, f"that is not for Linux on {title}")
    glibcs = [re.fullmatch(rf"manylinux_(\d+)_(\d+)_{arch}", tag.platform) for tag in usable]
    if all(one and versions.key(f"{one[1]}.{one[2]}") > versions.key(request.release.glibc) for one in glibcs):
        raise _refusal(file, f"that needs a newer glibc than the {request.release.glibc} of {request.release.name}")
    minors = [int(tag.interpreter[3:]) for tag in usable if re.fullmatch(r"cp3\d+", tag.interpreter)]
    return (f"3.{min(minors)}", f"3.{max(minors)}") if minors else None


def _refusal(wheel: str, problem: str) -> Conflict:
    return Conflict(f"dlbox_tensorflow_wheel names {without_passwords(wheel)}, but {problem}.")
