"""What the driver's counters and the processor say, in the layout of real nvidia-smi output."""

from dataclasses import replace

import pytest

from dlbox import settings
from dlbox.checks import driver, services, wear
from dlbox.facts import system
from dlbox.facts.smi import parse_smi
from dlbox.records.driver import DriverState, Kernel
from dlbox.records.hardware import Gpu
from dlbox.records.health import KernelLog, Modules, SmiReport
from dlbox.records.machine import Machine
from dlbox.records.system import Os
from dlbox.remote.probe import Readings

HOST = Machine(Os("ubuntu", "24.04"), driver=DriverState(kernels=(Kernel("6.8.0-110-generic", True, None),)))
AT_WORK = (
    "<utilization><gpu_util>100 %</gpu_util></utilization><fb_memory_usage><used>10240 MiB</used></fb_memory_usage>"
)
PROCESS = (
    "<processes><process_info><pid>7</pid><type>C</type><process_name>{}</process_name></process_info></processes>"
)
COUNTER = "<clocks_event_reasons_counters><{0}>900000000 us</{0}></clocks_event_reasons_counters>"


def judged(xml):
    smi = parse_smi(xml)
    return [
        (one.code, one.severity) for one in wear.judge(replace(HOST, gpus=smi.gpus, smi=SmiReport(cards=smi.states)))
    ]


def log(content):
    return f'<nvidia_smi_log><gpu id="00000000:01:00.0">{content}</gpu></nvidia_smi_log>'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<gpu_recovery_action>None</gpu_recovery_action><remapped_rows>N/A</remapped_rows>", None),
        ("<gpu_recovery_action>Reset</gpu_recovery_action>", ("gpu-needs-reset", "error")),
        ("<remapped_rows><remapped_row_unc>2</remapped_row_unc></remapped_rows>", ("memory-rows", "info")),
        ("<remapped_rows><remapped_row_pending>Yes</remapped_row_pending></remapped_rows>", ("memory-rows", "warning")),
        ("<remapped_rows><remapped_row_failure>Yes</remapped_row_failure></remapped_rows>", ("memory-rows", "error")),
        (
            "<ecc_errors><volatile><dram_uncorrectable>1</dram_uncorrectable></volatile></ecc_errors>",
            ("ecc-errors", "error"),
        ),
        (COUNTER.format("clocks_event_reasons_counters_sw_power_cap"), None),
        (COUNTER.format("clocks_event_reasons_counters_hw_power_brake"), ("throttled", "warning")),
        ("<fan_speed>0 %</fan_speed><temperature><gpu_temp>88 C</gpu_temp></temperature>", ("fan-stopped", "warning")),
        ("<pci><replay_counter>4100</replay_counter></pci>", ("pcie-replays", "warning")),
        (AT_WORK + PROCESS.format("python"), None),
        (AT_WORK + PROCESS.format("[Not Found]"), ("gpu-ghost", "warning")),
        (AT_WORK, ("gpu-ghost", "warning")),
        (AT_WORK.replace("100 %", "0 %"), ("gpu-ghost", "warning")),
        (AT_WORK.replace("100 %", "0 %").replace("10240", "1100"), None),
        (COUNTER.format("clocks_event_reasons_counters_sw_therm_slowdown").replace("9", "900"), ("throttled", "info")),
    ],
)
def test_counters(content, expected):
    assert judged(log(content)) == ([expected] if expected else [])


def test_real_healthy_cards_get_no_warning(captures):
    outputs = {path.name: path.read_text() for path in (captures / "nvidia-smi").glob("*.xml")}
    assert outputs and {name: judged(text) for name, text in outputs.items()} == {name: [] for name in outputs}


def test_the_power_limit_under_its_later_heading():
    limits = "<gpu_ceiling_power_limit><current_power_limit>250.00 W</current_power_limit></gpu_ceiling_power_limit>"
    ends = "<min_power_limit>125.00 W</min_power_limit><max_power_limit>292.00 W</max_power_limit>"
    smi = parse_smi(log(f"<gpu_power_readings>{limits}{ends}</gpu_power_readings>"))
    assert (smi.gpus[0].power_limit_w, smi.states[0].power_range) == (250, (125, 292))


@pytest.mark.parametrize(
    ("name", "microcode", "warns"),
    [("13th Gen Intel(R) Core(TM) i9-13900K", "0x11d", True), ("Intel(R) Core(TM) i9-14900KF", "0x12f", False),
     ("13th Gen Intel(R) Core(TM) i9-13900HX", "0x11d", False)],
)  # fmt: skip
def test_raptor_lake_without_its_fix(name, microcode, warns):
    cpu = system.cpu(Readings({"cpu": f"model\t\t: 183\nmodel name\t: {name}\nmicrocode\t: {microcode}\n".encode()}))
    assert [one.code for one in wear.judge(replace(HOST, cpu=cpu))] == ["cpu-microcode"] * warns


@pytest.mark.parametrize(
    "line",
    [
        "Loading of module with unavailable key is rejected",
        "module nvidia: Exactly one .gnu.linkonce.this_module section must exist.",
    ],
)
def test_a_module_that_failed_at_boot_is_not_a_pending_reboot(line):
    host = replace(HOST, modules=Modules(module_predates_boot=True), kernel_log=KernelLog(lines=(line,)))
    (finding,) = driver.cannot_load(host)
    assert line in finding.message and "will not help" in finding.fix


@pytest.mark.parametrize(("lacks", "words"), [(("nvlsm",), "package nvlsm"), ((), "deploy")])
def test_a_board_whose_switches_are_not_on_the_bus(lacks, words):
    cards = tuple(Gpu(f"0000:0{bus}:00.0", "10de:2901", "NVIDIA B200") for bus in "12")
    modules = Modules(fabric_service=("failed", "enabled"), fabric_lacks=lacks)
    host = replace(HOST, gpus=cards, modules=modules, driver=DriverState(loaded="580.142", library="580.142"))
    (finding,) = services.judge(host, settings.load({}))
    assert (
        finding.code == "fabric-manager" and words in str(finding.fix) and ("deploy" in str(finding.fix)) != bool(lacks)
    )
