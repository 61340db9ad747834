"""Every finding, on the recorded snapshot of a healthy desktop with one thing wrong."""

import re
from dataclasses import replace

import pytest

import snapshots
from dlbox import paths
from dlbox.checks import blockers, builds, environments, packages
from dlbox.checks.diagnosis import across
from dlbox.commands.doctor import examine, unreachable
from dlbox.errors import NoRoot
from dlbox.records.driver import KernelTrial
from dlbox.records.extras import BuildState, DeadEnvironments
from dlbox.records.hardware import Fault
from dlbox.records.health import Port, Rule, Shadow, Trial, Xid
from dlbox.records.libraries import Library
from dlbox.records.packages import AptSource, Offer, Package, SecurityUpdates
from dlbox.records.system import Display, File, Filesystem
from dlbox.records.usage import Job
from dlbox.unknown import Cause, Unknown
from faulty_desktop import (
    CARD,
    CUDA_SOURCE,
    GONE,
    HEALTHY,
    KERNEL,
    NEW_KERNEL,
    RECORDING,
    UBUNTU_SOURCES,
    UNTOUCHED,
    assert_found,
    benchmark,
    card,
    diagnosed,
    examined,
    host,
    measured,
)
from shared import ROOT

TWO_CARDS = (*HEALTHY.gpus, replace(HEALTHY.gpus[0], address="0000:02:00.0"))
RTX_5090 = {"gpus/0/pci_id": "10de:2b85", "gpus/0/compute_capability": "12.0", "gpus/0/architecture": "Blackwell"}
KEPLER = {"gpus/0/pci_id": "10de:102d", "gpus/0/compute_capability": "3.7", "gpus/0/architecture": "Kepler"}
OLD_MODULE_LOADED = {"driver/loaded": "570.211.01"}
NEW_DRIVER_PLANNED = ({}, {"driver/version": "580.173", "driver/packages": ("nvidia-driver-580=580.173-0ubuntu1",)})
UVM = {"modules/uvm_loaded": True, "modules/uvm_device": True}
TAR_FAILED = Unknown("its files", Cause.FAILED, "tar ended with status 2")


def trial(status, **more):
    return {"trial": Trial("kim", f"cuInit gave error {status}", status, **more)}


def source(uri, signed_by):
    return AptSource(f"/etc/apt/sources.list.d/{signed_by}.list", uri, "/", (), {"signed-by": signed_by})


def security_fix(days):
    offer = Offer("libnvidia-compute-580", "580.173-0ubuntu1", "distro", is_security=True)
    return {"security_updates": SecurityUpdates((offer,), {offer.name: days})}


# Each code, its severity, words of its message or its fix, and the arguments of `diagnosed`.
FAULTS = [
    ("disk-full", "warning", "/home has 5.0 MB left", {"filesystems": (Filesystem("/home", 10**12, 5 * 10**6),)}),
    ("disk-full", "warning", "no inodes", {"filesystems": (Filesystem("/data", 10**12, 10**11, True),)}),
    ("os-unsupported", "warning", "ended in 2025-05", {"os/version": "20.04"}),
    (
        "driver-unsupported",
        "warning",
        "branch 580 or later",
        {"packages/libnvidia-compute-580/version": "570.211.01-1"},
    ),
    ("packages-held", "warning", "unhold linux-generic`", {"packages/linux-generic/held": True}),
    ("mig-empty", "error", "-mig 0", trial(100) | card(partitioned=True, lacks_instances=True)),
    (
        "xorg-config",
        "warning",
        "at 0000:41:00.0",
        {"display": Display((("/etc/X11/xorg.conf", "0000:41:00.0"),), (), (CARD,))},
    ),
    ("xorg-config", "warning", "not installed", {"display": Display((), ("/etc/X11/xorg.conf",), (CARD,))}),
    (
        "initramfs-missing",
        "error",
        "would not start",
        {"driver/kernels": (KERNEL, replace(NEW_KERNEL, initramfs_mb=None))},
    ),
    ("cudnn-wrong-cuda", "warning", "built for CUDA 11", {"cudnn/installs/0/cuda": 11}),
    ("disk-space", "error", "0.5 GB free", {"venvs": {}, ("disks", "/boot", "free_gb"): 0.5}),
    ("reboot-needed", "error", "No CUDA program can start", OLD_MODULE_LOADED),
    (
        "kernel-held",
        "warning",
        f"goes on booting {KERNEL.release}",
        {"driver/kernels": (KERNEL, replace(NEW_KERNEL, module=None)), "driver/held_on": KERNEL.release},
    ),
    (
        "kernel-failed-trial",
        "error",
        f"{NEW_KERNEL.release} had one boot",
        {"driver/kernels": (KERNEL, NEW_KERNEL), "driver/trial": KernelTrial(NEW_KERNEL.release, KERNEL.release)},
    ),
    ("security-fix-held", "warning", "30 days: driver 580.173", security_fix(30)),
    ("security-fix-held", "error", "31 days: driver 580.173", security_fix(31)),
    ("packages-lost", "error", "pip install pandas", {"venvs/tensorflow/not_carried": ("pandas",)}),
    ("boot-full", "warning", "5 MB free", {("disks", "/boot", "free_gb"): 0.005}),
    ("repo-duplicate", "error", "2 times", {"sources": (*HEALTHY.sources, source(CUDA_SOURCE.uri, "old"))}),
    ("repo-key", "warning", "dlbox-cuda.sources", {"keyrings": {}}),
    ("repo-wrong-release", "warning", "2204", {"sources/0/uri": CUDA_SOURCE.uri.replace("2404", "2204")}),
    ("repo-disabled", "warning", "no entry", {"sources": tuple(UBUNTU_SOURCES)}),
    (
        "source-conflict",
        "error",
        "a.list and",
        {"sources": (*HEALTHY.sources, *(source("https://example.org/code", key) for key in "ab"))},
    ),
    (
        "source-architecture",
        "warning",
        "i386",
        {"sources": (*HEALTHY.sources, source("https://storage.googleapis.com/bazel-apt", "bazel"))},
    ),
    ("dpkg-interrupted", "error", ": git.", {"dpkg_interrupted": True, "packages/git": Package("git", "1", False)}),
    ("unmet-dependencies", "warning", "--fix-broken", {"unmet": {"zoom": "Depends: ibus but it is not installed"}}),
    (
        "dkms-other-fails",
        "error",
        "module virtualbox",
        {"dpkg_interrupted": True, "modules/dkms_failures": {"/var/lib/dkms/virtualbox/7.0/build/make.log": "error"}},
    ),
    (
        "dpkg-locked",
        "info",
        "unattended-upgr",
        {"usage/activity/dpkg": "unattended-upgr (812)", "dpkg_interrupted": True},
    ),
    (
        "driver-missing",
        "error",
        "nouveau holds",
        {"packages": {}, "driver/library": None, "driver/loaded": None, "gpus/0/driver": "nouveau"},
    ),
    ("driver-unfit", "error", "Tesla K80", {"gpus/0/model": "Tesla K80"} | KEPLER),
    ("wrong-module", "error", "proprietary module is installed", RTX_5090),
    ("driver-mismatch", "error", "is 570.211.01", {"driver/kernels/0/module/version": "570.211.01"}),
    ("driver-unpinned", "warning", "not frozen", {("files", paths.DRIVER_PIN): GONE}),
    (
        "kernel-incomplete",
        "warning",
        "linux-modules-extra",
        {("packages", f"linux-modules-extra-{KERNEL.release}"): GONE},
    ),
    ("driver-unmanaged", "info", "dlbox_replace_runfile", {"packages": {}, "driver/runfile": True}),
    (
        "headers-missing",
        "warning",
        "linux-headers-generic",
        {"packages/linux-headers-generic": GONE, "packages/linux-modules-nvidia-580-generic": GONE}
        | {("packages", f"linux-modules-nvidia-580-{KERNEL.release}"): GONE}
        | {"packages/nvidia-dkms-580": replace(HEALTHY.packages["nvidia-utils-580"], name="nvidia-dkms-580")},
    ),
    ("next-boot-no-driver", "error", "Do not reboot", {"driver/kernels": (KERNEL, replace(NEW_KERNEL, module=None))}),
    ("kernel-compiler", "warning", "gcc-14", {"driver/kernels": (KERNEL, replace(NEW_KERNEL, module=None, gcc=14))}),
    ("nouveau-not-blocked", "warning", "initramfs", {"driver/kernels/0/initramfs_blacklist": False}),
    ("initramfs-stale", "error", "older NVIDIA module", {"driver/kernels/0/initramfs_stale": True}),
    (
        "module-blocked",
        "error",
        "prime-select",
        {"modules/rules": (Rule("/usr/lib/modprobe.d/blacklist-nvidia.conf", "alias nvidia off"),)},
    ),
    ("module-not-loading", "error", "did not load", {"driver/loaded": None, "modules/module_predates_boot": True}),
    ("dkms-dangling", "warning", "Run `dlbox deploy`", {"modules/dkms_dangling": ("/var/lib/dkms/nvidia/535.183",)}),
    ("driver-held", "error", "unhold nvidia-utils-580", {"packages/nvidia-utils-580/held": True}, *NEW_DRIVER_PLANNED),
    ("stray-library", "error", "Move it away", {"driver_files/strays": ("/opt/conda/lib/libcuda.so.1",)}),
    (
        "package-damaged",
        "error",
        "nvidia-utils-580",
        {"driver_files/damaged": {"/usr/bin/nvidia-smi": "nvidia-utils-580"}},
    ),
    ("no-kernel", "error", "container", {"driver/kernels": ()}, *NEW_DRIVER_PLANNED),
    (
        "gpu-busy",
        "error",
        "python (4242, of kim)",
        {"usage/holders/jobs": (Job(4242, "python", user="kim"),)},
        *NEW_DRIVER_PLANNED,
    ),
    (
        "secure-boot-key",
        "error",
        "Enroll MOK",
        {"firmware/secure_boot": True, "driver/loaded": None},
        {},
        {"driver/signed": False},
    ),
    ("reboot-needed", "warning", "module is not loaded", {"driver/loaded": None}),
    ("reboot-pending", "info", NEW_KERNEL.release, {"driver/kernels": (KERNEL, NEW_KERNEL)}),
    (
        "reboot-did-not-help",
        "error",
        "already rebooted",
        OLD_MODULE_LOADED
        | {("files", paths.REBOOTED): File(f"580.142 proprietary on {KERNEL.release} from 1".encode())},
    ),
    ("cuda-fails", "error", "Fabric Manager", trial(802)),
    ("smi-hung", "error", "no answer", {"smi/hung": True}),
    ("smi-fails", "error", "failed to reach", {"simulated": False}),
    ("uvm-missing", "error", "nvidia_uvm is not loaded", trial(999)),
    ("uvm-suspended", "error", "suspended", trial(999) | UVM | {"modules/has_slept": True}),
    ("uvm-hmm", "error", "uvm_disable_hmm", trial(3) | {"modules/hmm": True, "driver/loaded_flavour": "open"}),
    ("compute-prohibited", "error", "-c DEFAULT", card(prohibited=True)),
    ("device-denied", "error", "/dev/nvidia0", trial(100, denied=("/dev/nvidia0",))),
    ("fabric-manager", "error", "no Fabric Manager", {"has_nvswitch": True}),
    ("cdi-stale", "warning", "so.570", {"containers/stale_specs": {"/etc/cdi/nvidia.yaml": "libcuda.so.570"}}),
    (
        "device-links-missing",
        "warning",
        "/dev/char",
        {"containers/uses_systemd_cgroups": True, "containers/lacks_device_links": True},
    ),
    ("container-cgroups", "warning", "cgroupfs", {"containers/uses_systemd_cgroups": True}),
    (
        "container-runtime",
        "warning",
        "no-cgroups",
        {"containers/bad_settings": (Rule("/etc/nvidia-container-runtime/config.toml", "no-cgroups is on"),)},
    ),
    ("docker-other", "info", "a snap", {"containers/other_engine": "a snap"}),
    ("docker-failed", "error", "bad JSON", {"containers/daemon_failure": "bad JSON"}, {"docker": True}),
    ("compiler-too-new", "error", "g++-12", {}, {}, {"default_toolkit/compiler": "g++-12"}),
    ("cuda-unfit", "error", "CUDA 13.0", {"cuda/toolkits/0/version": "13.0"}),
    ("cuda-links-broken", "error", "replaced", {"cuda/layouts": {HEALTHY.cuda.default: False}}),
    ("cudnn-unfit", "error", "9.12.0", {"cudnn/header": "9.12.0"}),
    ("cudnn-stale", "warning", "8.9.7", {"cudnn/header": "8.9.7"}),
    ("cudnn-shadowed", "warning", "/opt/old", {"cudnn/resolved": "/opt/old/libcudnn.so.9.1.0"}),
    (
        "stub-library",
        "error",
        "error 34",
        {"cuda/loader": (Library("libcuda.so.1", "/usr/local/cuda/lib64/stubs/libcuda.so.1", None),)},
    ),
    ("stub-link", "warning", "backs the link up", {"stub_links": ("/usr/local/cuda/lib64/stubs/libcuda.so.1",)}),
    ("stub-in-environment", "warning", "/etc/environment", {"logins/listing_stubs": ("/etc/environment",)}),
    (
        "library-hidden",
        "warning",
        "/home/kim/.bashrc",
        {"logins/shadows": (Shadow("/home/kim/.bashrc", "/opt/old/libcudnn.so.9", "/opt/old/libcudnn.so.9.1.0"),)},
    ),
    ("cards-hidden", "warning", "/etc/profile", {"logins/hiding_cards": ("/etc/profile",)}),
    ("nvcc-hidden", "warning", "in cron", {"logins/shadows": (Shadow("", "/usr/bin/nvcc", "/usr/bin/nvcc", "12.0"),)}),
    ("venv-broken", "error", "lost its Python", {"venvs/tensorflow/python": None}),
    (
        "framework-unfit",
        "error",
        "9.10 is the last",
        {"venvs/tensorflow/packages/nvidia-cudnn-cu12": "9.12.0.46"},
        {},
        {"tensorflow/unfit_venv": HEALTHY.venvs["tensorflow"].path},
    ),
    ("pcie-narrow", "error", "trained to x4", {"pcie/0/hops/0/width": 4}),
    ("pcie-slow", "error", "generation 1", measured(benchmark(link={"generation": 1}))),
    ("pcie-slot", "info", "wired x8", {"pcie/0/hops/0/width": 8, "pcie/0/hops/1/max_width": 8}),
    ("behind-chipset", "warning", "wired to the CPU", {"pcie/0/behind_chipset": True}),
    ("gpu-count", "error", "the bus shows 1", {}, {"expect_gpus": 2}),
    ("gpu-off-bus", "error", "fallen off", {"faults": (Fault(CARD, "off-bus"),)}),
    ("gpu-no-bar", "error", "Above 4G", {"faults": (Fault(CARD, "no-bar"),)}),
    ("gpu-unseen", "error", "does not list", {"faults": (Fault(CARD, "unseen"),)}),
    ("xid", "error", "Xid 79", {"kernel_log/xids": (Xid(CARD, 79, 1, 60, True, "GPU has fallen off the bus."),)}),
    ("gpu-needs-reset", "error", "Reset", card(recovery="Reset")),
    ("gpu-ghost", "warning", "9000 MiB", card(load_percent=0, memory_used_mib=9000)),
    ("memory-rows", "error", "replaced", card(remap_failed=True)),
    ("fan-stopped", "warning", "88 C", card(fan_percent=0, temperature_c=88)),
    ("pcie-errors", "warning", "1 uncorrected", {"ports": (Port(CARD, uncorrected_errors=1),)}),
    (
        "iommu-faults",
        "warning",
        "IO_PAGE_FAULT",
        {"kernel_log/lines": (f"nvidia {CARD}: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x000f]",)},
    ),
    ("iommu-on", "info", "DMA-FQ", {"gpus": TWO_CARDS, "ports/0/iommu": "DMA-FQ"}),
    (
        "cpu-microcode",
        "warning",
        "0x123",
        {"cpu/name": "Intel(R) Core(TM) i9-14900K", "cpu/model": 0xB7, "cpu/microcode": 0x123},
    ),
    ("passthrough", "info", "vfio-pci", {"gpus": TWO_CARDS, "gpus/1/driver": "vfio-pci"}),
    ("bios-old", "error", "2026-01-01", {}, {"min_bios": "2026-06-01"}),
    ("gpu-not-measured", "info", "left alone", measured(benchmark("busy"))),
    ("measurement-failed", "error", "hung", measured(benchmark(fp32={"failed": "it hung"}))),
    ("wrong-result", "error", "overclock", measured(benchmark(fp32={"failed": "a wrong result"}))),
    ("slow-compute", "error", "5.0 of", measured(benchmark(fp32={"rate": 5}))),
    ("slow-memory", "error", "900.0 of", measured(benchmark(memory={"rate": 900}))),
    ("slow-copy", "error", "1.0 of", measured(benchmark(to_host={"rate": 1}))),
    ("slower-than-before", "warning", "40.0 against", measured(benchmark(fp32={"rate": 40}), benchmark())),
    ("throttled", "warning", "too hot", measured(benchmark(load_fp32={"throttles": ["thermal"]}))),
    ("ecc-errors", "error", "2 uncorrected", card(uncorrected=2)),
    ("pcie-replays", "warning", "4100", card(replays=4100)),
    (
        "peer-copy-failed",
        "error",
        "0000:02:00.0",
        measured(benchmark(whole={"peers": [{"source": CARD, "target": "0000:02:00.0", "failed": "it hung"}]})),
    ),
    ("all-reduce-failed", "error", "it hung", measured(benchmark(whole={"all_reduce": {"failed": "it hung"}}))),
    ("cudnn-mismatch", "error", "programs load", measured(benchmark("cudnn-mismatch"))),
    ("ptx-only", "warning", "compiles its PTX", measured(benchmark("ptx-only"))),
    ("no-gpu-code", "error", "can run no code", measured(benchmark("no-code"))),
    ("cpu-fallback", "error", "on the CPU", measured(benchmark("gpu-hidden"))),
    ("no-learning", "error", "to 9", measured(benchmark(torch={"last_loss": 9}))),
]


def without_root():
    session = snapshots.replay(RECORDING)
    session.reader.no_root = NoRoot("sudo wants a password.")
    return examine(session).findings


def before_a_reboot(faults):
    session = snapshots.replay(RECORDING)
    return blockers.reboot(host(faults), session.reader.stack())


def beside_a_healthy_twin(faults):
    twins = {"a": host(measured(benchmark())), "b": host(faults)}
    return across(twins, dict.fromkeys(twins, ("lab",)))["b"]


def apt_said(problem):
    return packages.dead_sources(HEALTHY, [problem])


# Those that take more than a host's state: as above, but with a function that gives the findings.
OTHERS = [
    ("watched", "info", "only reads it", lambda: examined(manage=False)),
    ("not-managed", "info", "does not manage it yet", lambda: examined(UNTOUCHED)),
    ("no-root", "error", "wants a password", without_root),
    ("unreachable", "error", "No route", lambda: unreachable("No route to host").findings),
    ("unseen", "error", "tar ended", lambda: examine(snapshots.replay(RECORDING, {"files": TAR_FAILED})).findings),
    ("bad-setting", "error", "dlbox_cuda", lambda: examined(cudaa="12.9")),
    ("deploy-blocked", "error", "13", lambda: examined(cuda="13")),
    ("drift", "warning", paths.BLACKLIST, lambda: examined({("files", paths.BLACKLIST): GONE})),
    (
        "run-in-progress",
        "info",
        "process 77",
        lambda: examined({"usage/activity/last_run": "x", "usage/activity/run_pid": "77"}),
    ),
    ("not-verified", "info", "no benchmark", lambda: examined(measured())),
    (
        "update-held",
        "warning",
        "580.173",
        lambda: examined(offered="distro\tnvidia-utils-580\t580.173-0ubuntu1\t\tamd64\t460\t\t\n"),
    ),
    (
        "driver-retired",
        "warning",
        "in favour of 595",
        lambda: examined(
            offered="distro\tnvidia-kernel-common-580\t580.173-0ubuntu1\tyes\tamd64\t9\t\t\tnvidia-kernel-common-595\n"
        ),
    ),
    (
        "environment-dead",
        "warning",
        "ada's environment /home/ada/a",
        lambda: environments.judge(DeadEnvironments((("ada", "/home/ada/a"),))),
    ),
    (
        "environments-unseen",
        "info",
        "/home/kim",
        lambda: environments.judge(DeadEnvironments((), (Unknown("/home/kim", Cause.TIMED_OUT),))),
    ),
    ("build-running", "info", "[9 / 100]", lambda: [builds.running(BuildState(True, last_line="[9 / 100] a.cc"))]),
    ("build-failed", "error", "for memory", lambda: [builds.failed(BuildState(errors=("clang: Killed",)))]),
    ("no-network", "warning", "DNS", lambda: apt_said(f"{UBUNTU_SOURCES[0].uri}: Temporary failure resolving it")),
    ("source-dead", "warning", "dlbox-cuda.sources", lambda: apt_said(f"{CUDA_SOURCE.uri}/InRelease 404 Not Found")),
    ("unsafe-reboot", "error", "not whole", lambda: before_a_reboot({"dpkg_interrupted": True})),
    ("stack-differs", "warning", "cuDNN 9.1.0 against", lambda: beside_a_healthy_twin({"cudnn/header": "9.1.0"})),
    ("bios-differs", "warning", "a has 1.0", lambda: beside_a_healthy_twin({"firmware/version": "0.9"})),
    (
        "slower-than-twins",
        "warning",
        "40.0 against",
        lambda: beside_a_healthy_twin(measured(benchmark(fp32={"rate": 40}))),
    ),
]


def test_the_healthy_host_has_none():
    assert diagnosed({}) == []
    assert examined(measured(benchmark())) == []
    assert list(before_a_reboot({})) == []
    assert beside_a_healthy_twin(measured(benchmark())) == []


@pytest.mark.parametrize("fault", FAULTS, ids=[one[0] for one in FAULTS])
def test_a_fault_of_the_host(fault):
    assert_found(diagnosed(*fault[3:]), *fault[:3])


@pytest.mark.parametrize(("code", "severity", "words", "find"), OTHERS, ids=[one[0] for one in OTHERS])
def test_a_fault_of_the_run_or_the_fleet(code, severity, words, find):
    assert_found(find(), code, severity, words)


def test_every_finding_of_the_manual_is_tested():
    listed = re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/reference/findings.md").read_text(), re.MULTILINE)
    assert sorted({one[0] for one in (*FAULTS, *OTHERS)}) == sorted(listed)
