"""The steps and their resources, with no host: a machine goes in, and changes come out."""

import json
import subprocess
import sys
from dataclasses import replace

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dlbox import paths, plan, settings, steps
from dlbox.checks.swap import Situation
from dlbox.errors import HostError
from dlbox.plan.offers import Offers
from dlbox.records.drive import Drive, Volume
from dlbox.records.driver import DriverState, Kernel, Module
from dlbox.records.extras import Docker
from dlbox.records.hardware import Gpu
from dlbox.records.libraries import CudaState, CudnnInstall, CudnnState, Library, Toolkit, Venv
from dlbox.records.machine import Machine
from dlbox.records.packages import Package, Simulation
from dlbox.records.system import File, Os
from dlbox.records.usage import Activity, Holders, Job, Usage
from dlbox.report import preview as display
from dlbox.resources import Change, Limits, Packages, Present, Resource
from dlbox.resources import File as WantedFile
from dlbox.resources.base import Detail
from dlbox.steps.context import Context, Obstacle
from dlbox.unknown import Cause, Unknown

ROOT, LIBRARY = "/usr/local/cuda-12.9", "/usr/lib/x86_64-linux-gnu/libcudnn.so.9"
KERNEL = Kernel("6.8.0-110-generic", True, Module("nvidia.ko", "580.142", "proprietary", None), True, 60)
HOST = Machine(
    Os("ubuntu", "24.04"),
    (Gpu("0000:01:00.0", "10de:1b06", "GeForce GTX 1080 Ti", "Pascal", "6.1", "nvidia"),),
    driver=DriverState("580.142", "proprietary", "580.142", "580.142", False, KERNEL.release, (KERNEL,)),
    packages={name: Package(name, "580.142-1") for name in ("nvidia-dkms-580", "libnvidia-compute-580")},
    cuda=CudaState(ROOT, (Toolkit(ROOT, "12.9", "nvidia"),), loader=(Library("libcudnn.so.9", LIBRARY, LIBRARY),)),
    cudnn=CudnnState((CudnnInstall("9.10.2.21", 12, "nvidia", "/usr", {"lib64/libcudnn.so": LIBRARY}),)),
    venvs={"tensorflow": Venv("/opt/dlbox/venvs/a", "3.12", {"tensorflow": "2.20.0"})},
)


class Answers:
    def __init__(self, stack, machine, asked):
        self.stack = lambda extra_cuda=None: stack
        self.offers = Offers
        self.situation = lambda: Situation(machine, asked, "a run", False, lambda: machine.usage)
        self.why_no_trial_boot = lambda: None
        self.is_controller = lambda: False


def declared(step, machine=HOST, coming=(), goal=HOST, **keys):
    """What a step finds on `machine`, for the stack that `goal` has."""
    asked = settings.load({f"dlbox_{name}": value for name, value in ({"cuda_repo": False} | keys).items()})
    context = Context(machine, asked, Answers(plan.choose(goal, asked), machine, asked), coming)
    changes, obstacles = [], []
    for one in step.declare(context):
        if isinstance(one, Obstacle):
            obstacles.append(one)
        elif isinstance(one, Resource) and (states := one.compare(Present(machine, [*coming, *changes]))):
            changes.append(Change(step.name, one, *states))
    return changes, obstacles


def after(machine, changes):
    """The machine with its files and links changed."""
    files = {one.resource.path: one.after for one in changes if isinstance(one.resource, WantedFile)}
    links = {one.resource.path: one.after for one in changes if hasattr(one.resource, "target")}
    present = {path: file for path, file in (dict(machine.files) | files).items() if file}
    return replace(machine, files=present, links=dict(machine.links) | links)


def test_steps_import_nothing_that_acts():
    code = "import sys, dlbox.steps; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "dlbox.steps.driver" in loaded and not loaded & {"pyinfra", "gevent", "dlbox.engine", "dlbox.facts"}


@pytest.mark.parametrize("step", [steps.driver.STEP, steps.cudnn.STEP, steps.loader.STEP, steps.frameworks.FROM_WHEELS])
def test_a_step_has_nothing_to_say_once_its_changes_are_made(step):
    changes, obstacles = declared(step)
    assert changes and not obstacles and all(change.known for change in changes)
    assert declared(step, after(HOST, changes)) == ([], [])


def test_what_follows_an_install_is_marked_as_unknown():
    bare = replace(HOST, cudnn=CudnnState())
    changes, _ = declared(steps.cudnn.STEP, bare)
    assert [change.known for change in changes] == [True, True, False]
    later, _ = declared(steps.loader.STEP, bare, changes)
    assert (
        list(display.lines(later, "would", Detail()))[-1]
        == "  would refresh the loader's cache [known after the install]"
    )


def test_cudnn_needs_a_toolkit_or_one_that_is_coming():
    bare = replace(HOST, cuda=CudaState())
    with pytest.raises(HostError, match="no toolkit"):
        declared(steps.cudnn.STEP, bare)
    assert not declared(steps.cudnn.STEP, bare, declared(steps.toolkit.STEP, bare)[0])[0][-1].known


def test_the_loaders_file_keeps_every_byte_of_its_owners():
    theirs = b"# caf\xe9\r\n/opt/mine/lib  # since 2019\r\n/usr/local/cuda/lib64/stubs\n\n/opt/last"
    changes, _ = declared(steps.loader.STEP, replace(HOST, files={paths.LOADER_CONF: File(theirs)}))
    assert changes[0].after.content.endswith(theirs.replace(b"/usr/local", b"# Disabled by dlbox: /usr/local"))


def test_a_reboot_waits_for_a_job_and_for_the_driver():
    stale = replace(HOST, driver=replace(HOST.driver, loaded="570.1"), usage=Usage(activity=Activity("1")))
    stale = after(stale, declared(steps.driver.STEP)[0])
    assert [one.description for one in declared(steps.reboot.STEP, stale, reboot=True)[0] if one.known] == ["reboot"]
    assert declared(steps.reboot.STEP, stale)[0] == []
    busy = replace(stale.usage, holders=Holders((Job(7, "train"),)))
    assert declared(steps.reboot.STEP, replace(stale, usage=busy), reboot=True)[0] == []
    unseen = replace(stale.usage, workload=Unknown("what else is running", Cause.FAILED))
    assert declared(steps.reboot.STEP, replace(stale, usage=unseen), reboot=True)[0] == []
    assert not declared(steps.reboot.STEP, stale, declared(steps.driver.STEP)[0], reboot=True)[0][0].known


def test_the_data_drive_adds_one_line_to_a_private_fstab_and_shows_no_other():
    table = b"//nas/x /x cifs password=hunter2 0 0"
    drive = Drive((Volume("/dev/sdb", "disk", False, "ext4", "1234", None, ()),), "/data")
    machine = replace(HOST, files={paths.FSTAB: File(table + b"\n", 0o600)}, drive=drive)
    changes, _ = declared(steps.data_drive.STEP, machine, data_drive="/dev/disk/by-id/x")
    assert changes[0].after.content.startswith(table + b"\nUUID=1234 /data ext4") and changes[0].after.mode == 0o600
    shown = "\n".join(display.lines(changes, "would", Detail(has_diff=True)))
    assert "| +UUID=1234 /data" in shown and "hunter2" not in shown


def test_a_password_is_masked_in_a_diff_and_makes_a_file_private():
    file = WantedFile(paths.APT_PROXY, f'// {paths.MARK}\nProxy "http://ada:hunter2@proxy";\ntoken = abc\n'.encode())
    change = Change("cuda_repo", file, *file.compare(Present(HOST, [])))
    shown = "\n".join(file.details(change, diff=True))
    assert change.after.mode == 0o600 and "***@proxy" in shown and "hunter2" not in shown and "abc" not in shown


def test_docker_is_not_restarted_under_containers():
    names = {name: Package(name, "1") for name in ("docker.io", "nvidia-container-toolkit")}
    for containers, restarts in ((0, True), (2, False), (None, False)):
        changes, _ = declared(steps.docker.STEP, replace(HOST, packages=names, docker=Docker(True, containers)))
        assert ("restart Docker" in [one.description for one in changes]) == restarts


@hypothesis.settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(st.sampled_from(["a", "{", "log-opts"]), st.sampled_from(["{", 1, {}, {"runtimes": {}}])),
    st.sampled_from([None, {}, {"kata": {}}]),
    st.sampled_from([None, 2, "\t"]),
)
def test_dockers_configuration_only_gains_the_runtime(config, runtimes, indent):
    config |= {} if runtimes is None else {"runtimes": runtimes}
    before = b"\xef\xbb\xbf" + json.dumps(config, indent=indent).replace("\n", "\r\n").encode()
    edited = steps.docker_config.wanted(HOST, before)
    assert set(json.loads(edited)["runtimes"]) == {"nvidia", *(runtimes or ())}
    assert any(edited.startswith(before[:cut]) and edited.endswith(before[cut:]) for cut in range(len(before)))


@pytest.mark.parametrize(
    ("moved", "said"),
    [
        ({"tmux": ("", "3"), "libcudnn9": ("9", "")}, None),
        ({"emacs": ("30", "")}, "also remove emacs"),
        ({"libcuda1": ("580.142-1", "590.1-1")}, "over driver 580.142"),
    ],
)
def test_a_transaction_objects_to_harm(moved, said):
    limits = Limits(removable=".*cudnn.*", driver="580.142")
    objection = Packages("x", "install it", ["tmux"], limits=limits).objection(Simulation(moved))
    assert said in objection if said else objection is None
