"""Try CUDA as a user would, and gather the evidence about each thing that it needs."""

import base64
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from dlbox import programs
from dlbox.facts import driver_files, kernel_log
from dlbox.facts.base import integer, known, pci_address
from dlbox.facts.logins import LOGINS
from dlbox.facts.packages import unqualified
from dlbox.facts.smi import SMI
from dlbox.records.health import Containers, DriverFiles, Modules, Port, Rule, Trial
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable, without_secrets

TRIAL = Probe("trial", "whether CUDA starts", program=programs.source("cuda_trial"))
CHAIN = Probe("chain", "the settings of its kernel modules")
PORTS = Probe("ports", "the PCIe ports")
CONTAINERS = Probe("containers", "what its containers need")
# The evidence for the causes of a trial that fails.
PROBES = (CHAIN, PORTS, LOGINS, CONTAINERS, driver_files.FILES, kernel_log.KERNEL_LOG)
# The id of PCIe's Access Control Services, and the bits of its control register that redirect traffic.
_ACS, _REDIRECTS = 0x000D, 0b1100


def modules(readings: Readings) -> Modules:
    chain, text = readings.rows(CHAIN, 3), readings.text(CHAIN)
    signs = {row[0] for row in chain}
    forcing = re.findall(r"^(/[^:\n]+):\s*(?:nouveau|nova)", text, re.MULTILINE)
    has_woken = "PM: " in readings.text_if_known(kernel_log.KERNEL_LOG)
    return Modules(
        rules=tuple(rule for rule in _rules(text) if "nvidia" in rule.text),
        forcing=tuple(dict.fromkeys(forcing)),
        module_predates_boot="predates-boot" in signs,
        uvm_loaded="uvm-loaded" in signs,
        uvm_device="uvm-device" in signs,
        devices_came_late="control-device" in signs and ["no-devices"] in readings.rows(TRIAL, 1),
        hmm="hmm" in signs,
        has_slept="slept" in signs or has_woken,
        uvm_reloaded="uvm-reloaded" in signs,
        dkms_dangling=tuple(path for kind, path, _ in chain if kind == "dangling"),
        dkms_failures={path: printable(error)[:200] for kind, path, error in chain if kind == "make-log" and error},
        fabric_service=tuple(state or "unknown" for kind, state, _ in chain if kind == "fabric"),
        fabric_lacks=tuple(name for name in ("nvlsm", "ib_umad") if f"no-{name.replace('_', '-')}" in signs),
    )


def files_of_driver(readings: Readings, loaded: str | None) -> DriverFiles:
    checked = (*readings.rows(TRIAL, 3), *readings.rows(SMI, 3))
    changed = {path: unqualified(name) for kind, name, path in checked if kind == "changed"}
    damaged = driver_files.missing(readings) | changed
    return DriverFiles(damaged, driver_files.owners(readings), driver_files.strays(readings, loaded))


def has_nvswitch(readings: Readings) -> bool:
    return ["nvswitch"] in readings.rows(PORTS, 1)


def trial(readings: Readings) -> Trial | None:
    rows = list(readings.rows(TRIAL, 3))
    said = {row[0]: row[1:] for row in rows}
    if "user" not in said:
        return None
    cards, problem, status = None, None, None
    if "hung" in said:
        problem = "it gave no answer in 20 s"
    elif "failed" in said:
        problem, status = printable(said["failed"][0]), integer(said["failed"][1])
    elif "cards" in said:
        cards = integer(said["cards"][0])
    else:
        problem = f"the program crashed ({printable(rows[-1][0]) if rows[-1][0].startswith('exit') else 'no status'})"
    denied = tuple(path for kind, path, _ in rows if kind == "denied")
    return Trial(printable(said["user"][0]), problem, status, cards, known(said.get("library", [""])[0]), denied)


def _rules(text: str) -> Iterator[Rule]:
    for place, line in re.findall(r"^(/[^:\n]+):(.*)$", text, re.MULTILINE):
        if place.endswith(".conf"):
            yield Rule(place, " ".join(printable(line).split()))
        else:
            yield from (Rule(place, word) for word in re.split(r"""[\s"']+""", printable(line)) if "nvidia" in word)


def ports(readings: Readings) -> tuple[Port, ...]:
    found = []
    for name, corrected, uncorrected, iommu, config in readings.rows(PORTS, 5):
        if address := pci_address(name):
            errors = integer(corrected) or 0, integer(uncorrected) or 0
            found.append(Port(address, *errors, known(iommu), _redirects(config)))
    return tuple(dict.fromkeys(found))


def _redirects(config: str) -> bool:
    """
    Whether a port's ACS sends traffic between cards up to the CPU, from its configuration space in base64. Extended
    capabilities are a linked list from offset 256. Each starts with its id and the next one's offset.
    """
    with suppress(ValueError, struct.error):
        space, offset = base64.b64decode(config), 256
        for _ in range(64):
            kind, following, control = struct.unpack_from("<HH2xH", space, offset)
            if kind == _ACS:
                return bool(control & _REDIRECTS)
            if (offset := following >> 4) < 256:
                break
    return False


def _shown(words: str) -> str:
    return without_secrets(printable(words))[:400]


def containers(readings: Readings) -> Containers:
    rows = list(readings.rows(CONTAINERS, 3))
    signs = {row[0] for row in rows}
    rootless = re.findall(r"^rootless\t(.*)$", readings.text_if_known(LOGINS), re.MULTILINE)
    others = [printable(words) for kind, words, _ in rows if kind == "other"]
    others += [f"rootless, for {printable(user)}" for user in rootless]
    return Containers(
        other_engine=next(iter(others), None),
        daemon_runs="daemon" in signs,
        daemon_failure=next((_shown(words or result) for kind, result, words in rows if kind == "failed"), None),
        has_toolkit="toolkit" in signs,
        stale_specs={spec: gone for kind, spec, gone in rows if kind == "spec" and gone},
        has_specs=any(kind == "spec" and spec.startswith("/etc/") for kind, spec, _ in rows),
        lacks_device_links="no-device-links" in signs,
        uses_systemd_cgroups="systemd-cgroups" in signs,
        bad_settings=tuple(Rule(place, printable(text)) for kind, place, text in rows if kind == "bad"),
    )
