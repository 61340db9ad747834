"""Write a named hardware profile out as the folder that a sandbox host sees as /sys."""

import os
import sys
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from dlbox.sandbox import SandboxError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEFAULT = "x99-4x1080"
_SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0"}
_CLASSES = {"gpu": "0x030000", "audio": "0x040300", "nvme": "0x010802", "bridge": "0x060400"}
_DRIVERS = {"gpu": "nouveau", "nvme": "nvme"}
# Three 64-bit BARs, each followed by the empty line of its upper half.
_RESOURCES = "\n".join(
    f"{start:#018x} {start and start + 0xFFFFFF:#018x} {start and 0x14220C:#018x}"
    for start in (0x38000000000, 0, 0x39000000000, 0, 0x3A000000000, 0, 0)
)
_DMI = {"bios_vendor": "dlbox", "bios_version": "1.0", "bios_date": "01/01/2026", "board_name": "Sandbox"}


@cache
def profiles() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("profiles.toml").read_text())


def profile(name: str) -> dict[str, Any]:
    if name not in profiles():
        raise SandboxError(f"No hardware profile is named {name!r}. Choose from: {', '.join(profiles())}.")
    return profiles()[name]


def write_sysfs(root: Path, name: str) -> None:
    chosen = profile(name)
    for folder in ("bus/pci/devices", "devices/system", "module", "firmware"):
        (root / folder).mkdir(parents=True)
    _write(root / "class/dmi/id", chosen.get("dmi", _DMI))
    (root / "simulated").write_text(f"{name}\n")
    for device in chosen["devices"]:
        _add_with_bridges(root, device)
    for path in (root, *root.rglob("*")):  # whatever the controller's umask, /sys is world-readable
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() else 0o644)


def _add_with_bridges(root: Path, device: dict[str, Any]) -> None:
    kind, lanes, generation = device.get("kind", "gpu"), device.get("lanes", 16), device["generation"]
    slot, port_generation = device.get("slot", lanes), device.get("port_generation", generation)
    driver = device.get("driver", _DRIVERS[kind])
    # An idle GPU drops its link to the first generation.
    trained = (
        1 if kind == "gpu" else min(generation, port_generation),
        device.get("width", min(lanes, slot)),
    )

    folder = root / f"devices/pci0000:{device['via'][0][:2]}"
    for bridge in device["via"]:
        folder /= f"0000:{bridge}"
        _add(root, folder, "8086:6f08", "bridge", "pcieport", trained, (port_generation, slot))
    offered = (generation, lanes)
    _add(root, folder / f"0000:{device['address']}", device["id"], kind, driver, trained, offered)
    if kind == "gpu":
        _add(root, folder / f"0000:{device['address'][:-1]}1", "10de:10f0", "audio", "", trained, offered)


def _add(
    root: Path, folder: Path, pci_id: str, kind: str, driver: str, now: tuple[int, int], most: tuple[int, int]
) -> None:
    if folder.exists():
        return
    vendor, device = pci_id.split(":")
    _write(
        folder,
        {
            "vendor": f"0x{vendor}",
            "device": f"0x{device}",
            "class": _CLASSES[kind],
            "revision": "0xa1",
            "irq": 0,
            "resource": _RESOURCES,
            "current_link_speed": f"{_SPEEDS[now[0]]} GT/s PCIe",
            "current_link_width": now[1],
            "max_link_speed": f"{_SPEEDS[most[0]]} GT/s PCIe",
            "max_link_width": most[1],
        },
    )
    # lspci and Debian's nvidia-detect read the configuration header as well.
    ids = int(vendor, 16).to_bytes(2, "little") + int(device, 16).to_bytes(2, "little")
    header = ids + bytes(4) + b"\xa1" + int(_CLASSES[kind], 16).to_bytes(3, "little")
    (folder / "config").write_bytes(header.ljust(256, b"\0"))
    _link(root / "bus/pci/devices" / folder.name, folder)
    if driver:
        (root / "bus/pci/drivers" / driver).mkdir(parents=True, exist_ok=True)
        _link(folder / "driver", root / "bus/pci/drivers" / driver)


def _write(folder: Path, values: dict[str, Any]) -> None:
    folder.mkdir(parents=True)
    for name, value in values.items():
        (folder / name).write_text(f"{value}\n")


def _link(link: Path, target: Path) -> None:
    link.symlink_to(os.path.relpath(target, link.parent))
