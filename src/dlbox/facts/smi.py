"""What nvidia-smi says, when it works."""

import re
from dataclasses import dataclass
from functools import lru_cache
from xml.etree import ElementTree

from dlbox import versions
from dlbox.facts.base import integer, known, number, pci_address
from dlbox.records.hardware import Gpu, Hop
from dlbox.records.health import CardState, SmiReport
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable

SMI = Probe("nvidia-smi", "what nvidia-smi says")
_MPS_SERVER = "nvidia-cuda-mps-server"
# GT/s by PCIe generation.
_SPEEDS = {1: 2.5, 2: 5.0, 3: 8.0, 4: 16.0, 5: 32.0, 6: 64.0}


@dataclass(frozen=True)
class Smi:
    driver: str | None = None
    gpus: tuple[Gpu, ...] = ()
    links: tuple[Hop, ...] = ()
    busy: frozenset[str] = frozenset()
    # Each process that computes, with its name, on each of its cards.
    processes: tuple[tuple[int, str, str], ...] = ()
    states: tuple[CardState, ...] = ()


def _failure(text: str) -> str | None:
    """nvidia-smi's error message, if it failed and described no card."""
    ended = re.search(r"^exit ([1-9]\d*)$", text, re.MULTILINE)
    if not ended or parse_smi(text).gpus or "No devices were found" in text:
        return None
    return printable(text[: ended.start()].strip().partition("\n")[0])[:200] or f"exit status {ended[1]}"


@lru_cache(maxsize=1)  # several facts of one snapshot ask
def parse_smi(text: str) -> Smi:
    """Parse the output of `nvidia-smi -q -x`. An error message gives an empty answer."""
    start, end = text.find("<nvidia_smi_log>"), text.rfind("</nvidia_smi_log>")
    try:
        root = ElementTree.fromstring(f"{text[start:end]}</nvidia_smi_log>")
    except ElementTree.ParseError:
        return Smi()
    gpus, links, processes, states = [], [], [], []
    for node in root.findall("gpu"):
        if address := pci_address(node.get("id")):
            gpus.append(_gpu(address, node))
            links.append(_link(address, node))
            states.append(_state(address, node))
            # A desktop's programs are "G" or "C+G". MPS's server stays when its last client, "M" or "M+C", has ended.
            processes += [
                (integer(one.findtext("pid")) or 0, _first(one, "process_name") or "", address)
                for one in node.findall("processes/process_info")
                if _first(one, "type") in ("C", "M", "M+C") and _MPS_SERVER not in (one.findtext("process_name") or "")
            ]
    driver = versions.upstream(_first(root, "kmd_version", "driver_version") or "")
    busy = frozenset(one[2] for one in processes)
    return Smi(driver or None, tuple(gpus), tuple(links), busy, tuple(processes), tuple(states))


def _first(node: ElementTree.Element, *places: str) -> str | None:
    """The first known value at these places, since versions of nvidia-smi name their elements differently."""
    return next(filter(None, (known(node.findtext(place)) for place in places)), None)


def _gpu(address: str, node: ElementTree.Element) -> Gpu:
    ids = re.fullmatch(r"(?:0x)?([0-9a-f]{4})10de", (_first(node, "pci/pci_device_id") or "").lower())
    return Gpu(
        address=address,
        pci_id=f"10de:{ids[1]}" if ids else None,
        model=_first(node, "product_name"),
        driver="nvidia",
        memory_mib=integer(_first(node, "fb_memory_usage/total")),
        uuid=_first(node, "uuid"),
        vbios=_first(node, "vbios_version"),
        power_limit_w=number(_first(node, "gpu_power_readings//current_power_limit", "power_readings/power_limit")),
    )


def _link(address: str, node: ElementTree.Element) -> Hop:
    def value(name: str) -> int | None:
        return integer(_first(node, f"pci/pci_gpu_link_info/{name}"))

    most = value("pcie_gen/max_device_link_gen")
    return Hop(
        address,
        width=value("link_widths/current_link_width"),
        max_width=value("link_widths/max_link_width"),
        speed=_SPEEDS.get(value("pcie_gen/current_link_gen") or 0),
        max_speed=_SPEEDS.get(most or value("pcie_gen/max_link_gen") or 0),
    )


def _state(address: str, node: ElementTree.Element) -> CardState:
    def total(*places: str) -> int:
        return sum(integer(one.text) or 0 for place in places for one in node.findall(place))

    def watts(end: str) -> float | None:
        return number(_first(node, f"gpu_power_readings//{end}_power_limit", f"power_readings/{end}_power_limit"))

    least, most, persistence = watts("min"), watts("max"), _first(node, "persistence_mode")
    is_partitioned = _first(node, "mig_mode/current_mig") == "Enabled"
    pending = ("remapped_rows/remapped_row_pending", "retired_pages/pending_retirement")
    uncorrected = [one.tag for one in node.findall("ecc_errors/volatile/*") if "uncorrectable" in one.tag]
    return CardState(
        address,
        load_percent=integer(_first(node, "utilization/gpu_util")),
        memory_used_mib=integer(_first(node, "fb_memory_usage/used")),
        temperature_c=integer(_first(node, "temperature/gpu_temp")),
        fan_percent=integer(_first(node, "fan_speed")),
        persistent=persistence == "Enabled" if persistence else None,
        power_range=(least, most) if least and most else None,
        recovery=_first(node, "gpu_recovery_action")
        or ("Reset" if _first(node, ".//reset_required") == "Yes" else None),
        remap_pending=any(_first(node, place) == "Yes" for place in pending),
        remap_failed=_first(node, "remapped_rows/remapped_row_failure") == "Yes",
        remapped_rows=total("remapped_rows/remapped_row_corr", "remapped_rows/remapped_row_unc", ".//retired_count"),
        uncorrected=total(
            *(f"ecc_errors/volatile/{tag}" for tag in uncorrected), "ecc_errors/volatile/double_bit/total"
        ),
        slowed_seconds={
            one.tag.removeprefix("clocks_event_reasons_counters_"): (number(one.text) or 0) / 1e6
            for one in node.findall("clocks_event_reasons_counters/*")
        },
        replays=total("pci/replay_counter"),
        partitioned=is_partitioned,
        lacks_instances=is_partitioned and (node.findtext("mig_devices") or "").strip() == "None",
        prohibited=_first(node, "compute_mode") == "Prohibited",
        memory_by_process={
            integer(one.findtext("pid")) or 0: integer(one.findtext("used_memory"))
            for one in node.findall("processes/process_info")
            if _first(one, "process_name")
        },
    )


def smi_report(readings: Readings) -> SmiReport:
    text = readings.text(SMI)
    smi = parse_smi(text)
    return SmiReport(hung=text.endswith("\nhung\n"), failure=_failure(text), cards=smi.states, busy=smi.busy)
