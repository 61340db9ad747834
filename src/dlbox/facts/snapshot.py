"""Everything about a host, in one command."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from dlbox.facts import (
    activity,
    declared,
    display,
    drive,
    extras,
    faults,
    health,
    history,
    holds,
    kernel_log,
    keys,
    logins,
    packages,
    results,
    security,
    smi,
    sources,
    status,
    stubs,
    system,
    workload,
)
from dlbox.facts.bios import Bios
from dlbox.facts.cuda import Cuda
from dlbox.facts.cudnn import Cudnn
from dlbox.facts.driver import Driver
from dlbox.facts.gpus import Gpus
from dlbox.facts.pcie import PcieLanes
from dlbox.records.libraries import CudnnState
from dlbox.records.machine import Machine
from dlbox.records.reads import Extra, Reads
from dlbox.records.system import ByPath, File
from dlbox.remote.probe import Question, Readings
from dlbox.unknown import Cause, Unknown, attempt, if_known, required

# The files that the plan and the checks read, whichever steps there are.
_FILES = (
    "/etc/apt/sources.list",
    "/etc/apt/sources.list.d/*.list",
    "/etc/apt/sources.list.d/*.sources",
    "/etc/apt/preferences.d/*",
    *(f"{folder}/keyrings/*{name}*" for folder in ("/usr/share", "/etc/apt") for name in ("cuda", "nvidia")),
)
_PROBES = (
    # Before nvidia-smi, which as root makes device files that users would lack.
    health.TRIAL,
    *Gpus.probes,
    *PcieLanes.probes,
    *Bios.probes,
    *Driver.probes,
    *Cuda.probes,
    *Cudnn.probes,
    packages.UNMET,
    system.OS,
    sources.ORIGINS,
    system.PYTHONS,
    system.DISKS,
    system.FILESYSTEMS,
    display.DISPLAY,
    system.CPU,
    activity.ACTIVITY,
    holds.HOLDS,
    faults.CARDS,
    *health.PROBES,
    stubs.STUBS,
    system.BAZELS,
    system.SIMULATED,
    results.RESULTS,
    security.SECURITY,
)


def snapshot(reads: Reads, disk: str | None = None, mount: str | None = None) -> Question[Machine]:
    """The question for a whole host, with what its steps have declared. `disk` and `mount` are the data drive's."""
    reads = Reads(files=_FILES) | reads
    on_request = {
        Extra.DOCKER: (extras.DOCKER,),
        Extra.DRIVE: (drive.probe(disk, mount),),
        Extra.NSIGHT: (extras.NSIGHT,),
        Extra.RECENT: (history.RECENT,),
        Extra.WORKLOAD: workload.question().probes,
    }
    own = (
        declared.files_probe(reads.files),
        declared.links_probe(reads.links),
        *(probe for extra in reads.extras for probe in on_request[extra]),
    )
    return Question(tuple(dict.fromkeys((*_PROBES, *own))), partial(_machine, reads))


def _machine(reads: Reads, readings: Readings) -> Machine:
    parsed = readings.parsed
    gpus, driver, cudnn = parsed(Gpus().parse), parsed(Driver().parse), parsed(Cudnn().parse)
    files, stub_links = parsed(declared.files), parsed(stubs.links)
    machine = Machine(
        os=parsed(system.operating_system),
        gpus=gpus,
        firmware=parsed(Bios().parse),
        pcie=parsed(PcieLanes().parse),
        ports=parsed(health.ports),
        has_nvswitch=parsed(health.has_nvswitch),
        cpu=parsed(system.cpu),
        disks=parsed(system.disks),
        simulated=attempt(lambda: bool(readings.bytes(system.SIMULATED))),
        driver=driver,
        driver_files=attempt(lambda: health.files_of_driver(readings, required(driver).loaded)),
        modules=parsed(health.modules),
        smi=parsed(smi.smi_report),
        faults=attempt(lambda: faults.faults(readings, required(gpus))),
        trial=parsed(health.trial),
        cuda=parsed(Cuda().parse),
        cudnn=cudnn,
        stub_links=stub_links,
        pythons=parsed(system.pythons),
        default_python=parsed(system.default_python),
        venvs=parsed(system.venvs),
        bazels=parsed(system.bazels),
        containers=parsed(health.containers),
        benchmarks=parsed(results.results),
        packages=parsed(packages.with_unmet),
        other_packages=parsed(packages.other_packages),
        provided=parsed(packages.provided),
        dpkg_interrupted=parsed(packages.interrupted),
        unmet=parsed(packages.unmet),
        sources=attempt(lambda: sources.parse_sources(required(files), readings.text(sources.ORIGINS))),
        keyrings=attempt(lambda: _keyrings(required(files))),
        files=attempt(lambda: ByPath(required(files), reads.files)),
        links=attempt(lambda: _links(readings, reads, required(cudnn), required(stub_links))),
        mounts=parsed(declared.mounts),
        filesystems=parsed(system.filesystems),
        display=parsed(display.display),
        usage=status.usage(readings),
        kernel_log=parsed(kernel_log.kernel_log),
        security_updates=parsed(security.security_updates),
        logins=parsed(logins.logins),
        drive=parsed(drive.drive),
        docker=parsed(extras.docker),
        nsight=parsed(extras.nsight),
        recent=parsed(history.recent),
    )
    unseen = (one for one in (*readings.answers.values(), *_gaps(machine)) if isinstance(one, Unknown))
    return machine.edited(unseen=tuple(dict.fromkeys(one for one in unseen if one.cause is not Cause.NOT_ASKED)))


def _keyrings(files: Mapping[str, File]) -> dict[str, tuple[str, ...]]:
    return {path: keys.fingerprints(file.content) for path, file in files.items() if "/keyrings/" in path}


def _links(readings: Readings, reads: Reads, cudnn: CudnnState, stub_links: Sequence[str]) -> ByPath[str]:
    """The declared links, and those that the reads of cuDNN and of the stubs have found."""
    found = declared.links(readings) | dict.fromkeys(stub_links, "libcuda.so")
    found |= {f"{root}/{name}": target for root, placed in cudnn.placed.items() for name, target in placed.items()}
    return ByPath(found, (*reads.links, "*/include/cudnn*.h", "*/lib64/libcudnn*"))


def _gaps(machine: Machine) -> Iterator[object]:
    """All that may be unknown in a snapshot: each part, and single items within the parts that could be read."""
    yield from (*vars(machine).values(), *vars(machine.usage).values())
    for part in (machine.kernel_log, machine.usage.holders):
        if not isinstance(part, Unknown):
            yield part.gap
    if not isinstance(machine.logins, Unknown):
        yield from machine.logins.unseen_homes
    for kernel in if_known(lambda: machine.driver.kernels) or ():
        if kernel.initramfs_unreadable:
            yield Unknown(f"what the initramfs of {kernel.release} holds", Cause.FAILED)
    for venv in (if_known(lambda: machine.venvs) or {}).values():
        if venv.is_untried:
            yield Unknown(f"whether {venv.path} still imports", Cause.TIMED_OUT)
