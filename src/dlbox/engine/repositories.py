"""Look at a host's repositories, and at NVIDIA's, without changing anything."""

from collections.abc import Callable, Sequence

from dlbox import catalog
from dlbox.checks import Finding
from dlbox.checks.packages import dead_sources, unreadable_source
from dlbox.errors import HostError, Unreachable
from dlbox.facts import keys
from dlbox.facts.offers import ages_probe, offers_probe, parse_ages, parse_offers
from dlbox.machine import Machine, Offer
from dlbox.plan import apt_files
from dlbox.plan.apt_files import Files
from dlbox.plan.archive import Archive
from dlbox.plan.offers import Offers, from_packages
from dlbox.remote.probe import Probe
from dlbox.remote.script import download_arguments
from dlbox.remote.shell import Shell
from dlbox.settings import Settings
from dlbox.text import decode, without_passwords


class Repositories:
    def __init__(self, shell: Shell, settings: Settings, warn: Callable[[str], None]) -> None:
        self._shell = shell
        self._settings = settings
        self._warn = warn
        self.findings: list[Finding] = []
        self._downloads: dict[str, bytes] = {}
        self._offered: dict[Probe, list[Offer]] = {}
        self._offers: Offers | None = None

    def cuda_files(self, machine: Machine) -> Files:
        """The key and source files for NVIDIA's repository. The key is fetched only if the host lacks it."""
        settings, key = self._settings, None
        if not apt_files.working_entry(machine, settings):
            key = keys.dearmor(apt_files.trusted_key(machine, settings) or self._fetch_key(machine))
        return apt_files.cuda_repository(machine, settings, key)

    def offers(self, machine: Machine) -> Offers:
        if self._offers is None:
            self._offers = self._ask(machine)
        return self._offers

    def offered(self, names: str, files: Files) -> list[Offer]:
        probe = offers_probe(files, names)
        if probe not in self._offered:
            self._offered[probe] = parse_offers(self._shell.read(probe), probe)[0]
        return self._offered[probe]

    def archive(self) -> Archive:
        """What the repositories said, if they have been asked. Otherwise what the host's own lists say."""
        if self._offers:
            return self._offers.archive
        probe = offers_probe(None)
        return Archive(parse_offers(self._shell.read(probe), probe)[0])

    def ages(self, urls: Sequence[str]) -> dict[str, int]:
        """How many days ago each package was published."""
        probe = ages_probe(urls)
        return parse_ages(self._shell.read(probe), probe) if urls else {}

    def _ask(self, machine: Machine) -> Offers:
        settings, missing = self._settings, None
        insisted = settings.cuda_repo or settings.cuda_mirror
        cuda = apt_files.without_cuda_repository(machine, settings)
        if settings.cuda_repo is False:
            missing = "NVIDIA's repository is not used, since dlbox_cuda_repo is False."
        else:
            try:
                cuda = self.cuda_files(machine)
            except Unreachable as error:
                if insisted:
                    raise
                missing = str(error)
        probe = offers_probe(apt_files.components(machine) | apt_files.proxy(machine, settings) | cuda)
        packages, problems = parse_offers(self._shell.read(probe), probe)
        if complaint := unreadable_source(problems):
            raise HostError(f"apt cannot work: {without_passwords(complaint)}. Correct or delete that file.")
        self.findings += dead_sources(machine, problems)
        for finding in self.findings:
            self._warn(finding.message)
        if not missing and not any(package.source == "nvidia" for package in packages):
            cause = next(iter(problems), "it lists no packages")
            missing = f"NVIDIA's repository, {apt_files.cuda_url(machine, settings)}, could not be used: {cause}"
            missing = without_passwords(missing)
            if insisted:
                raise Unreachable(missing)
        return from_packages(machine, packages, missing)

    def _fetch_key(self, machine: Machine) -> bytes:
        release, settings = catalog.os_release(machine.os.name), self._settings
        url = f"{apt_files.cuda_url(machine, settings)}/{release and release.key}"
        return self.checked_key(url, apt_files.fingerprint(machine, settings), "dlbox_cuda_key_fingerprint")

    def small_file(self, url: str) -> bytes:
        """As the host fetches it. For a failure it is "error" and the cause."""
        if url not in self._downloads:
            probe = Probe("download", download_arguments(url, self._settings.proxy), extra_seconds=60)
            self._downloads[url] = self._shell.read(probe).bytes(probe)
        return self._downloads[url]

    def checked_key(self, url: str, wanted: str, setting: str) -> bytes:
        """A repository's key, if it is the one key with that fingerprint."""
        content, shown = self.small_file(url), without_passwords(url)
        if content.startswith(b"error\t"):
            raise HostError(decode(content).removeprefix("error").strip())
        if not content or content.startswith(b"error "):
            cause = decode(content).removeprefix("error ").strip() or "no answer"
            raise Unreachable(
                f"The repository cannot be reached at {shown} ({cause}). See the mirror and proxy settings."
            )
        if (found := keys.fingerprints(content)) != (wanted,):
            raise HostError(
                f"The key at {shown} has the fingerprint {' and '.join(found) or '(none: it is not a key)'}, "
                f"not {wanted}. It is not trusted. If your mirror signs with its own key, set {setting}."
            )
        return keys.dearmor(content)
