"""What the doctor must not advise or claim: a dangerous reboot, a sound host's fault, or health that it cannot see."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

import snapshots
from dlbox.checks import packages
from dlbox.commands.doctor import examine
from dlbox.errors import HostError
from dlbox.records.packages import AptSource
from dlbox.report import fleet, page
from dlbox.unknown import Cause, Unknown
from faulty_desktop import (
    CUDA_SOURCE,
    HEALTHY,
    KERNEL,
    NEW_KERNEL,
    RECORDING,
    UNTOUCHED,
    assert_found,
    card,
    diagnosed,
    examined,
    host,
)


@pytest.mark.parametrize(
    ("kernel", "danger"),
    [
        (replace(NEW_KERNEL, initramfs_mb=None), "has no initramfs"),
        (replace(NEW_KERNEL, module=None), "would have no driver"),
        (replace(NEW_KERNEL, initramfs_stale=True), "older driver"),
    ],
)
def test_no_finding_advises_a_reboot_into_a_kernel_that_cannot_work(kernel, danger):
    found = diagnosed({"driver/kernels": (KERNEL, kernel), "smi/hung": True} | card(recovery="Reset"))
    fixes = {one.code: str(one.fix) for one in found}
    for code in ("reboot-pending", "smi-hung", "gpu-needs-reset"):
        assert fixes[code].startswith("Do not reboot yet") and danger in fixes[code]


def test_the_advice_to_update_names_every_hold_in_its_way():
    held = {f"packages/{name}/held": True for name in ("nvidia-utils-580", "libnvidia-compute-580", "linux-generic")}
    found = examined(held, offered="distro\tnvidia-utils-580\t580.173-0ubuntu1\t\tamd64\t460\t\t\n")
    assert_found(
        found, "update-held", "warning", "apt-mark unhold libnvidia-compute-580 linux-generic nvidia-utils-580"
    )
    assert not any("freeze" in one.message for one in found)


def test_a_working_host_that_has_never_met_dlbox_needs_no_attention():
    assert {one.severity for one in examined(UNTOUCHED)} == {"info"}
    assert {one.severity for one in examined(UNTOUCHED, cuda="13")} == {"info"}


def test_an_apt_that_cannot_work_is_an_error_even_before_adoption():
    session = snapshots.replay(RECORDING)
    session.reader._snapshot = lambda: host(UNTOUCHED)
    session.reader.repositories.offers = Mock(side_effect=HostError("apt cannot work: Malformed entry"))
    assert_found(examine(session, ask_repositories=True).findings, "deploy-blocked", "error", "Malformed")


def test_one_lane_is_no_fault_where_the_link_carries_no_data():
    narrow = {"pcie/0/hops/0/width": 1}
    assert "pcie-narrow" in {one.code for one in diagnosed(narrow)}
    for pci_id in ("10de:2e12", "10de:2342"):
        assert diagnosed(narrow | {"gpus/0/pci_id": pci_id}) == []


@pytest.mark.parametrize("name", sorted(RECORDING["answers"]))
def test_whichever_read_is_unknown_the_doctor_says_so_and_invents_nothing(name):
    usual = {one.code for one in examine(snapshots.replay(RECORDING)).findings}
    found = examine(snapshots.replay(RECORDING, {name: Unknown(f"<{name}>", Cause.FAILED)}))
    assert_found(found.findings, "unseen", found.findings[0].severity, f"could not see <{name}>")
    assert {one.code for one in found.findings} <= usual | {"unseen", "deploy-blocked", "drift"}
    assert all(one.message.startswith("A deploy would stop: ") for one in found.findings if one.code == "drift")
    assert f"could not see &lt;{name}&gt;" in page.render({"desktop": found})
    assert fleet.as_json({"desktop": found})["hosts"]["desktop"]["status"] != "ok"


def test_local_repositories_are_not_taken_for_one_another_or_for_a_dead_server():
    local = [
        AptSource(f"/etc/apt/sources.list.d/{name}.list", f"file:/srv/{name}", "./", (), {"signed-by": name})
        for name in "ab"
    ]
    faults = {"sources": (*HEALTHY.sources, *local)}
    assert diagnosed(faults) == []
    (found,) = packages.dead_sources(host(faults), [f"{CUDA_SOURCE.uri}/InRelease 404 Not Found"])
    assert "dlbox-cuda.sources" in str(found) and "a.list" not in str(found)
