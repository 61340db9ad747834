"""Whether a user can start CUDA now, and if not, the first broken link in the chain that CUDA needs."""

import re
from collections.abc import Iterator

from dlbox import paths
from dlbox.checks import Deploy, Finding, Fix, Restart, kernel_log
from dlbox.checks.in_use import once_jobs_end
from dlbox.records.health import Logins, Trial
from dlbox.records.machine import Machine
from dlbox.unknown import Unknown

# CUDA's error codes.
_NOT_INITIALIZED, _STUB, _NOT_READY, _MISMATCHES, _UNKNOWN = 3, 34, 802, (803, 804), 999
_BLOCKS_UVM = r"blacklist\b.*nvidia.uvm|(install|alias) nvidia.uvm \S*(true|false|off)$"


def should_work(machine: Machine) -> bool:
    """Whether the installed driver is the one that runs the cards."""
    state = machine.driver
    is_bound = all(gpu.driver in (None, "nvidia") for gpu in machine.cards)
    return bool(machine.cards and state.library and state.loaded == state.library and is_bound)


def judge(machine: Machine) -> Iterator[Finding]:
    if machine.smi.hung:
        fix = Restart("The driver is stuck, and only a restart frees it. If it returns, try another dlbox_driver.")
        yield Finding("smi-hung", "error", f"nvidia-smi gave no answer in 30 s.{kernel_log.trouble(machine)}", fix)
    if _smi_failed(machine):
        fix = Restart("Mend any other error first. Otherwise restart the host when it is idle.")
        message = f'nvidia-smi fails, so no card can be watched: "{machine.smi.failure}"'
        yield Finding("smi-fails", "error", message + kernel_log.trouble(machine), fix)
    # One such card among others may be meant for the screen alone.
    if machine.smi.cards and all(card.prohibited for card in machine.smi.cards):
        message = "The compute mode of every card is Prohibited, so no job can start."
        yield Finding("compute-prohibited", "error", message, "Run `sudo nvidia-smi -c DEFAULT`.")
    names = machine.gpu_names
    empty = [one for one in machine.smi.cards if one.lacks_instances]
    leaves_none = bool(empty) and len(empty) == len(machine.smi.cards)
    for card in empty:
        message = f"The {names.get(card.address, 'card')} has MIG turned on and no instance, so no job can use it."
        way_out = f"Run `sudo nvidia-smi -i {card.address} -mig 0`, or make instances with `sudo nvidia-smi mig -cgi`."
        yield Finding("mig-empty", "error" if leaves_none else "warning", message, way_out)
    if leaves_none:
        return
    if trial := _failed_trial(machine):
        yield _cause(machine, trial, f"CUDA does not start for {trial.user}: {trial.failure}.")
    elif (trial := machine.trial) and should_work(machine) and (trial.cards or 0) < _cards_expected(machine):
        message = f"CUDA shows {trial.user} {trial.cards} of the {len(machine.cards)} cards."
        yield _cause(machine, trial, message)


def is_dead(machine: Machine) -> bool:
    """Whether nvidia-smi hangs or fails, or CUDA does not start. A benchmark would then only fail or hang too."""
    return machine.smi.hung or _smi_failed(machine) or _failed_trial(machine) is not None


def _smi_failed(machine: Machine) -> bool:
    return bool(machine.smi.failure and should_work(machine) and not machine.simulated)


def _failed_trial(machine: Machine) -> Trial | None:
    trial = machine.trial
    return trial if trial and trial.failure and should_work(machine) else None


def _cards_expected(machine: Machine) -> int:
    """How many cards CUDA must show at least. With MIG it shows one part of a card or none, so any count passes."""
    return 0 if any(card.partitioned for card in machine.smi.cards) else len(machine.cards)


def lacks_uvm(machine: Machine) -> bool:
    trial = _failed_trial(machine)
    is_missing = trial and trial.status == _UNKNOWN and not (machine.modules.uvm_loaded and machine.modules.uvm_device)
    return bool(is_missing or (trial and machine.modules.devices_came_late))


def awaits_fabric(machine: Machine) -> bool:
    trial = _failed_trial(machine)
    return bool(trial and trial.status == _NOT_READY)


def slept(machine: Machine) -> bool:
    """Whether a suspend has left nvidia_uvm in a state that reloading it may mend."""
    trial = _failed_trial(machine)
    is_stuck = trial and trial.status == _UNKNOWN and not lacks_uvm(machine) and not trial.denied
    return bool(is_stuck and machine.modules.has_slept and not machine.modules.uvm_reloaded)


def _cause(machine: Machine, trial: Trial, failure: str) -> Finding:
    """The first broken link, from the bottom of the chain. One that has a finding of its own is only pointed to."""
    fix: Fix
    if line := kernel_log.lost_firmware(machine):
        return Finding(
            "cuda-fails", "error", f"{failure} The card's firmware did not load.{line}", firmware_fix(machine)
        )
    if lacks_uvm(machine):
        if machine.modules.devices_came_late:
            what = "The cards get device files only when root runs nvidia-smi"
        elif machine.modules.uvm_loaded:
            what = "/dev/nvidia-uvm is missing"
        else:
            what = "nvidia_uvm is not loaded"
        rules = [one for one in machine.modules.rules if re.search(_BLOCKS_UVM, one.text)]
        named = "".join(f" {one.place} says `{one.text}`." for one in rules)
        fix = Deploy(then="It loads the module, now and at each boot.")
        if paths.boot_script("uvm") in machine.files:
            fix = f"Run {paths.boot_script('uvm')} as root, and mend what it reports."
        return Finding(
            "uvm-missing", "error", f"{failure} {what}.{named}{kernel_log.quote(machine, 'nvidia.uvm')}", fix
        )
    if trial.denied:
        fix = f"Add the users to the group of those files, or remove what restricts them.{options(machine)}"
        return Finding("device-denied", "error", f"{failure} That user may not open {', '.join(trial.denied)}.", fix)
    if script := _put_there_by(machine, trial):
        message = f"{failure} The loader gave {trial.library}, which {script} puts on every login's LD_LIBRARY_PATH."
        return Finding("cuda-fails", "error", message, "Take that folder out of that script.")
    if trial.status == _STUB:
        fix = "That is the toolkit's stub, which is for linking only. Keep it off the loader's path."
        return Finding("cuda-fails", "error", f"{failure} {_library(machine, trial)}", fix)
    if machine.driver_files.strays or machine.driver_files.damaged or trial.status in _MISMATCHES:
        return Finding("cuda-fails", "error", f"{failure} {_library(machine, trial)}", _library_fix(machine))
    if trial.status == _NOT_READY:
        fix = "See the finding about Fabric Manager, or else `sudo journalctl -u nvidia-fabricmanager`."
        return Finding("cuda-fails", "error", f"{failure} The cards wait for Fabric Manager to set up NVLink.", fix)
    if slept(machine):
        wait = once_jobs_end(machine)
        message = f"{failure} The host has been suspended.{kernel_log.quote(machine, kernel_log.WAKING)}"
        fix = Deploy(then=f"It reloads nvidia_uvm{wait}. `sudo systemctl mask sleep.target` keeps the host awake.")
        return Finding("uvm-suspended", "error", message, fix)
    if trial.status == _NOT_INITIALIZED and machine.modules.hmm and machine.driver.loaded_flavour == "open":
        message = f"{failure} The open module has HMM turned on, which gives this error with some kernels."
        fix = "Put `options nvidia_uvm uvm_disable_hmm=1` in a file in /etc/modprobe.d, and reload nvidia_uvm."
        return Finding("uvm-hmm", "error", message, fix)
    evidence = f"{_library(machine, trial)}{options(machine)}{kernel_log.trouble(machine)}".strip()
    fix = "Mend any other error first. Otherwise dlbox knows no cause: nvidia-bug-report.sh gathers what NVIDIA needs."
    return Finding("cuda-fails", "error", f"{failure} {evidence}".strip(), fix)


def _put_there_by(machine: Machine, trial: Trial) -> str | None:
    """The system's login script that leads to a libcuda other than the driver's."""
    logins = Logins() if isinstance(machine.logins, Unknown) else machine.logins
    shadows = (one for one in logins.shadows if one.script.startswith("/etc/") and one.file == trial.library)
    return next((one.script for one in shadows if one.file not in (entry.file for entry in machine.cuda.loader)), None)


def options(machine: Machine) -> str:
    """A sentence that names the options given to NVIDIA's module, or nothing."""
    found = [f"`{one.text}` in {one.place}" for one in machine.modules.rules if "NVreg_" in one.text]
    return f" The module's options are {', '.join(found[:5])}." if found else ""


def firmware_fix(machine: Machine) -> str:
    if machine.driver_files.damaged:
        return "See the finding about the damaged package."
    return f"Check that /lib/firmware/nvidia/{machine.driver.loaded} is there, and in the initramfs if the module is."


def _library(machine: Machine, trial: Trial) -> str:
    if not trial.library:
        return ""
    return f"The loader gave {trial.library}, of {machine.driver_files.owners.get(trial.library, 'no package')}."


def _library_fix(machine: Machine) -> str:
    if machine.driver_files.strays or machine.driver_files.damaged:
        return "See the finding about the driver's files."
    return f"The loaded module is {machine.driver.loaded}. Take that folder out of /etc/ld.so.conf.d, and run ldconfig."
