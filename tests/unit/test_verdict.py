"""The benchmark's verdict, on results that tests/gpu/test_planted_faults.py recorded on an H200, and edits of them."""

import json
from dataclasses import replace

import pytest

from dlbox.checks import expected
from dlbox.checks.verdict import against_twins, stack_of, verdict
from dlbox.facts import results
from dlbox.records.driver import DriverState
from dlbox.records.hardware import Gpu, Hop, PcieDevice
from dlbox.records.libraries import CudaState
from dlbox.records.machine import Machine
from dlbox.records.results import Result
from dlbox.records.system import Os
from dlbox.remote.probe import Readings
from dlbox.report.terminal import benchmark_table, plain
from shared import ROOT

ADDRESS = "0000:00:06.0"
HOST = Machine(
    Os("ubuntu", "24.04"),
    (Gpu(ADDRESS, "10de:2335", "NVIDIA H200", driver="nvidia"),),
    driver=DriverState(loaded="580.178.04", library="580.178.04"),
    cuda=CudaState("/usr/local/cuda-13.0"),
)


def recorded(name, card=None, **tests):
    data = json.loads((ROOT / f"tests/recorded/{name}.json").read_text())
    data["gpus"][0] |= card or {}
    for test, values in tests.items():
        if values is None:
            del data["gpus"][0]["tests"][test]
        else:
            data["gpus"][0]["tests"][test] |= values
    return Result.of(data | {"stack": stack_of(HOST)})


def judged(*history, machine=HOST, **options):
    outcome = verdict(replace(machine, benchmarks=history), **options)
    return outcome.status, [finding.code for finding in outcome.findings]


@pytest.mark.parametrize(
    ("name", "status", "codes"),
    [
        ("healthy", "verified", []),
        ("ptx-only", "verified", ["ptx-only"]),
        ("no-code", "failed", ["no-gpu-code"]),
        ("stub", "failed", ["stub-library"]),
        ("cudnn-mismatch", "failed", ["cudnn-mismatch"]),
        ("gpu-hidden", "failed", ["cpu-fallback"]),
        ("busy", "not verified", ["gpu-not-measured"]),
    ],
)
def test_the_planted_faults(name, status, codes):
    assert judged(recorded(name)) == (status, codes)
    assert "H200" in plain(benchmark_table(replace(HOST, benchmarks=(recorded(name),))))


def test_format_1_opens_whole_however_it_was_saved():
    for path in (ROOT / "tests/recorded").glob("*.json"):
        stored = json.loads(path.read_text())
        resaved = ("\ufeff" + json.dumps(stored, indent="\t").replace("\n", "\r\n")).encode()
        assert [result.stored for result in on_a_host(resaved)] == [stored]


def on_a_host(*files):
    """The results that are read from such files, which are given oldest first."""
    lines = (b"%d.json:%s\n" % (n, line) for n, content in enumerate(files) for line in [b"", *content.split(b"\n")])
    return results.results(Readings({"results": b"".join(lines)}))


@pytest.mark.parametrize("newest", [b"", b'{"format": 1, "ti', b'{"format": 2, "time": ""}', b"\0" * 99, b"[]"])
def test_no_pass_counts_from_before_a_result_that_cannot_be_read(newest):
    healthy, busy = (json.dumps(recorded(name).stored).encode() for name in ("healthy", "busy"))
    assert judged(*on_a_host(newest, healthy))[0] == "verified"
    assert judged(*on_a_host(healthy, newest))[0] == "not verified"
    assert judged(*on_a_host(healthy, newest, busy))[0] == "not verified"


def test_a_loss_that_is_not_a_number_fails():
    diverged = json.dumps(recorded("healthy", torch={"last_loss": float("nan")}).stored).encode()
    assert judged(*on_a_host(diverged)) == ("failed", ["no-learning"])


@pytest.mark.parametrize(
    ("card", "tests", "status", "codes"),
    [
        ({}, {"fp32": None}, "failed", ["measurement-failed"]),
        ({}, {"memory": {"rate": 900}}, "failed", ["slow-memory"]),
        ({}, {"to_host": {"rate": 20}}, "verified", ["slow-copy"]),
        ({}, {"fp16": {"rate": 330}}, "verified", []),  # at its own power cap, as a T4 always is
        ({}, {"fp16": {"rate": 100}}, "failed", ["slow-compute"]),
        ({"power_limit_w": 200}, {"fp16": {"rate": 330}}, "verified", ["slow-compute"]),
        ({}, {"load_fp16": {"throttles": ["power-brake"]}}, "failed", ["throttled"]),
        ({}, {"soak": {"throttles": ["thermal"], "windows": [{"rate": 9}, {"rate": 8}]}}, "verified", ["throttled"]),
        ({}, {"soak": {"throttles": ["thermal"], "windows": [{"rate": 9}, {"rate": 6}]}}, "failed", ["throttled"]),
        ({}, {"load_fp16": {"throttles": ["hardware-slowdown"]}}, "verified", []),
        ({}, {"load_fp16": {"throttles": ["lasting-slowdown"]}}, "failed", ["throttled"]),
        ({}, {"load_fp32": {"throttles": ["reliability"]}, "fp16": {"rate": 330}}, "verified", []),
        ({}, {"counters": {"ecc_uncorrected": 2}}, "failed", ["ecc-errors"]),
        ({}, {"counters": {"replays": 5000}}, "verified", ["pcie-replays"]),
        ({}, {"torch": {"last_loss": None}}, "failed", ["no-learning"]),
    ],
)
def test_shortfalls(card, tests, status, codes):
    assert judged(recorded("healthy", card, **tests)) == (status, codes)


@pytest.mark.parametrize(
    ("port", "link", "codes"),
    [
        ((8, 32.0), (5, 8), ["pcie-slot"]),
        ((16, 32.0), (5, 8), ["pcie-narrow"]),
        ((16, 16.0), (4, 16), []),
        ((16, 32.0), (4, 16), ["pcie-slow"]),
    ],
)
def test_links_are_judged_under_load_by_both_ends(port, link, codes):
    idle = (Hop(ADDRESS, link[1], 16, 2.5, 32.0), Hop("0000:00:01.0", link[1], port[0], 2.5, port[1]))
    machine = replace(HOST, pcie=(PcieDevice(ADDRESS, "gpu", idle),))
    result = recorded("healthy", link={"generation": link[0], "width": link[1]}, to_host={"rate": 26})
    assert judged(result, machine=machine) == ("verified", codes)


@pytest.mark.parametrize(
    ("name", "capability", "sms", "clock", "fp32", "fp16"),
    [  # NVIDIA's datasheet figures
        ("NVIDIA GeForce RTX 4090", "8.9", 128, 2520, 82.6, 165.2),
        ("NVIDIA L40S", "8.9", 142, 2520, 91.6, 362),
        ("Tesla V100-SXM2-16GB", "7.0", 80, 1530, 15.7, 125),
        ("NVIDIA GeForce GTX 1660", "7.5", 22, 1785, 5.0, None),
    ],
)
def test_peaks(name, capability, sms, clock, fp32, fp16):
    device = {"capability": capability, "sms": sms, "clock_mhz": clock}
    card = recorded("healthy", {"name": name, "cores": None}, device=device).gpus[0]
    assert expected.peak(HOST, card, "fp32") == pytest.approx(fp32, 0.02)
    assert expected.peak(HOST, card, "fp16") == (fp16 and pytest.approx(fp16, 0.02))


def test_a_card_in_no_table_gets_a_verdict():
    future = {"capability": "14.0"}
    assert judged(recorded("healthy", device=future)) == ("verified", [])
    assert judged(recorded("healthy", device=future, fp32={"rate": 5})) == ("failed", ["slow-compute"])
    assert "the peak is unknown" in plain(
        benchmark_table(replace(HOST, benchmarks=(recorded("healthy", device=future),)))
    )


def test_a_pass_outlasts_a_busy_spell_but_not_a_change():
    history = (recorded("busy"), recorded("healthy"))
    assert judged(*history)[0] == "verified"
    assert judged(*history, newest_only=True)[0] == "not verified"
    assert judged(recorded("busy"), recorded("stub"), recorded("healthy"))[0] == "failed"
    assert judged(*history, machine=replace(HOST, cuda=CudaState("/usr/local/cuda-13.1")))[0] == "not verified"


def test_earlier_results_and_twins():
    good, tired = recorded("healthy"), recorded("healthy", fp32={"rate": 40})
    assert judged(tired, good) == ("verified", ["slower-than-before"])
    fleet = {name: replace(HOST, benchmarks=(result,)) for name, result in {"a": good, "b": tired}.items()}
    assert {name: [one.code for one in found] for name, found in against_twins(fleet).items()} == {
        "a": [],
        "b": ["slower-than-twins"],
    }


def test_a_failed_copy_between_cards_is_not_forgotten_while_one_of_them_is_busy():
    other = "0000:00:07.0"
    host = replace(HOST, gpus=(*HOST.gpus, replace(HOST.gpus[0], address=other)))

    def result(second, peers, first="healthy"):
        data = recorded(first).stored
        gpus = [*data["gpus"], recorded(second, {"address": other, "uuid": "GPU-2"}).stored["gpus"][0]]
        return Result.of(data | {"gpus": gpus, "peers": peers, "stack": stack_of(host)})

    copy = {"source": ADDRESS, "target": other}
    assert judged(result("busy", []), result("healthy", [copy]), machine=host) == ("verified", [])
    failed = result("healthy", [copy | {"failed": "wrong result"}])
    assert judged(failed, machine=host) == ("failed", ["peer-copy-failed"])
    in_turns = (result("healthy", [], first="busy"), result("busy", []))
    for later in (in_turns[1:], in_turns):
        assert judged(*later, failed, machine=host) == ("failed", ["peer-copy-failed"])
    assert judged(result("healthy", [copy]), *in_turns, failed, machine=host) == ("verified", [])
