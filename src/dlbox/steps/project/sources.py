"""A project's repositories, data files, folders, links and patches."""

from collections.abc import Iterator

from dlbox.errors import HostError
from dlbox.remote.script import download_arguments, login_apart
from dlbox.resources import Action
from dlbox.steps import apt
from dlbox.steps.context import Declared
from dlbox.steps.project.place import Place
from dlbox.text import without_passwords

# A cache of packages, which apt may be set to use, refuses any other file.
_NO_APT_PROXY = "#clear Acquire::http::Proxy;\n#clear Acquire::https::Proxy;\n"


def clone(place: Place, url: str, into: str, ref: str | None) -> Iterator[Declared]:
    yield from apt.require(place.host, "git")
    description = f"bring {place.path(into)} up to date with {without_passwords(url)}"
    yield place.ensure(description, "clone", place.path(into), ref or "HEAD", *login_apart(url))


def download(place: Place, url: str, to: str, sha256: str, unpack: bool) -> Iterator[Declared]:
    checksum, target = sha256.strip().lower(), place.path(to)
    if len(checksum) != 64 or checksum.strip("0123456789abcdef"):
        raise HostError(f"The checksum for {to} must be 64 hexadecimal digits.")
    address, conf, login = download_arguments(url, place.host.settings.proxy)
    arguments = (target, checksum, unpack, f"{place.state}/downloads/{checksum}", address, _NO_APT_PROXY + conf, login)
    action = place.ensure(f"download {target}", "download", *arguments)
    if action.due and url.startswith("ftp"):
        yield from apt.require(place.host, "curl")
    yield action


def directory(place: Place, path: str) -> list[Action]:
    return [place.ensure(f"make {place.path(path)}", "folder", place.path(path))]


def link(place: Place, path: str, target: str) -> list[Action]:
    return [
        place.ensure(f"point {place.path(path)} at {place.path(target)}", "link", place.path(path), place.path(target))
    ]


def replace(place: Place, path: str, pattern: str, text: str) -> list[Action]:
    command = "s/{}/{}/".format(pattern.replace("/", r"\/"), text.replace("/", r"\/").replace("&", r"\&"))
    return [place.ensure(f"patch {place.path(path)}", "replace", place.path(path), pattern, command)]
