"""The small questions that a step or a guard asks of a host when it needs them."""

import re
from collections.abc import Iterable

from dlbox.facts.base import integer
from dlbox.records.extras import Image, Leftover, LeftoverKind, Leftovers
from dlbox.records.system import Account, Room, ScriptResult
from dlbox.remote.probe import Probe, Question, Readings
from dlbox.remote.script import Script, download_arguments, login_apart
from dlbox.text import without_passwords
from dlbox.unknown import Cause, Unknown, Unreadable


def _text(probe: Probe) -> Question[str]:
    return Question((probe,), lambda readings: readings.text(probe).strip())


def account(user: str | None) -> Question[Account | None]:
    """A user of the host, if there is one of that name. None asks about whoever logged in."""
    probe = Probe("account", f"the account of {user or 'whoever logged in'}", user=user)

    def parse(readings: Readings) -> Account | None:
        entry = readings.text(probe).strip().split(":")
        return Account(entry[0], entry[5]) if len(entry) == 7 else None

    return Question((probe,), parse)


def git_ref(url: str, ref: str, proxy: str | None) -> Question[str]:
    """What `git ls-remote` says of a ref."""
    what = f"what {ref} is in {without_passwords(url)}"
    return _text(Probe("git-ref", what, ref=ref, proxy=proxy, extra_seconds=0, **login_apart(url)))


def why_not_fetchable(url: str, proxy: str | None, *, may_lack: bool) -> Question[str]:
    """The error of a server that does not offer a URL, or "". A bare name is a package on the host's own index."""
    what, arguments = f"whether it can fetch {without_passwords(url)}", download_arguments(url, proxy)
    return _text(Probe("fetchable", what, extra_seconds=0, may_lack=may_lack, **arguments))


def kept_venvs(label: str, inputs: str) -> Question[str]:
    """The venvs, one a line, that were made from these inputs and are not the one in use."""
    return _text(Probe("kept-venv", "which old venvs it has", label=label, inputs=inputs))


def checksum(path: str) -> Question[str]:
    probe = Probe("checksum", f"the checksum of {path}", path=path, extra_seconds=300)
    return Question((probe,), lambda readings: readings.text(probe)[:64])


def has_docker_login(entry: str) -> Question[bool]:
    probe = Probe("docker-login", "Docker's logins", entry=entry)
    return Question((probe,), lambda readings: bool(readings.text(probe).strip()))


def docker_image(tag: str) -> Question[Image]:
    probe = Probe("docker-image", f"the image {tag}", tag=tag)

    def parse(readings: Readings) -> Image:
        said = readings.text(probe).strip()
        return Image(is_docker_stopped=True) if said == "stopped" else Image(said)

    return Question((probe,), parse)


def unowned_file(folder: str) -> Question[str]:
    """The first file in a folder that no package owns, or "" if there is none."""
    return _text(Probe("unowned", f"who owns the files in {folder}", folder=folder, extra_seconds=120))


def room(folders: Iterable[str]) -> Question[list[Room]]:
    probe = Probe("writable", "whether its disks can be written", *folders)

    def parse(readings: Readings) -> list[Room]:
        found = []
        for folder, is_writable, numbers in readings.rows(probe, 3):
            blocks, block_size, inodes, free_inodes = (int(word) for word in numbers.split())
            found.append(Room(folder, bool(is_writable), blocks * block_size, inodes > 0 and free_inodes < 8))
        return found

    return Question((probe,), parse)


def free_bytes(folder: str) -> Question[int]:
    """The room that an ordinary user has for a folder."""
    probe = Probe("room", f"the room for {folder}", path=folder)
    return Question((probe,), lambda readings: (integer(readings.text(probe)) or 0) * 1024)


def result_of(what: str, script: Script, first_line: str = "") -> Question[ScriptResult]:
    """What a script that only looks prints, and how it ends. It is unknown unless it gets as far as `first_line`."""
    probe = Probe("script", what, script=script, extra_seconds=120)

    def parse(readings: Readings) -> ScriptResult:
        said, _, status = readings.text(probe).rpartition("\nstatus ")
        if first_line not in said:
            raise Unreadable(Unknown(what, Cause.FAILED))
        return ScriptResult(said.partition(first_line)[2].strip() if first_line else said.strip(), integer(status) == 0)

    return Question((probe,), parse)


def _leftovers(readings: Readings) -> Leftovers:
    rows, kinds = readings.rows(_LEFTOVERS, 3), {kind.value: kind for kind in LeftoverKind}
    folders, times = [], dict[str, int]()
    for kind, amount, path in rows:
        if kind in kinds:
            kib = integer(amount)
            folders.append(Leftover(kinds[kind], path, None if kib is None else kib * 1024))
        elif kind == "installed" and (found := re.search(r"(?:nvcc|toolkit)-(\d+)-(\d+)[.:]", path)):
            version = f"{found[1]}.{found[2]}"
            times[version] = max(times.get(version, 0), integer(amount) or 0)
    signs, with_driver = {row[0] for row in rows}, frozenset(path for kind, _, path in rows if kind == "has-driver")
    return Leftovers(tuple(folders), "cache-is-mounted" in signs, "building" in signs, with_driver, times)


_LEFTOVERS = Probe("leftovers", "what dlbox has left on it", extra_seconds=600)
LEFTOVERS = Question((_LEFTOVERS,), _leftovers)
# What /boot lies on if GRUB cannot write there, such as "lvm", or else "".
UNWRITABLE_BOOT = _text(Probe("boot-storage", "what /boot lies on"))
ROUND_RECORD = _text(Probe("round-record", "its record of the round of updates"))
