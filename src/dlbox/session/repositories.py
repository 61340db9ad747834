"""Look at a host's repositories, and at NVIDIA's, without changing anything."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dlbox import catalog
from dlbox.checks import Finding
from dlbox.checks.packages import archive_outage, dead_sources, unreadable_source
from dlbox.configuration import apt_files
from dlbox.configuration.apt_files import Files
from dlbox.errors import Absent, HostError, Unreachable
from dlbox.facts import keys
from dlbox.facts.offers import NotFetched, ages, download, offers
from dlbox.plan import driver_packages, vendors
from dlbox.plan.archive import Archive
from dlbox.plan.offers import Offers, from_packages
from dlbox.plan.systems import require_deployable
from dlbox.records.machine import Machine
from dlbox.records.packages import Offer
from dlbox.remote.probe import Probe
from dlbox.remote.shell import Shell
from dlbox.settings import Settings
from dlbox.text import without_passwords
from dlbox.unknown import Unknown, required


class Repositories:
    """
    Asks what a host's repositories offer, and caches the answers. `imagined` stands in for some of the host's source
    files whenever apt is asked for the stack's packages.
    """

    def __init__(
        self, shell: Shell, settings: Settings, warn: Callable[[str], None], imagined: Files | None = None
    ) -> None:
        self._imagined = imagined or {}
        self._shell = shell
        self._settings = settings
        self._warn = warn
        self.findings: list[Finding] = []
        self._downloads: dict[str, bytes | NotFetched] = {}
        self._offered: dict[tuple[Probe, ...], list[Offer]] = {}
        self._offers: Offers | None = None
        # The sources and keys with which apt was asked, in place of the host's own.
        self.staged_files: dict[str, bytes | None] = {}

    def cuda_files(self, machine: Machine) -> Files:
        """The key and source files for NVIDIA's repository. The key is fetched only if the host lacks it."""
        settings, key = self._settings, None
        if vendors.keeps_repositories(machine, settings):
            return {}
        if not apt_files.working_entry(machine, settings):
            key = keys.dearmor(apt_files.trusted_key(machine, settings) or self._fetch_key(machine))
        return apt_files.cuda_repository(machine, settings, key)

    def offers(self, machine: Machine) -> Offers:
        if self._offers is None:
            self._offers = self._ask(machine)
        return self._offers

    def offered(self, names: str, files: Files) -> list[Offer]:
        question = offers(files, names)
        if question.probes not in self._offered:
            self._offered[question.probes] = required(self._shell.ask(question))[0]
        return self._offered[question.probes]

    def archive(self) -> Archive:
        """What the repositories said, if they have been asked. Otherwise what the host's own lists say."""
        return self._offers.archive if self._offers else Archive(required(self._shell.ask(offers(None)))[0])

    def outage(self, machine: Machine) -> str | None:
        """Why it is not known what the host could get, if a repository that it needs does not answer."""
        if not machine.cards:
            return _outage(machine, required(self._shell.ask(offers({}, "^apt$")))[1])
        require_deployable(machine.os)
        silent, present = self.offers(machine).silent, driver_packages.installed(machine)
        return silent.get("distro") or silent.get(present.source if present else "")

    def ages(self, urls: Sequence[str]) -> dict[str, int] | Unknown:
        """How many days ago each package was published."""
        return self._shell.ask(ages(urls)) if urls else {}

    def _ask(self, machine: Machine) -> Offers:
        """Ask apt what it would offer with the sources that dlbox would write, and note which do not answer."""
        settings, missing, silent = self._settings, None, {}
        insisted = bool(settings.cuda_repo or settings.cuda_mirror)
        cuda = apt_files.without_cuda_repository(machine, settings)
        if is_vendors := vendors.keeps_repositories(machine, settings):
            cuda, insisted = {}, False
        if is_vendors and not apt_files.cuda_entries(machine, settings):
            missing = f"NVIDIA's repository is not added to {vendors.owner(machine)}, unless dlbox_cuda_repo is True."
        elif settings.cuda_repo is False and not is_vendors:
            missing = "NVIDIA's repository is not used, since dlbox_cuda_repo is False."
        else:
            try:
                cuda = self.cuda_files(machine)
            except Unreachable as error:
                if insisted:
                    raise
                missing = str(error)
                if not isinstance(error, Absent):
                    silent["nvidia"] = missing
        files = self._imagined | apt_files.components(machine) | apt_files.proxy(machine, settings) | cuda
        self.staged_files = dict(files)
        packages, problems = required(self._shell.ask(offers(files)))
        if outage := _outage(machine, problems):
            silent["distro"] = outage
        if complaint := unreadable_source(problems):
            raise HostError(f"apt cannot work: {without_passwords(complaint)}. Correct or delete that file.")
        self.findings += dead_sources(machine, problems)
        for finding in self.findings:
            self._warn(finding.message)
        if not missing and not any(package.source == "nvidia" for package in packages):
            url = apt_files.cuda_url(machine, settings)
            own = [problem for problem in problems if url.rpartition("@")[2] in problem]
            cause = next(iter(own or problems), "it lists no packages")
            missing = without_passwords(f"NVIDIA's repository, {url}, could not be used: {cause}")
            if insisted:
                raise Unreachable(missing)
            if problems:
                silent["nvidia"] = missing
        return replace(from_packages(machine, packages, missing), silent=silent)

    def _fetch_key(self, machine: Machine) -> bytes:
        release, settings = catalog.os_release(machine.os.name), self._settings
        url = f"{apt_files.cuda_url(machine, settings)}/{release and release.key}"
        return self.checked_key(url, apt_files.fingerprint(machine, settings), "dlbox_cuda_key_fingerprint")

    def small_file(self, url: str) -> bytes | NotFetched:
        """A file as the host fetches it."""
        if url not in self._downloads:
            self._downloads[url] = required(self._shell.ask(download(url, self._settings.proxy)))
        return self._downloads[url]

    def checked_key(self, url: str, wanted: str, setting: str) -> bytes:
        """A repository's key, if it is the one key with that fingerprint."""
        content, shown = self.small_file(url), without_passwords(url)
        if isinstance(content, NotFetched):
            kind = Absent if content.is_absent else Unreachable
            raise kind(
                f"The repository cannot be reached at {shown} ({content.cause}). See the mirror and proxy settings."
            )
        if (found := keys.fingerprints(content)) != (wanted,):
            raise HostError(
                f"The key at {shown} has the fingerprint {' and '.join(found) or '(none: it is not a key)'}, "
                f"not {wanted}. It is not trusted. If your mirror signs with its own key, set {setting}."
            )
        return keys.dearmor(content)


def _outage(machine: Machine, problems: Sequence[str]) -> str | None:
    complaint = archive_outage(machine, problems)
    return complaint and without_passwords(f"The distribution's archive does not answer: {complaint.rstrip('.')}.")
