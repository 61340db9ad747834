"""apt and dpkg: NVIDIA's repository, its neighbours, and work that was left half done."""

import re
from collections.abc import Iterator, Sequence

from dlbox.checks import DEPLOY, Deploy, Finding, leftovers
from dlbox.configuration import apt_files
from dlbox.plan import driver_packages, vendors
from dlbox.plan.stack import Stack
from dlbox.records.machine import Machine
from dlbox.records.packages import AptSource
from dlbox.settings import Settings
from dlbox.text import without_passwords

_NO_ROUTE = "(?i)failure resolving|not resolve|network is unreachable|(could not|unable to|cannot initiate the) connect"
_UNREADABLE = (
    r"(in|of) (source ?list|list file|sources file)|Unable to parse package file /etc/|in the preferences file"
)


def judge(machine: Machine, settings: Settings, stack: Stack | None) -> Iterator[Finding]:
    if machine.activity.dpkg:
        message = f"{machine.activity.dpkg} holds dpkg's lock, so some findings may pass by themselves."
        yield Finding("dpkg-locked", "info", message, "A deploy waits for it.")
    elif machine.dpkg_interrupted and (failure := leftovers.foreign_build_failure(machine)):
        yield Finding("dkms-other-fails", "error", failure, "Upgrade or remove its package, and run again.")
    elif machine.dpkg_interrupted:
        names = " ".join([name for name, package in machine.packages.items() if not package.configured][:8])
        message = f"dpkg was interrupted, or could not configure a package{f': {names}' if names else ''}."
        yield Finding(
            "dpkg-interrupted", "error", message, Deploy(then="If it stays, see what `sudo dpkg --configure -a` says.")
        )
    elif machine.unmet:
        yield _unmet(machine, settings)
    yield from _neighbours(machine, settings)
    if settings.cuda_repo is not False and not vendors.keeps_repositories(machine, settings):
        yield from _cuda(machine, settings, stack)


def _unmet(machine: Machine, settings: Settings) -> Finding:
    ours = [one.name for one in driver_packages.members(machine) if one.unmet]
    name = next(iter(ours or machine.unmet))
    message = f"apt refuses all work, since it says of {name}: {machine.unmet[name]}."
    if ours and not vendors.why_hands_off(machine, settings):
        return Finding("unmet-dependencies", "error", message, DEPLOY)
    fix = "Run `sudo apt --fix-broken install`, and read what it would remove before you agree."
    return Finding("unmet-dependencies", "error" if ours else "warning", message, fix)


def unreadable_source(problems: Sequence[str]) -> str | None:
    """apt's complaint about a file that stops it altogether, such as a saved error page."""
    return next((one for one in problems if re.search(_UNREADABLE, one)), None)


def archive_outage(machine: Machine, problems: Sequence[str]) -> str | None:
    """apt's complaint, if no server of the distribution's own archive has answered."""
    servers = {one.place for one in machine.sources if apt_files.is_archive(machine, one)}
    outages = [one for one in problems if re.search(_NO_ROUTE, one) or re.search(r"\s5\d\d\s|Connection failed", one)]
    if servers and all(any(server in one for one in outages) for server in servers):
        return next(one for one in outages if any(server in one for server in servers))
    return None


def dead_sources(machine: Machine, problems: Sequence[str]) -> Iterator[Finding]:
    """The findings in apt's complaints. If the distribution's archive is out of reach too, no source is to blame."""
    troubled: dict[str, str] = {}
    for problem in problems:
        sources = [one for one in machine.sources if one.place in problem]
        if re.search(_NO_ROUTE, problem) and any(apt_files.is_archive(machine, one) for one in sources):
            message = (
                f"It cannot reach its distribution's archive, so dlbox knows only what apt last fetched: {problem}"
            )
            yield Finding("no-network", "warning", without_passwords(message), "Check its network, DNS and proxy.")
            return
        if sources:
            troubled.setdefault(_files(sources), problem)
    for files, problem in troubled.items():
        message = f"apt has trouble with a source in {files}, which is left as it is: {problem}"
        fix = "Correct or disable it. A deploy goes on without it."
        yield Finding("source-dead", "warning", without_passwords(message), fix)


def _cuda(machine: Machine, settings: Settings, stack: Stack | None) -> Iterator[Finding]:
    entries, url = apt_files.cuda_entries(machine, settings), apt_files.cuda_url(machine, settings)
    right = [entry for entry in entries if entry.uri == url]
    for entry in entries:
        if entry.uri != url:
            message = f"{entry.file} has NVIDIA's repository as {entry.uri}; this host's is {url}."
            yield Finding("repo-wrong-release", "warning", without_passwords(message), DEPLOY)
    if len(right) > 1:
        message = f"NVIDIA's repository is listed {len(right)} times, in {_files(right)}."
        yield Finding("repo-duplicate", "error" if _disagree(right) else "warning", message, DEPLOY)
    if right and not apt_files.working_entry(machine, settings):
        message = (
            f"{_files(right)} does not check NVIDIA's repository against {apt_files.fingerprint(machine, settings)}."
        )
        yield Finding("repo-key", "warning", message, DEPLOY)
    if not entries and stack and stack.uses("nvidia") and any(one.from_nvidia for one in machine.packages.values()):
        message = "Packages from NVIDIA's repository are installed, but no entry for it is enabled."
        yield Finding("repo-disabled", "warning", message, DEPLOY)


def _neighbours(machine: Machine, settings: Settings) -> Iterator[Finding]:
    """The findings about sources other than NVIDIA's CUDA repository. dlbox leaves those to their owners to mend."""
    ours, places = apt_files.cuda_entries(machine, settings), dict[tuple[str, str], list[AptSource]]()
    for source in machine.sources:
        if source not in ours:
            places.setdefault((source.place, source.suite), []).append(source)
        if "bazel-apt" in source.uri and machine.os.foreign_archs and "architectures" not in source.options:
            message = f"{source.file} asks Bazel's repository for {' '.join(machine.os.foreign_archs)}, which it lacks."
            yield Finding("source-architecture", "warning", message, "Add arch=amd64 to it. dlbox does not use it.")
    for (_, suite), sources in places.items():
        if _disagree(sources):
            message = (
                f"{sources[0].uri} {suite} has different keys in {_files(sources)}, so apt reads no source at all."
            )
            yield Finding("source-conflict", "error", without_passwords(message), "Remove one of the entries.")


def _disagree(sources: list[AptSource]) -> bool:
    return len({source.options.get("signed-by") for source in sources}) > 1


def _files(sources: list[AptSource]) -> str:
    return " and ".join(dict.fromkeys(source.file for source in sources))
