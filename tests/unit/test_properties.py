"""Seeded properties: whatever a host says, it is read and judged without a crash; clean and messy read alike."""

import io
import tarfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dlbox import plan
from dlbox import settings as keys
from dlbox.checks.diagnosis import Examination, diagnose
from dlbox.plan import presence
from dlbox.plan.stack import Conflict
from dlbox.report import fleet, page
from shared import ROOT
from snapshots import SNAPSHOT, only

SEEDED = settings(derandomize=True, max_examples=200, deadline=None, database=None)
CARD = "/sys/devices/pci0000:00/0000:00:01.0"
SOURCES = "deb [signed-by=/k.gpg] http://m/ubuntu noble main\ndeb http://m/compute/cuda/repos/ubuntu2204/x86_64 /\n"
# What a healthy host answers.
ANSWERS = {
    "os": 'ARCH=amd64\nID=ubuntu\nVERSION_ID="24.04"\n',
    "pci": f"{CARD}/0000:01:00.0\tnvidia\t0x030000\t0x10de\t0x2684\t8\t16\t2.5 GT/s PCIe\t16.0 GT/s PCIe\n"
    f"{CARD}\tpcieport\t0x060400\t0x8086\t0x6f08\t8\t16\t2.5 GT/s PCIe\t16.0 GT/s PCIe\n",
    "driver": "kernel\t6.8.0-90-generic\nversion\t580.95.05\ntaint\tOE\ncc\t/usr/bin/gcc-13\nGRUB_DEFAULT=0\n",
    "kernels": "kernel\t6.8.0-90-generic\nheaders\ngcc\t13\ninitramfs\t70000000\nmodule\t/m\nversion\t580.95.05\n"
    "license\tDual MIT/GPL\nblacklist\tyes\n",
    "loader": "/lib/libcuda.so.1\t/usr/lib/libcuda.so.580.95.05\n",
    "packages": "ii \tamd64\tlibnvidia-compute-580\t580.95.05-0\t\tx\t\n"
    "ii \tamd64\tnvidia-dkms-580-open\t580.95.05-0\t\tx\t\nii \tall\ttmux\t3.4\tscreen\n",
    "toolkits": "contents\t/usr/local/cuda-12.9\ttoolkit\t\t#define CUDA_VERSION 12090\n"
    "name\t/usr/local/cuda\t/usr/local/cuda-12.9\tyes\nname\t/usr/local/cuda-12.9\t/usr/local/cuda-12.9\t\n",
    "pythons": "python\t/usr/bin/python3.12\nvenv\ttensorflow\t/opt/v\t/usr/bin/python3.12\n"
    "package\tlib/python3.12/site-packages/tensorflow-2.22.0.dist-info\n",
    "cpu": "cores: 8\nflags\t\t: sse4_2 avx avx2 fma\nMemTotal:  32000000 kB\nMemAvailable:  30000000 kB\n",
    "disks": "Avail Mounted on\n" + "90000000 /\n" * 5,
    "kernel-log": "ring\t2\t50\tNVRM: Xid (PCI:0000:01:00): 31, pid=1\n",
    "trial": "user\tada\nlibrary\t/usr/lib/libcuda.so.580.95.05\ncards\t1\n\nexit 0\n",
    "chain": "/etc/modprobe.d/a.conf:options nvidia NVreg_X=1\nuvm-loaded\nuvm-device\n",
    "ports": "0000:01:00.0\t3\t0\tDMA-FQ\tAAAA\n",
    "driver-files": "owned\tlibnvidia-compute-580:amd64\t/usr/lib/libcuda.so.580.95.05\n",
    "logins": "login\nset\tPATH\t/home/ada/.bashrc\t/usr/local/cuda/bin\n"
    "file\t/usr/local/cuda/bin/nvcc\t/usr/local/cuda-12.9/bin/nvcc\t#define CUDA_VERSION 12090\n",
    "containers": "toolkit\nspec\t/etc/cdi/nvidia.yaml\t\n",
    "holders": "open\t9\t/dev/nvidia0\nuptime\t90.5\nuser\t/proc/9/.\tada\n/proc/9/cmdline:python3\n"
    f"/proc/9/stat:9 (python3) S 1 9{' 7' * 20}\n",
    "results": "000001-20260101T000000Z.json:" + (ROOT / "tests/recorded/healthy.json").read_text(),
}
JUNK = st.binary(max_size=12) | st.sampled_from(
    [b"\t", b"\n", b"-", b".", b"0", b"9" * 30, b"1e999", "²٣".encode(), b"N/A", b"\xff", b"$(reboot)", b"<script>"]
)


def read(answers):
    return SNAPSHOT.parse(only(answers))


def judge(machine):
    stack, chosen = None, keys.load({})
    with suppress(Conflict):
        stack = plan.choose(machine, chosen) if machine.cards else None
    hosts = {"host": Examination(diagnose(machine, chosen, stack), machine, stack)}
    return stack, page.render(hosts), fleet.as_csv(hosts)


def test_the_healthy_answers_are_understood():
    machine = read(ANSWERS)
    stack = judge(machine)[0]
    assert (stack.driver.version, stack.driver.flavour, stack.toolkit.version) == ("580.95.05", "open", "12.9")
    assert (stack.tensorflow.version, len(machine.results), machine.trial.cards) == ("2.22.0", 1, 1)
    # None of the answers names a cuDNN.
    assert presence.lacking(machine, stack) == [stack.cudnn]


@SEEDED
@given(st.lists(st.tuples(st.sampled_from(sorted(ANSWERS)), st.floats(0, 1), st.integers(0, 9), JUNK), max_size=6))
def test_damaged_answers_never_crash_or_escape(edits):
    answers = {name: text.encode() for name, text in ANSWERS.items()}
    for name, where, cut, junk in edits:
        at = int(where * len(answers[name]))
        answers[name] = answers[name][:at] + junk + answers[name][at + cut :]
    assert judge(read(answers))[1].count("<script>") == 1


@SEEDED
@given(st.dictionaries(st.sampled_from(sorted({probe.name for probe in SNAPSHOT.probes})), st.binary(max_size=80)))
def test_noise_is_not_taken_for_a_card_or_a_result(answers):
    machine = read(answers)
    assert machine.gpus == () and machine.driver.library is None and machine.results == ()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "# déjà vu\n\n" + text.replace("\n", "\t # a comment\n"),
    ],
)
def test_messy_files_read_like_clean_ones(save):
    def machine(save):
        buffer, content = io.BytesIO(), save(SOURCES).encode()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            entry = tarfile.TarInfo("/etc/apt/sources.list")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        return read({"os": "ARCH=amd64\n" + save('ID=ubuntu\nVERSION_ID="24.04"\n'), "files": buffer.getvalue()})

    assert machine(save).os == machine(str).os == read(ANSWERS).os
    assert machine(save).sources == machine(str).sources != ()


@SEEDED
@given(
    st.sampled_from(sorted(keys.Settings.__annotations__)),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12), st.lists, max_leaves=3
    ),
)
def test_any_setting_is_taken_or_refused_by_name(key, value):
    try:
        chosen = keys.load({f"dlbox_{key}": value})
    except keys.SettingsError as error:
        assert f"dlbox_{key}" in str(error)
    else:
        with suppress(Conflict):
            assert plan.choose(read(ANSWERS), chosen).capabilities == ("8.9",)
