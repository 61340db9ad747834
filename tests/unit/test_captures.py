"""The parsers against real output from other people's machines. Expected values were read off each file."""

import re

import pytest

from dlbox import catalog
from dlbox.facts import Bios, Driver, Gpus, PcieLanes
from dlbox.facts.system import operating_system
from snapshots import only

SMI = {
    # driver, model, capability, MiB, watts, (width, max width, GT/s, max GT/s)
    "a10g-515-x8.xml": ("515.105.01", "NVIDIA A10G", None, 23028, 300, (8, 16, 2.5, 16)),
    "dual-rtx2080-590-x8.xml": ("590.44.01", "NVIDIA GeForce RTX 2080", "7.5", 8192, 215, (8, 16, 2.5, 8)),
    "gtx1070ti-v10-trimmed.xml": (None, "GeForce GTX 1070 Ti", "6.1", 4096, None, (16, None, 2.5, None)),
    "gtx1660ti-418.xml": ("418.43", "GeForce GTX 1660", "7.5", 5912, 130, (16, 16, 2.5, 8)),
    "quadro-p2000-525-x8.xml": ("525.125.06", "Quadro P2000", "6.1", 5120, 75, (8, 16, 2.5, 8)),
    "rtx3060-570.xml": ("570.124.04", "NVIDIA GeForce RTX 3060", "8.6", 12288, 170, (16, 16, 2.5, 16)),
    "rtx3080-595-loaded.xml": ("595.58.03", "NVIDIA GeForce RTX 3080", "8.6", 10240, 320, (16, 16, 16, 16)),
    "rtx3090-525.xml": ("525.147.05", "NVIDIA GeForce RTX 3090", "8.6", 24576, 200, (16, 16, 2.5, 16)),
    "rtxpro6000-blackwell-590.xml": (
        "590.44.01",
        "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition",
        "12.0",
        97887,
        300,
        (16, 16, 2.5, 32),
    ),
}


def link(hop):
    return hop.width, hop.max_width, hop.speed, hop.max_speed


@pytest.mark.parametrize("name", SMI)
def test_nvidia_smi(captures, name):
    readings = only({"nvidia-smi": (captures / "nvidia-smi" / name).read_bytes()})
    gpus = Gpus().parse(readings)
    gpu, hop = gpus[0], PcieLanes().parse(readings)[0].hops[0]
    seen = (Driver().parse(readings).loaded, gpu.model, gpu.compute_capability, gpu.memory_mib, gpu.power_limit_w)
    assert (*seen, link(hop)) == SMI[name]
    assert len({one.uuid for one in gpus if one.uuid.startswith("GPU-")}) == (2 if "dual" in name else 1)
    assert (gpu.vbios is None) == ("trimmed" in name)


@pytest.mark.parametrize(
    ("name", "version", "date", "board", "product", "slots"),
    [
        ("gigabyte-x99p-sli", "F22", "2016-06-13", "X99P-SLI-CF", None, 7),
        ("asus-wrx90e-sage", "0404", "2023-12-20", "Pro WS WRX90E-SAGE SE", None, 11),
        ("dell-precision-7920", "2.23.1", "2022-05-04", "060K5C", "Precision 7920 Tower", 7),
        ("lambda-vector-wrx80", "0201", "2021-11-15", "Pro WS WRX80E-SAGE SE", "Lambda Vector", 4),
        ("asus-rog-zenith-extreme", "2201", "2021-07-15", "ROG ZENITH EXTREME", None, 6),
        ("asus-proart-x870e", "0606", "2024-10-28", "ProArt X870E-CREATOR WIFI", None, 8),
    ],
)
def test_dmidecode(captures, name, version, date, board, product, slots):
    bios = Bios().parse(only({"dmidecode": (captures / f"dmidecode/{name}.txt").read_bytes()}))
    assert (bios.version, bios.date, bios.board, bios.product, len(bios.slots)) == (
        version,
        date,
        board,
        product,
        slots,
    )


def test_slots_give_their_wiring_and_no_junk_addresses(captures):
    def slots(name):
        return Bios().parse(only({"dmidecode": (captures / f"dmidecode/{name}.txt").read_bytes()})).slots

    dell = slots("dell-precision-7920")
    assert {slot.width for slot in dell if slot.type == "PCI Express 3 x16"} == {1, 4, 16}
    assert [(slot.name, slot.address) for slot in dell if slot.address] == [("SLOT2", "0000:b3:00.0")]
    assert {slot.address for slot in slots("lambda-vector-wrx80") + slots("asus-rog-zenith-extreme")} == {None}
    assert slots("asus-proart-x870e")[0].width == 16


def lspci(captures, name):
    readings = only({"lspci": (captures / f"lspci/{name}.txt").read_bytes()})
    return Gpus().parse(readings), PcieLanes().parse(readings)


def test_lspci_behind_a_switch(captures):
    [gpu], [drive, card] = lspci(captures, "h100-behind-switch-vvv")
    assert (gpu.address, gpu.architecture, gpu.driver) == ("0000:19:00.0", "Hopper", "nvidia")
    assert [hop.address[5:] for hop in card.hops] == ["19:00.0", "17:01.0", "16:00.0", "15:01.0"]
    assert {link(hop) for hop in card.hops} == {(16, 16, 32, 32)}
    assert [link(hop) for hop in drive.hops[:2]] == [(4, 4, 16, 16), (4, 4, 16, 32)]


def test_lspci_in_a_vm_and_without_link_lines(captures):
    [gpu], [card] = lspci(captures, "grid-k520-vm")
    assert (gpu.model, gpu.compute_capability, [link(hop) for hop in card.hops]) == (
        "GRID K520",
        "3.0",
        [(16, 16, 2.5, 8)],
    )
    [gpu], [card] = lspci(captures, "gtx970-v-no-link-lines")
    assert (gpu.model, gpu.compute_capability, gpu.driver) == ("GeForce GTX 970", "5.2", None)
    assert [link(hop) for hop in card.hops] == [(None,) * 4] * 2


def test_a_real_cudnn_layout(captures):
    from dlbox.facts import Cudnn

    folder = captures / "ubuntu2404-cuda13"
    listed = [
        line
        for line in (folder / "layout.txt").read_text().splitlines()
        if line.startswith("/usr/") and "cudnn" in line
    ]
    header = "/usr/include/x86_64-linux-gnu/cudnn_version_v9.h"
    lines = [f"file\t{path}\tf\t" for path in listed]
    lines += [f"{header}:#define CUDNN_{macro}" for macro in ("MAJOR 9", "MINOR 14", "PATCHLEVEL 0")]
    rows = (line.split("\t") for line in (folder / "packages.tsv").read_text().splitlines())
    packages = "\n".join(f"ii \tamd64\t{name}\t{version}\t\tNVIDIA\t" for name, version, *_ in rows)

    [install] = Cudnn().parse(only({"cudnn": "\n".join(lines).encode(), "packages": packages.encode()})).installs
    assert (install.version, install.cuda, install.source) == ("9.14.0.64", 13, "nvidia")
    assert install.files["include/cudnn.h"] == "/usr/include/x86_64-linux-gnu/cudnn_v9.h"
    assert len(install.files) == 7 + 2 * 8


def test_a_dgx_spark(captures):
    """Its nvidia-smi was captured as text, so the values are put where the XML has them."""
    text = (captures / "nvidia-smi/gb10-580-idle.txt").read_text()
    said = dict(reversed(re.findall(r"^ *(\S.*?) +: (.*)$", text, re.MULTILINE)))
    gpu = f"""<gpu id="{said["Bus Id"]}"><product_name>{said["Product Name"]}</product_name>
        <pci><pci_device_id>{said["Device Id"]}</pci_device_id></pci>
        <fb_memory_usage><total>{said["Total"]}</total></fb_memory_usage></gpu>"""
    release = (captures / "dgx-release/spark-7.3.1.txt").read_text()
    readings = only({"nvidia-smi": f"<nvidia_smi_log>{gpu}</nvidia_smi_log>", "os": f"ARCH=arm64\n{release}\nDGX=yes"})
    (card,) = Gpus().parse(readings)
    assert (card.address, card.compute_capability, card.memory_mib) == ("000f:01:00.0", "12.1", None)
    assert catalog.shares_memory(card.pci_id) and operating_system(readings).dgx == "DGX Spark 7.3.1"
