"""Whether a host has each part of a stack."""

from dlbox import versions
from dlbox.plan import driver_packages
from dlbox.plan.stack import Build, CudnnChoice, DriverChoice, FrameworkChoice, Stack, ToolkitChoice, WheelId
from dlbox.records.libraries import CudnnInstall, Venv
from dlbox.records.machine import Machine


def has_driver(machine: Machine, driver: DriverChoice) -> bool:
    if not driver.packages:
        return True
    return not machine.driver.runfile and all(map(machine.has_exactly, driver.packages)) and is_whole(machine, driver)


def libraries_whole(machine: Machine, driver: DriverChoice) -> bool:
    """Whether the driver's packages are all configured, with its libraries and its module's source at this version."""
    real = [one for one in driver_packages.members(machine) if not one.transitional]
    source = driver_packages.module_source(machine)
    matching = not source or versions.upstream(source.partition("=")[2]) == driver.version
    return (
        all(one.configured and not one.unmet for one in real) and matching and machine.driver.library == driver.version
    )


def is_whole(machine: Machine, driver: DriverChoice) -> bool:
    """Whether the next boot will have this driver."""
    kernel = machine.driver.next_kernel
    if not libraries_whole(machine, driver):
        return False
    if kernel is None:
        return machine.driver.loaded == driver.version
    module = kernel.module
    return module is not None and (module.version, module.flavour) == (driver.version, driver.flavour)


def has_toolkit(machine: Machine, toolkit: ToolkitChoice) -> bool:
    found = any(one.version == toolkit.version for one in machine.cuda.toolkits)
    return found and all(map(machine.has, toolkit.packages))


def cudnn_in(machine: Machine, cudnn: CudnnChoice) -> CudnnInstall | None:
    wanted = (cudnn.home, cudnn.version, cudnn.cuda)
    return next((one for one in machine.cudnn.installs if (one.home, one.version, one.cuda) == wanted), None)


def has_framework(machine: Machine, framework: FrameworkChoice) -> bool:
    venv = machine.venvs.get(framework.name)
    if not venv or venv.python != framework.python or venv.path == framework.unfit_venv:
        return False
    if framework.build:
        return holds_build(venv, framework.build)
    if framework.given:
        version = versions.key(venv.packages.get(framework.name, "0")).base_version
        return version == framework.version and framework.given.is_proved_by(venv.built_wheel)
    return True


def holds_build(venv: Venv, build: Build) -> bool:
    """Whether a venv has a wheel that would do in place of this build, and no cuDNN that is too old for it."""
    held = WheelId.parse(venv.built_wheel)
    bundled = (version for name, version in venv.packages.items() if name.startswith("nvidia-cudnn-cu"))
    return bool(held and held.serves(build.need)) and all(map(build.suits, bundled))


def lacking(machine: Machine, stack: Stack) -> list[DriverChoice | ToolkitChoice | CudnnChoice | FrameworkChoice]:
    return [
        *([] if has_driver(machine, stack.driver) else [stack.driver]),
        *(one for one in stack.toolkits if not has_toolkit(machine, one)),
        *([stack.cudnn] if stack.cudnn and not cudnn_in(machine, stack.cudnn) else []),
        *(one for one in stack.frameworks if not has_framework(machine, one)),
    ]


def needs_source(machine: Machine, stack: Stack, source: str) -> bool:
    """Whether a driver, a toolkit or a cuDNN is still to be installed from that source."""
    return any(not isinstance(one, FrameworkChoice) and one.source == source for one in lacking(machine, stack))
