"""The fleet in the format of node_exporter's textfile collector."""

import time
from collections import Counter
from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from dlbox.checks.diagnosis import Examination
from dlbox.report import fleet as table
from dlbox.report import usage

_STACK = ("driver", "cuda", "cudnn", "frameworks")


def render(fleet: Mapping[str, Examination]) -> str:
    registry, gauges = CollectorRegistry(), dict[str, Gauge]()

    def put(name: str, meaning: str, value: float | None, **labels: object) -> None:
        if value is not None:
            if name not in gauges:
                gauges[name] = Gauge(f"dlbox_{name}", meaning, list(labels), registry=registry)
            (gauges[name].labels(**labels) if labels else gauges[name]).set(value)

    put("report_timestamp_seconds", "When the fleet was read.", time.time())
    for name, host in fleet.items():
        put("up", "Whether the host could be read.", host.machine is not None, host=name)
        for (code, severity), count in Counter((one.code, one.severity) for one in host.findings).items():
            put("findings", "The doctor's findings.", count, host=name, code=code, severity=severity)
        if not host.machine:
            continue
        row = table.row(name, host)
        put("stack_info", "What is installed.", 1, host=name, **{part: table.cell(row[part]) for part in _STACK})
        is_verified = row["verdict"] == "verified" if host.has_whole_stack else None
        put("verified", "Whether the present stack has passed the benchmark.", is_verified, host=name)
        put("reboot_pending", "Whether a reboot is due.", row["reboot_pending"], host=name)
        put("updates_waiting", "Kernel and driver updates that are held back.", len(host.updates), host=name)
        for use in table.part_of(host, lambda machine: usage.cards(machine.status)) or ():
            card, state = {"host": name, "gpu": use.index, "model": use.gpu.name}, use.state
            put("gpu_jobs", "Jobs that compute on the card.", len(use.jobs), **card)
            put("gpu_load_ratio", "The card's load.", state.load_percent and state.load_percent / 100, **card)
            put(
                "gpu_memory_used_bytes", "Memory in use.", state.memory_used_mib and state.memory_used_mib << 20, **card
            )
            put("gpu_memory_bytes", "The card's memory.", use.gpu.memory_mib and use.gpu.memory_mib << 20, **card)
            put("gpu_temperature_celsius", "The card's temperature.", state.temperature_c, **card)
    return generate_latest(registry).decode()
