"""A project's repositories, data files, folders, links and patches."""

import re
from collections.abc import Iterator

from dlbox.errors import HostError
from dlbox.remote.script import Script, download_arguments, login_apart
from dlbox.resources import Action
from dlbox.steps import apt
from dlbox.steps.context import Declared
from dlbox.steps.project.place import ProjectPlace
from dlbox.text import without_passwords

# A cache of packages, which apt may be set to use, refuses any other file.
_NO_APT_PROXY = "#clear Acquire::http::Proxy;\n#clear Acquire::https::Proxy;\n"


def clone(place: ProjectPlace, url: str, into: str, ref: str | None) -> Iterator[Declared]:
    yield from apt.require(place.host, "git")
    description = f"bring {place.path(into)} up to date with {without_passwords(url)}"
    script = Script("project/clone", folder=place.path(into), ref=ref or "HEAD", **login_apart(url))
    yield place.ensure(description, script)


def download(place: ProjectPlace, url: str, to: str, sha256: str, unpack: bool) -> Iterator[Declared]:
    checksum, target = sha256.strip().lower(), place.path(to)
    if len(checksum) != 64 or checksum.strip("0123456789abcdef"):
        raise HostError(f"The checksum for {to} must be 64 hexadecimal digits.")
    fetch, receipt = download_arguments(url, place.host.settings.proxy), f"{place.state}/downloads/{checksum}"
    fetch["apt_conf"] = _NO_APT_PROXY + fetch["apt_conf"]
    script = Script("project/download", target=target, checksum=checksum, unpack=unpack, receipt=receipt, **fetch)
    action = place.ensure(f"download {target}", script)
    if action.due and url.startswith("ftp"):
        yield from apt.require(place.host, "curl")
    yield action


def directory(place: ProjectPlace, path: str) -> list[Action]:
    return [place.ensure(f"make {place.path(path)}", Script("project/folder", path=place.path(path)))]


def link(place: ProjectPlace, path: str, target: str) -> list[Action]:
    path, target = place.path(path), place.path(target)
    return [place.ensure(f"point {path} at {target}", Script("project/link", path=path, target=target))]


def replace(place: ProjectPlace, path: str, pattern: str, text: str) -> list[Action]:
    command = "s/{}/{}/".format(pattern.replace("/", r"\/"), text.replace("/", r"\/").replace("&", r"\&"))
    written = re.sub(r"([][\\.*^$/])", r"\\\1", text)
    script = Script(
        "project/replace", path=place.path(path), pattern=pattern, command=command, text=text, written=written
    )
    return [place.ensure(f"patch {place.path(path)}", script)]
