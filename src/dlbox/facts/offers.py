"""Ask a host's repositories what they offer, with a private copy of apt's state so that nothing changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dlbox import versions
from dlbox.facts.base import integer
from dlbox.facts.packages import leads_on, qualified
from dlbox.records.packages import Offer
from dlbox.remote.probe import Probe, Question, Readings
from dlbox.remote.script import download_arguments, staged
from dlbox.text import decode, printable, without_passwords
from dlbox.unknown import Cause, Unknown, Unreadable

_WHAT = "what its repositories offer"
STACK = r"nvidia|^nsight-compute|^cuda-(toolkit|drivers)|^libcud|^libnv|^libxnv|^linux-|^(gcc|g[+][+]|clang)(-[0-9]+)?$"


def offers(files: Mapping[str, bytes | None] | None, names: str = STACK) -> Question[tuple[list[Offer], list[str]]]:
    """
    What apt would offer if the host's files were as in `files`, oldest version first, and apt's complaints.
    With None for the files, no server is asked.
    """
    update = files is not None
    probe = Probe("offers", _WHAT, names=names, update=update, files=staged(files or {}), extra_seconds=660)
    return Question((probe,), lambda readings: _parse(readings.rows(probe, 10)))


def _parse(rows: Sequence[list[str]]) -> tuple[list[Offer], list[str]]:
    found, problems = [], []
    for source, name, version, hollow, arch, size, url, security, depends, support in rows:
        if source == "problem":
            problems.append(name)
        elif source == "unlisted":
            # A file that apt cannot read is an answer, which the caller reports.
            if not any("/etc/apt/" in problem for problem in problems):
                raise Unreadable(Unknown(_WHAT, Cause.FAILED, "apt-get could not list its sources"))
        else:
            transitional = bool(hollow) or leads_on(name, depends)
            offer = Offer(qualified(name, arch), version, source, transitional, depends, url, integer(size) or 0)
            found.append(replace(offer, is_security=bool(security), support=support))
    return sorted(found, key=lambda offer: versions.package(offer.version)), problems


def ages(urls: Sequence[str]) -> Question[dict[str, int]]:
    """How many days ago each URL's file was published. One that cannot be fetched is left out."""
    arguments = (part for url in urls for part in (url, *download_arguments(url, None).values()))
    probe = Probe("ages", "how old the updates are", *arguments, extra_seconds=120)

    def parse(readings: Readings) -> dict[str, int]:
        return {url: days for age, url in readings.rows(probe, 2) if (days := integer(age)) is not None}

    return Question((probe,), parse)


@dataclass(frozen=True)
class NotFetched:
    """Why a server did not give a file."""

    cause: str

    @property
    def is_absent(self) -> bool:
        """Whether the server has answered that it has no such file."""
        return self.cause.startswith(("404", "410", "File not found"))


def download(url: str, proxy: str | None) -> Question[bytes | NotFetched]:
    """A small file, as the host fetches it."""
    arguments = download_arguments(url, proxy)
    probe = Probe("download", without_passwords(url), extra_seconds=60, **arguments)

    def parse(readings: Readings) -> bytes | NotFetched:
        heading, _, content = readings.bytes(probe).partition(b"\n")
        cause = printable(decode(heading).removeprefix("refused").strip()) or "no answer"
        return content if heading == b"fetched" else NotFetched(cause)

    return Question((probe,), parse)
