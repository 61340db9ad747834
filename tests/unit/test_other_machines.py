"""Machines that are not plain x86-64 desktops, read from what a desktop answered, as they would have answered it."""

import pytest

import snapshots
from dlbox import catalog, plan, settings
from dlbox.commands import rehearse
from dlbox.commands.doctor import examine
from dlbox.facts import display
from dlbox.facts.driver import Driver
from dlbox.plan import vendors, wheels
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Conflict
from dlbox.report import survey

RECORDING = snapshots.load()
DESKTOP = snapshots.replay(RECORDING).machine


def answering(replacements, **more):
    """A session with these words replaced in every answer that is text."""
    answers = dict(RECORDING["answers"])
    for old, new in replacements.items():
        answers = {name: text if name == "files" else text.replace(old, new) for name, text in answers.items()}
    return snapshots.replay(RECORDING | {"answers": answers}, **more)


def spark(**more):
    arm = {"x86_64-linux-gnu": "aarch64-linux-gnu", "amd64": "arm64", "ARCH=": 'DGX=yes\nDGX_NAME="DGX Spark"\nARCH='}
    return answering(arm | {"0x1b06": "0x2e12", "POE": "OE", "license\tNVIDIA": "license\tDual MIT/GPL"}, **more)


def test_an_arm_host_is_read_as_fully_as_any():
    machine = spark().machine
    assert machine.os.is_arm and machine.packages.keys() == DESKTOP.packages.keys()
    assert (machine.driver.library, machine.cudnn.header) == (DESKTOP.driver.library, DESKTOP.cudnn.header)
    assert [one.version for one in machine.cudnn.installs] == [one.version for one in DESKTOP.cudnn.installs]
    assert "owned by DGX OS (DGX Spark)" in survey.of(machine)["Driver"]


def test_dlbox_venv_knows_what_has_no_cuda_on_arm():
    table = wheels.table(Cards.of(spark().machine, settings.load({})), 580)
    usable = {(one["framework"], one["version"]) for one in table["builds"] if not one["problem"]}
    assert ("torch", "2.11.0") in usable and ("torch", "2.10.0") not in usable
    assert "tensorflow" not in dict(usable) and "no CUDA on Arm" in table["torch_tags"]["older"]


def test_a_jetson_is_refused_by_name():
    session = answering({"ARCH=": "JETSON=yes\nARCH=", "0x10de": "0x8086"})
    assert any("This is a Jetson" in one.message for one in examine(session).findings)


@pytest.mark.parametrize(
    ("replacements", "vendor"),
    [
        ({"580.142-0ubuntu0.24.04.1": "580.142-0lambda0.24.04.1"}, "Lambda Stack"),
        ({"580.142-0ubuntu0.24.04.1": "580.142-1pop0~1760000000~24.04"}, "System76"),
        ({"ARCH=": "DGX=yes\nDGX_OTA_VERSION=7.1\nDGX_OTA_VERSION=7.3\nARCH="}, "DGX OS (DGX 7.3)"),
    ],
)
def test_a_vendors_driver_is_planned_around(replacements, vendor):
    machine = answering(replacements).machine
    assert vendors.owner(machine) == vendor and not vendors.owner(DESKTOP)
    assert not plan.choose(machine, settings.load({"dlbox_driver_updates": True})).driver.managed
    with pytest.raises(Conflict, match="owns the driver"):
        plan.choose(machine, settings.load({"dlbox_driver": 570}))


def test_an_ubuntu_that_is_newer_than_the_catalog_is_judged_by_what_it_has():
    stack = answering({'"24.04"': '"28.04"', "CODENAME=noble": "CODENAME=wary"}, cuda=False).reader.stack()
    assert "ubuntu28.04 is not in dlbox's catalog" in stack.reasons[0] and "Python 3.13" in stack.reasons[0]


def test_a_rocky_host_can_be_watched():
    os = 'ARCH=x86_64\nID="rocky"\nVERSION_ID="9.4"\nPRETTY_NAME="Rocky Linux 9.4"\nSUPPORT_END="2032-05-31"\n'
    instead = {"os": os.encode(), "packages": b"", "origins": b"", "driver-files": b"", "files": bytes(1024)}
    found = examine(snapshots.replay(RECORDING, instead, manage=False))
    assert [one.code for one in found.findings] == ["watched"]
    assert survey.of(found.machine)["OS"] == "Rocky Linux 9.4 on x86_64, support until 2032-05"


def test_x_writes_an_address_in_decimal():
    lines = ['Section "InputDevice"', 'Driver "nvidia"', "EndSection", 'Section "Device"', '  BusID "PCI:65@1:0:0"']
    found = display.display(snapshots.only({"display": "".join(f"/etc/X11/xorg.conf:{line}\n" for line in lines)}))
    assert (found.addresses, found.naming_nvidia) == ((("/etc/X11/xorg.conf", "0001:41:00.0"),), ())


@pytest.mark.parametrize(("firmware", "is_stale"), [("570.211.01", True), ("580.142", False), ("", False)])
def test_an_initramfs_that_is_newer_than_its_module_may_hold_an_old_one(firmware, is_stale):
    said = f"kernel\t6.8.0-1-generic\nmodule\t/m.ko\nversion\t580.142\ninitramfs-has-module\nfirmware\t{firmware}\n"
    assert Driver().parse(snapshots.only({"kernels": said})).kernels[0].initramfs_stale == is_stale


def test_on_a_vendors_machine_old_cards_get_a_cudnn_that_no_update_can_replace():
    cudnn = plan.choose(answering({"ARCH=": "DGX=yes\nARCH="}).machine, settings.load({})).cudnn
    assert (cudnn.source, cudnn.version, cudnn.held) == ("wheel", "9.10.2.21", False)


def test_a_rehearsal_counts_on_no_repository_that_the_host_would_lack():
    release = catalog.os_release("ubuntu26.04")
    for has_repository in (True, False):
        session = answering({"0x1b06": "0x2684"}, cuda="13.3", cuda_repo=has_repository, manage=False)
        assert rehearse.upgrade(session, release)["ok"] == has_repository


def test_a_rehearsal_names_the_cards_that_lose_their_driver():
    found = rehearse.upgrade(answering({"0x1b06": "0x102d"}, manage=False), catalog.os_release("ubuntu26.04"))
    assert not found["ok"] and found["upgrade"]["lost_cards"] == ["Tesla K80 (01:00.0)"]
