"""The parsers on awkward and hostile input."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dlbox.facts import Bios, Driver, Gpus, PcieLanes, added_packages, holders, keys, smi
from dlbox.facts.sources import parse_sources
from dlbox.records.hardware import Firmware
from dlbox.records.machine import Machine
from dlbox.records.system import File
from snapshots import SNAPSHOT, only

WORDS = [
    *("\t", "\t", "\n", "\n", " ", ":", "/", ".", "-", "0", "9", "12", "\xff", "\u0663", "N/A", "0x10de", "0x030000"),
    *("0000:01:00.0", "kernel", "module", "file", "define", "default", "toolkit", "venv", "package", "amd64", "ii "),
    *("Handle 0x1, DMI type 9, ", "GPU ", "<nvidia_smi_log>", "</nvidia_smi_log>", "#define CUDNN_MAJOR ", "f"),
]
noise = st.one_of(
    st.binary(max_size=60), st.lists(st.sampled_from(WORDS), max_size=40).map(lambda w: "".join(w).encode())
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.fixed_dictionaries({one.name: noise for one in SNAPSHOT.probes}))
def test_no_output_crashes_a_parser(raw):
    assert isinstance(SNAPSHOT.parse(only(raw)), Machine)


def test_what_an_empty_answer_does_not_say_is_none():
    machine = SNAPSHOT.parse(only({}))
    assert (machine.os.id, machine.gpus, machine.firmware, machine.driver.loaded) == ("unknown", (), Firmware(), None)


@pytest.mark.parametrize(
    "value", [b"Default string", b"To Be Filled By O.E.M.", b"\xff\xff", b"N/A", b" ", b"A\x1b[2J"]
)
def test_placeholders_are_unknown(value):
    bios = Bios().parse(only({"dmi": b"board_name\t" + value + b"\nbios_version\tF22\nbios_date\t00/00/0000\n"}))
    assert (bios.board, bios.version, bios.date) == (None, "F22", None)


def test_an_unknown_card_and_a_dead_link_stay_unknown():
    row = "/sys/devices/pci0000:00/0000:01:00.0\t\t0x030200\t0x10de\t0x3340\t0\t255\tUnknown\tUnknown speed"
    readings = only({"pci": row.encode(), "pci-names": b"\t3340  GB120 [Next Card]\n"})
    [gpu], [device] = Gpus().parse(readings), PcieLanes().parse(readings)
    assert (gpu.model, gpu.compute_capability, gpu.driver) == ("Next Card", None, None)
    assert set(vars(device.hops[0]).values()) == {"0000:01:00.0", None}


def process(pid, name, files, parent=1, group=None, arguments=()):
    """What read/holders.sh prints about one process."""
    command = "".join(f"/proc/{pid}/cmdline:{word}\n" for word in (name, *arguments))
    stat = f"/proc/{pid}/stat:{pid} ({name}) S {parent} {group or pid}{' 7' * 20}\n"
    return f"open\t{pid}\t{files}\nprogram\t/proc/{pid}/exe\t/usr/bin/{name}\n{stat}{command}"


def test_a_jobs_workers_are_not_more_jobs():
    card = "/dev/nvidia0\t/dev/nvidia-uvm"
    answer = process(10, "python", card) + "".join(
        process(pid, "pt_data_worker", card, 10, 10) for pid in range(11, 331)
    )
    # Two ranks of one launcher, two kernels of one notebook server, and a job from the terminal of an editor.
    answer += "".join(process(pid, "python", card, 400, 400, ["train.py"]) for pid in (401, 402))
    answer += "".join(process(pid, "python", card, 500, 500, [f"kernel-{pid}.json"]) for pid in (501, 502))
    answer += process(600, "code", card) + process(601, "python", card, 600)
    found = holders.holders(only({"holders": answer})).jobs
    jobs = {job.pid: len(job.workers) for job in found if job.computes}
    assert jobs == {10: 320, 401: 1, 501: 0, 502: 0, 601: 0}


@pytest.mark.parametrize(
    "arguments",
    [
        *(
            [flag, "hunter2"]
            for flag in ("--api-key", "--password", "--hf_token", "-password", "--wandb.key", "--apiKey")
        ),
        ["--password", "correct hunter2 staple"],
        ["--secret=correct hunter2"],
        ["-c", "python train.py --api-key hunter2 --lr 3"],
        ["-H", "Authorization: Bearer hunter2"],
        ["-u", "ada:hunter2"],
        ["--data", f"https://ada:hunter2{'x' * 300}@example.org"],
        [f"hf_hunter2{'a' * 27}"],
    ],
)
def test_a_secret_on_a_command_line_is_hidden(arguments):
    (job,) = holders.holders(only({"holders": process(9, "python", "/dev/nvidia-uvm", arguments=arguments)})).jobs
    assert "hunter2" not in job.command and "***" in job.command


def test_an_ordinary_command_line_is_shown_whole():
    arguments = ["-u", "train.py", "--tokenizer", "gpt2", "--max-tokens", "512", "--no-auth", "--lr", "3e-4"]
    (job,) = holders.holders(only({"holders": process(9, "python", "/dev/nvidia-uvm", arguments=arguments)})).jobs
    assert job.command == " ".join(["python", *arguments])


def test_loaded_on_disk_and_library_versions_are_told_apart():
    driver = Driver().parse(
        only(
            {
                "driver": b"banner\tNVRM version: NVIDIA UNIX x86_64 Kernel Module  460.56  Tue Feb 23 2021\n",
                "kernels": b"kernel\t5.4.0-100-generic\nmodule\t/m\nversion\t460.73.01\nkernel\t5.4.0-99-generic\n",
                "loader": b"/lib/libcuda.so.1\t/usr/lib/libcuda.so.470.82.00\n",
                "nvidia-smi": b"Failed to initialize NVML: Driver/library version mismatch\n",
                "holders": process(7, "firefox", "/dev/nvidia0")
                + process(8, "apt", "/var/lib/dpkg/lock")
                + process(9, "python3", "/dev/nvidia0"),
            }
        )
    )
    assert (driver.loaded, driver.on_disk, driver.library) == ("460.56", "460.73.01", "470.82.00")
    assert (driver.loaded_flavour, driver.jobs) == ("proprietary", ("python3 (9)",))


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_both_forms_of_apt_source_read_alike(save):
    one_line = "deb\t[arch=amd64 signed-by=/k.gpg] http://m/debian/ trixie main # old\n# deb http://off /\n"
    deb822 = (
        "Types: deb deb-src\n# a comment\nURIs: http://m/debian\nSuites: trixie\nComponents: main\n"
        "Architectures: amd64\nsigned-by: /k.gpg\n\nTypes: deb\nURIs: http://off\nSuites: /\nEnabled: no\n"
    )
    texts = {"a.list": one_line, "b.sources": deb822, "a.list.distUpgrade": one_line}
    sources = parse_sources(
        {f"/etc/apt/sources.list.d/{name}": File(save(text).encode()) for name, text in texts.items()}
    )
    expected = ("http://m/debian", "trixie", ("main",), {"architectures": "amd64", "signed-by": "/k.gpg"})
    assert [(one.uri, one.suite, one.components, one.options) for one in sources] == [expected] * 2


def test_fingerprints_agree_with_gpg(mirror):
    key = mirror.nvidia_key
    for form in (key.binary, key.armoured, key.armoured.replace(b"\n", b"\r\n")):
        assert keys.fingerprints(form) == (key.fingerprint,)
    assert keys.fingerprints(key.binary[:-5]) == keys.fingerprints(b"<html>") == ()


def smi_report(*cards):
    return "<nvidia_smi_log>{}</nvidia_smi_log>".format(
        "".join(f'<gpu id="00000000:0{bus}:00.0">{inside}</gpu>' for bus, inside in enumerate(cards, 1))
    )


def test_a_process_that_only_the_driver_lists_keeps_all_of_its_cards():
    listed = "<processes><process_info><pid>7</pid><type>C</type></process_info></processes>"
    (job,) = holders.holders(only({"nvidia-smi": smi_report(listed, "", listed).encode()})).jobs
    assert job.cards == ("0000:01:00.0", "0000:03:00.0")


@pytest.mark.parametrize("microseconds", [10**12 - 1, 10**12, 2**64 - 1])
def test_a_throttle_counter_may_fill_64_bits(microseconds):
    tag = "clocks_event_reasons_counters"
    report = smi_report(f"<{tag}><{tag}_hw_power_brake>{microseconds} us</{tag}_hw_power_brake></{tag}>")
    assert smi.parse_smi(report).states[0].slowed_seconds == {"hw_power_brake": pytest.approx(microseconds / 1e6)}


def test_what_a_framework_brings_with_it_was_not_added_by_anyone():
    packages = {
        "tensorflow-2.21.0": ("uv", "keras>=3", 'nvidia-cublas-cu12; extra == "and-cuda"', 'pandas; extra == "test"'),
        "keras-3.12.0": ("uv", "absl-py", 'tomli; python_version < "3.11"', "not a requirement!"),
        "absl_py-2.3.1": ("uv",),
        "nvidia_cublas_cu12-12.9.1.4": ("uv",),
        "einops-0.8.1": ("uv",),
        "pandas-2.3.0": ("uv",),
        "tomli-2.2.1": ("uv",),
        "pip-25.3": ("pip",),
    }

    def found(listed):
        answer = "".join(
            f"package\tpython3.12/site-packages/{name}.dist-info\t{installer}\n"
            + "".join(f"requires\t{one}\r\n" for one in needs)
            for name, (installer, *needs) in listed.items()
        )
        return added_packages.find(answer, ["einops==0.8.1"])

    assert found(packages) == {"pandas": "pandas==2.3.0", "tomli": "tomli==2.2.1"}
    assert list(found(packages | {"absl_py-2.3.1": ("pip",)})) == ["absl-py", "pandas", "tomli"]
