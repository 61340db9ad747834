"""The real benchmark program, sent over SSH to a host whose four cards are those of standins/card.c."""

import json

import pytest

from installed import command


def bench(lab, box, *arguments):
    run = command("dlbox", "bench", lab.inventory(box), "--json", *arguments)
    host = run.json["hosts"][box.name]
    assert run.status == (host["verdict"] != "verified")
    return host


def problems(host):
    return {
        (one["code"], one["message"].partition(":00.0")[0][-1]) for one in host["findings"] if one["severity"] != "info"
    }


def results(box):
    return box.host.file("/var/lib/dlbox/benchmarks").listdir()


@pytest.fixture
def box(lab):
    def make():
        box = lab.host("ubuntu", "x99-4x1080", tensorflow=False)
        assert "not verified: the sandbox's cards are simulated" in lab.deploy(box).ok().log
        box.install_card()
        return box

    box = lab.from_template("with-cards", make)
    (box.sandbox.folder / "sys/simulated").unlink()
    return box


def test_the_deploy_verifies_once_for_each_stack(lab, box):
    assert "not verified: a reboot is pending" in lab.deploy(box).waits().log
    assert "a reboot is pending" in bench(lab, box)["reason"]
    assert lab.deploy(box, playbook="benchmarks/verify.py").status == 1

    box.boot("580.142")
    box.card_faults(busy="2")
    log = lab.deploy(box).waits().log
    assert "not verified: a card was busy" in log and "GTX 1080 (03:00.0) was left alone" in log

    box.card_faults()
    log = lab.converge(box).log
    assert "Benchmark    verified" in log
    assert "8.0 TFLOP/s   90% of the peak, 8.9" in log and "32.0 TFLOP/s" in log
    assert "its slot is wired x8" in log and "Still needed" not in log
    stored = json.loads(box.host.file(f"/var/lib/dlbox/benchmarks/{results(box)[-1]}").content_string)
    assert (stored["format"], len(stored["gpus"]), len(stored["peers"]), len(results(box))) == (1, 4, 12, 2)

    # A file that is not named like a result is passed over, and kept.
    box.write("/var/lib/dlbox/benchmarks/000003-cut.json", '{"format": 1, "ti')
    (box.sandbox.folder / "sys/class/dmi/id/bios_version").write_text("F23\n")
    box.card_faults(wrong="1")
    run = lab.deploy(box)
    assert run.status == 1 and "GTX 1080 (02:00.0), the FP32 test failed: wrong result" in run.log
    assert len(results(box)) == 4


def test_each_fault_is_told_apart(lab, box):
    box.boot("580.142")
    assert problems(bench(lab, box)) == set()
    box.card_faults(narrow="0", hot="1", crash="2", tired="3")
    host = bench(lab, box, "--soak", "0.02")
    assert problems(host) == {
        *(("pcie-narrow", "1"), ("slower-than-before", "1")),
        *(("slow-compute", "2"), ("throttled", "2"), ("slower-than-before", "2"), ("slower-than-twins", "2")),
        ("measurement-failed", "3"),
        *(("slower-than-before", "4"), ("slower-than-twins", "4")),
    }
    assert "crashed with SIGSEGV" in str(host["findings"])
    # The crash cost that card one measurement only.
    assert host["result"]["gpus"][2]["tests"]["soak"]["rate"] == pytest.approx(8, 0.01)

    box.card_faults(cell="0", lazy="1")
    said = {one["code"]: one["message"] for one in bench(lab, box)["findings"] if "its memory" in one["message"]}
    assert "(01:00.0), the check of its memory" in said["wrong-result"] and "at byte 400000" in said["wrong-result"]
    assert "(02:00.0)" in said["measurement-failed"] and "the card checked 0 bytes" in said["measurement-failed"]

    box.card_faults(missing="3", peer="0", starved="2")
    codes = problems(bench(lab, box))
    assert {("measurement-failed", "4"), ("peer-copy-failed", "1"), ("throttled", "3")} <= codes


def test_a_verdict_rests_on_the_newest_result_alone(lab, box):
    folder = "/var/lib/dlbox/benchmarks"
    box.boot("580.142")
    assert bench(lab, box)["verdict"] == "verified"
    assert problems(bench(lab, box, "--data", "dlbox_expect_gpus=5")) == {("gpu-count", ".")}

    # A wrong card, whose result holds a path that is not UTF-8, after an older result that is a dangling link.
    box.sh(f"cd {folder}; ln -sf /gone 000002-*")
    box.write("/home/lab/.profile", b"export LD_LIBRARY_PATH=/home/ren\xe9/lib\n")
    box.card_faults(wrong="1")
    assert ("wrong-result", "2") in problems(bench(lab, box))

    box.sh(f"truncate -s 200 {folder}/000003-*")
    assert "000003-" in lab.doctor(box)["not-verified"]["message"]
    run = lab.deploy(box)
    assert run.status == 1 and "wrong result" in run.log and len(results(box)) == 4

    box.card_faults()
    assert bench(lab, box)["verdict"] == "verified"
    box.card_faults(odd="0")
    said = lab.dlbox("bench", box)
    assert said.status == 1 and "CUDA does not start" in said.stdout and "TFLOP" not in said.stdout
    assert bench(lab, box)["result"] is None

    # The benchmark itself dies.
    box.card_faults()
    box.write("/home/lab/.profile", "ulimit -v 9000\n")
    assert bench(lab, box)["verdict"] == "not verified" and "not-verified" in lab.doctor(box)


def test_a_host_that_has_lost_all_of_its_cards_does_not_pass(lab):
    box = lab.bare("no-gpu")
    assert lab.dlbox("bench", box).status == 0
    box.data["dlbox_expect_gpus"] = 4
    assert bench(lab, box)["verdict"] == "failed"
    assert lab.deploy(box, playbook="benchmarks/verify.py").status == 1
