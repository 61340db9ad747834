"""The rest of a host: its OS, Pythons, venvs, processor and disks."""

import re
from dataclasses import replace

from dlbox import catalog, paths
from dlbox.facts.base import integer, known, number
from dlbox.records.hardware import Cpu
from dlbox.records.libraries import Venv
from dlbox.records.system import Disk, Filesystem, Os
from dlbox.remote.probe import Probe, Readings
from dlbox.remote.script import words
from dlbox.text import printable
from dlbox.unknown import Cause, Unknown, Unreadable

DISK_FOLDERS = ("/usr", "/usr/local", "/opt", "/var/cache", "/boot")

OS = Probe("os", "its operating system")
SIMULATED = Probe("simulated", "whether it is a sandbox")
PYTHONS = Probe("pythons", "its Pythons and venvs", frameworks=words(catalog.FRAMEWORKS))
CPU = Probe("cpu", "its processor and memory")
BAZELS = Probe("bazels", "its versions of Bazel")
FILESYSTEMS = Probe("filesystems", "how full its disks are")
DISKS = Probe("disks", "the room on its disks", *DISK_FOLDERS)


def operating_system(readings: Readings) -> Os:
    fields = dict(re.findall(r"""^[\s\ufeff]*(\w+)=["']?([^"'\n#]*)""", readings.text(OS), re.MULTILINE))
    name, version, arch = (known(fields.get(key)) for key in ("ID", "VERSION_ID", "ARCH"))
    foreign = tuple(other for other in re.findall(r"^FOREIGN=(\S+)", readings.text(OS), re.MULTILINE) if other != arch)
    name, arch = (name or "unknown").lower(), arch or "unknown"
    codename = known(fields.get("UBUNTU_CODENAME") or fields.get("DEBIAN_CODENAME"))
    dgx = (fields.get("DGX_NAME") or "DGX", fields.get("DGX_OTA_VERSION") or fields.get("DGX_SWBUILD_VERSION"))
    found = Os(
        name,
        version or "",
        arch,
        foreign,
        title=printable(fields.get("PRETTY_NAME") or f"{fields.get('NAME') or name} {version or ''}").strip()[:100],
        codename=re.sub("[^a-z]", "", codename or fields.get("VERSION_CODENAME", "")),
        support_end=next(iter(re.findall(r"^\d{4}-\d\d", fields.get("SUPPORT_END", ""), re.ASCII)), None),
        dgx=printable(" ".join(filter(None, dgx)))[:100] if "DGX" in fields else None,
        is_jetson="JETSON" in fields,
    )
    base = next((row for row in catalog.os_releases() if row.codename == codename), None)
    if base and name != base.family:
        return replace(found, id=base.family, version=base.version, derivative=name)
    return found


def pythons(readings: Readings) -> dict[str, str]:
    rows = ((_python_version(path), path) for kind, path in readings.rows(PYTHONS, 2) if kind == "python")
    return {version: path for version, path in rows if version}


def default_python(readings: Readings) -> str | None:
    return next((_python_version(path) for kind, path in readings.rows(PYTHONS, 2) if kind == "default"), None)


def venvs(readings: Readings) -> dict[str, Venv]:
    found = {}
    for block in re.split(r"^venv\t", readings.text(PYTHONS), flags=re.MULTILINE)[1:]:
        name, path, interpreter = [*block.partition("\n")[0].split("\t"), "", ""][:3]
        rows = re.findall(r"^package\tlib/python([\d.]+)/site-packages/([\w.]+)-(\S+)\.dist-info$", block, re.M)
        python = _python_version(interpreter)
        packages = {package.lower().replace("_", "-"): version for _, package, version in rows}
        built = re.search(rf"^{paths.WHEELS}/(.+)$", block, re.M)
        error = re.search(r"^import-error\t(.*)$", block, re.M)
        usable = python if python in {row[0] for row in rows} and "\nhollow\n" not in block and not error else None
        if name in catalog.FRAMEWORKS:
            shown = printable(error[1])[:200] if error else None
            lost = (printable(one) for one in re.findall(r"^not-carried\t(.+)$", block, re.M))
            found[name] = Venv(
                path,
                usable,
                packages,
                built[1] if built else None,
                shown,
                is_untried="\nimport-timed-out\n" in block,
                is_guarded="\nunguarded\n" not in block,
                not_carried=tuple(one for one in lost if one not in packages),
            )
    return found


def cpu(readings: Readings) -> Cpu:
    fields = dict(re.findall(r"^(\w+(?: name)?)\s*:[ \t]*(.*)$", readings.text(CPU), re.MULTILINE))
    microcode = re.fullmatch("0x[0-9a-f]{1,8}", fields.get("microcode", ""))
    return Cpu(
        cores=integer(fields.get("cores")),
        flags=tuple(fields.get("flags", "").split()),
        memory_gb=_gigabytes(fields.get("MemTotal")),
        free_gb=_gigabytes(fields.get("MemAvailable")),
        name=known(fields.get("model name")),
        model=integer(fields.get("model")),
        microcode=int(microcode[0], 16) if microcode else None,
    )


def _gigabytes(kibibytes: str | None) -> float | None:
    amount = number(kibibytes)
    return None if amount is None else amount * 1024 / 1e9


def bazels(readings: Readings) -> tuple[str, ...]:
    return tuple(re.findall(r"/([^/\n]+)/bazel$", readings.text(BAZELS), re.MULTILINE))


def disks(readings: Readings) -> dict[str, Disk]:
    rows = re.findall(r"^\s*(\d{1,18}) (/.*)$", readings.text(DISKS), re.MULTILINE | re.ASCII)
    if len(rows) != len(DISK_FOLDERS):
        raise Unreadable(Unknown(DISKS.what, Cause.FAILED, "df did not list them"))
    return {folder: Disk(mount, int(kib) * 1024 / 1e9) for folder, (kib, mount) in zip(DISK_FOLDERS, rows, strict=True)}


def filesystems(readings: Readings) -> tuple[Filesystem, ...]:
    rows = re.findall(r"^ *(\d{1,18}) +(\d{1,18}) +(\d+|-) +(\d+|-) (/.*)$", readings.text(FILESYSTEMS), re.M | re.A)
    return tuple(
        Filesystem(printable(mount), int(size) * 1024, int(free) * 1024, left == "0" and inodes != "0")
        for size, free, inodes, left, mount in rows
    )


def _python_version(path: str) -> str | None:
    found = re.search(r"/python(3\.\d{1,2})$", path, re.ASCII)
    return found[1] if found else None
