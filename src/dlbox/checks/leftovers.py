"""What people and other packages have left in the driver's way: files, DKMS's folders, holds and login scripts."""

import re
from collections.abc import Iterator

from dlbox import paths, versions
from dlbox.checks import DEPLOY, Deploy, Finding
from dlbox.plan import vendors
from dlbox.records.health import Shadow
from dlbox.records.machine import Machine
from dlbox.settings import Settings
from dlbox.unknown import required

# The driver's module, as DKMS names it. nvidia-fs and nvidia-peermem are other modules.
_DRIVER_MODULE = r"nvidia(-(current|tesla|legacy|open|srv|\d).*)?"


def removable_strays(machine: Machine) -> list[str]:
    """The stray libraries that dlbox may move. One in a folder of someone's own is theirs to move."""
    found = () if machine.driver.runfile else machine.driver_files.strays
    return [path for path in found if path.startswith(("/usr/lib/", "/usr/local/lib/"))]


def removable_builds(machine: Machine) -> list[str]:
    return [path for path in machine.modules.dkms_dangling if path.startswith("/var/lib/dkms/nvidia")]


def damaged_packages(machine: Machine) -> list[str]:
    """The driver's packages with a damaged file. One that is not fully installed has a finding of its own."""
    return [name for name in dict.fromkeys(machine.driver_files.damaged.values()) if machine.has(name)]


def foreign_build_failure(machine: Machine) -> str:
    """A sentence about a DKMS module, other than NVIDIA's, that does not compile."""
    for log, error in machine.modules.dkms_failures.items():
        if not re.fullmatch(_DRIVER_MODULE, module := log.removeprefix("/var/lib/dkms/").partition("/")[0]):
            return f'The DKMS module {module} does not compile, which stops a kernel\'s packages. {log} says: "{error}"'
    return ""


def judge(machine: Machine, settings: Settings) -> Iterator[Finding]:
    ours = not vendors.why_hands_off(machine, settings)
    for path in () if machine.driver.runfile else machine.driver_files.strays:
        message = (
            f"No package owns {path}, and the loader prefers it to the library of driver {machine.driver.library}."
        )
        can_mend = ours and path in removable_strays(machine)
        fix = Deploy(then="It backs the file up.") if can_mend else "Move it away, and run ldconfig."
        yield Finding("stray-library", "error", message, fix)
    for name in damaged_packages(machine):
        file = next(path for path, owner in machine.driver_files.damaged.items() if owner == name)
        fix = Deploy(then="If the archive no longer has that version, set dlbox_driver_updates = True.")
        message = f"{file} is missing, or is not what the package {name} installed."
        yield Finding("package-damaged", "error", message, fix if ours else f"Run `sudo apt reinstall {name}`.")
    for path in machine.modules.dkms_dangling:
        message = f"{path}/source is missing or leads nowhere, so DKMS stops before it builds any module."
        can_mend = ours and path in removable_builds(machine)
        yield Finding("dkms-dangling", "warning", message, DEPLOY if can_mend else f"Move {path} away.")


def login_scripts(machine: Machine) -> Iterator[Finding]:
    logins = required(machine.logins)
    for script in logins.listing_stubs:
        message = f"{script} puts CUDA's stubs on LD_LIBRARY_PATH, where they can hide the driver."
        yield Finding("stub-in-environment", "warning", message, "Edit it: stubs belong on LIBRARY_PATH, for linking.")
    for shadow in logins.shadows:
        if shadow.path.endswith("/nvcc"):
            yield from _nvcc(machine, shadow)
        elif "libnvJitLink" in shadow.path:
            yield from _linker(machine, shadow)
        else:
            yield from _library(machine, shadow)
    for script in (one for one in logins.hiding_cards if one.startswith("/etc/")):
        message = f"{script} leaves no card in CUDA_VISIBLE_DEVICES, so programs that start from a login see none."
        yield Finding("cards-hidden", "warning", message, "Remove that line, unless a scheduler hands out the cards.")


def _library(machine: Machine, shadow: Shadow) -> Iterator[Finding]:
    soname = shadow.path.rpartition("/")[2]
    proper = next((entry.file for entry in machine.cuda.loader if entry.soname == soname), None)
    is_ours = shadow.file in machine.cuda.libraries or "/stubs/" in shadow.file
    if proper and proper != shadow.file and not is_ours:
        message = (
            f"{shadow.script} puts {shadow.path} on LD_LIBRARY_PATH, where it hides the host's and each venv's own."
        )
        yield Finding("library-hidden", "warning", message, "Take that folder out, or set it only where it is needed.")


def _linker(machine: Machine, shadow: Shadow) -> Iterator[Finding]:
    """
    The finding that a login script hides PyTorch's nvJitLink with an older one. PyTorch's own cuSPARSE takes that
    library from LD_LIBRARY_PATH, and needs symbols that an older one lacks.
    """
    venv, found = machine.venvs.get("torch"), versions.key(shadow.file.rpartition(".so.")[2]).release
    for name, own in venv.packages.items() if venv else ():
        needed = versions.key(own).release
        if name.startswith("nvidia-nvjitlink") and found[1:] and found[0] == needed[0] and found[:2] < needed[:2]:
            message = (
                f"{shadow.script} puts {shadow.file} on LD_LIBRARY_PATH, where it can hide the {versions.series(own)} "
                "that PyTorch needs in order to import."
            )
            yield Finding(
                "library-hidden", "warning", message, "Take that folder out: the loader finds CUDA without it."
            )


def _nvcc(machine: Machine, shadow: Shadow) -> Iterator[Finding]:
    version = machine.cuda.version
    if shadow.version and version and versions.key(shadow.version) < versions.key(version):
        where = f"wherever {shadow.script} is read" if shadow.script else "in cron, and in commands given to ssh"
        message = f"{shadow.path} is of CUDA {shadow.version}, and comes before that of CUDA {version} {where}."
        yield Finding("nvcc-hidden", "warning", message, f"Remove it from the PATH, or call {paths.CUDA}/bin/nvcc.")
