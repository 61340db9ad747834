"""What NVML says about a card. It only reads: no setting of any card is changed."""

from __future__ import annotations

import time
from collections import Counter
from pathlib import Path
from typing import Any

import pynvml

from dlbox.benchmark import Failure, Result
from dlbox.benchmark.cuda import mapped_file

_THROTTLES = {
    # Only older drivers set this one.
    0x02: "clock-setting",
    0x04: "power-cap",
    0x08: "hardware-slowdown",
    0x20: "thermal",
    0x40: "thermal",
    0x80: "power-brake",
    0x200: "board-limit",
    0x400: "reliability",
}
_BUSY_PERCENT = 30


def _ask(function: str, *arguments: Any) -> Any:
    """Call NVML's `nvmlDevice` function of that name, and give None where this card or driver has no answer."""
    try:
        return getattr(pynvml, f"nvmlDevice{function}")(*arguments)
    except (pynvml.NVMLError, pynvml.NVMLLibraryMismatchError, UnicodeDecodeError):
        return None


def lasting_throttles(samples: list[Result]) -> list[str]:
    """
    The reasons for which a card was slowed during these samples. NVML also reports a hardware slowdown for a moment
    whenever the clock changes, so that one counts only if it is in a third of them, and in more than one.
    """
    counts = Counter(reason for sample in samples for reason in sample["throttles"])
    if counts.pop("hardware-slowdown", 0) >= max(2, len(samples) / 3):
        counts["lasting-slowdown"] = 1
    return sorted(counts)


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else milliwatts / 1000


def _start() -> None:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        # Not str(error), which a stub library cannot answer.
        name = type(error).__name__
        raise Failure(f"NVML did not start: {name} (in {mapped_file('libnvidia-ml')})") from None


def survey() -> list[Result]:
    """Every card, and who is using it. This comes before any CUDA context, which would disturb a job."""
    _start()
    handles = [_ask("GetHandleByIndex", index) for index in range(pynvml.nvmlDeviceGetCount())]
    return [_card(handle) for handle in handles if handle is not None]


def _card(handle: Any) -> Result:
    pci, capability = _ask("GetPciInfo", handle), _ask("GetCudaComputeCapability", handle)
    return {
        "address": f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0" if pci else "unknown",
        "uuid": _ask("GetUUID", handle),
        "name": _ask("GetName", handle),
        "capability": "{}.{}".format(*capability) if capability else None,
        "cores": _ask("GetNumGpuCores", handle),
        "max_width": _ask("GetMaxPcieLinkWidth", handle),
        "max_generation": _ask("GetMaxPcieLinkGeneration", handle),
        "power_limit_w": _watts(_ask("GetEnforcedPowerLimit", handle)),
        "default_power_limit_w": _watts(_ask("GetPowerManagementDefaultLimit", handle)),
        "busy": _users(handle),
    }


def _users(handle: Any) -> list[str]:
    # A desktop's programs are listed as computing too.
    drawing = _processes("Graphics", handle)
    pids = [pid for pid in _processes("Compute", handle) if pid not in drawing]
    # MPS's server stays when its last client has ended. The clients have a list of their own.
    if _ask("GetMPSComputeRunningProcesses", handle) == []:
        pids = [pid for pid in pids if _name(pid) != "nvidia-cuda-mps"]
    if pids:
        return [f"{_name(pid)} ({pid})" for pid in pids]
    # A job in another container may not be listed. The load is an average, so work that just ended lingers.
    for wait in (0, 0.6, 0.6):
        time.sleep(wait)
        load = _ask("GetUtilizationRates", handle)
        if not load or load.gpu < _BUSY_PERCENT:
            return []
    return [f"a program that keeps it {load.gpu}% busy"]


def _processes(kind: str, handle: Any) -> list[int]:
    function = f"Get{kind}RunningProcesses"
    # Drivers before 510 have only the second.
    return [process.pid for process in _ask(function, handle) or _ask(f"{function}_v2", handle) or ()]


def _name(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text(errors="replace").strip()
    except OSError:
        return "a process"


class Sensors:
    def __init__(self, uuid: str) -> None:
        _start()
        self.handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)

    def link(self) -> Result:
        return {
            "generation": _ask("GetCurrPcieLinkGeneration", self.handle),
            "width": _ask("GetCurrPcieLinkWidth", self.handle),
        }

    def sample(self) -> Result:
        mask = _ask("GetCurrentClocksEventReasons", self.handle)
        if mask is None:  # its name before driver 535
            mask = _ask("GetCurrentClocksThrottleReasons", self.handle) or 0
        return {
            "temperature_c": _ask("GetTemperature", self.handle, pynvml.NVML_TEMPERATURE_GPU),
            "power_w": _watts(_ask("GetPowerUsage", self.handle)),
            "clock_mhz": _ask("GetClockInfo", self.handle, pynvml.NVML_CLOCK_SM),
            "memory_clock_mhz": _ask("GetClockInfo", self.handle, pynvml.NVML_CLOCK_MEM),
            "throttles": sorted({name for bit, name in _THROTTLES.items() if mask & bit}),
        }

    def counters(self) -> Result:
        """The card's counts of ECC errors and of PCIe replays since the driver was loaded."""
        kinds = {"ecc_corrected": 0, "ecc_uncorrected": 1}
        counts = {
            name: _ask("GetTotalEccErrors", self.handle, n, pynvml.NVML_VOLATILE_ECC) for name, n in kinds.items()
        }
        return {**counts, "replays": _ask("GetPcieReplayCounter", self.handle)}
