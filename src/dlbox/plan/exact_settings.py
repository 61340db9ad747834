"""A host's stack as exact settings, with which another host gets the same one."""

from collections.abc import Iterator
from typing import Any

from dlbox import catalog, versions
from dlbox.plan import presence
from dlbox.plan.offers import Offers
from dlbox.plan.stack import Conflict, Stack
from dlbox.records.machine import Machine


def exact(machine: Machine, stack: Stack) -> dict[str, Any]:
    if presence.lacking(machine, stack):
        raise Conflict("It does not have the stack that its settings ask for yet. Run `dlbox deploy` first.")
    driver, toolkit, cudnn = stack.driver, stack.default_toolkit, stack.cudnn
    values: dict[str, Any] = {"driver": False if driver.hands_off else driver.version}
    if driver.managed:
        values |= {"driver_module": driver.flavour, "driver_source": driver.source}
    values["cuda"] = toolkit.version if toolkit else False
    if toolkit and toolkit.source != "manual":
        values["cuda_source"] = toolkit.source
    if stack.extra_toolkits:
        values["cuda_extra"] = [one.version for one in stack.extra_toolkits]
    values["cudnn"] = cudnn.version if cudnn else False
    if cudnn and cudnn.source in ("nvidia", "wheel"):
        values["cudnn_source"] = cudnn.source
    values |= dict.fromkeys(catalog.FRAMEWORKS, False)
    values |= {one.name: versions.upstream(one.version) for one in stack.frameworks}
    if stack.tensorflow and not stack.tensorflow.given:
        values["tensorflow_from"] = stack.tensorflow.origin
    if len(pythons := {one.python for one in stack.frameworks}) == 1:
        values["python"] = pythons.pop()
    if stack.frameworks:
        values["python_packages"] = {one.name: pins(machine, one.name) for one in stack.frameworks}
    return {f"dlbox_{name}": value for name, value in values.items()}


def pins(machine: Machine, framework: str) -> list[str]:
    """Each package of a venv at its exact version, except a wheel that was built or given, which is on no index."""
    venv = machine.venvs[framework]
    return [
        f"{name}=={one}" for name, one in sorted(venv.packages.items()) if not (venv.built_wheel and name == framework)
    ]


def gone(stack: Stack, offers: Offers) -> Iterator[str]:
    """A sentence for each part that a bare host could not get from the repositories."""
    driver, cudnn = stack.driver, stack.cudnn
    on_offer = {(one.version, one.flavour, one.source) for one in offers.drivers}
    if not driver.hands_off and (driver.version, driver.flavour, driver.source) not in on_offer:
        yield _why_gone(f"Driver {driver.version}", driver.source, offers)
    for toolkit in stack.toolkits:
        if (toolkit.version, toolkit.source) not in {(one.version, one.source) for one in offers.toolkits}:
            yield _why_gone(f"CUDA {toolkit.version}", toolkit.source, offers)
    if stack.tensorflow and stack.tensorflow.given:
        yield "TensorFlow came from dlbox_tensorflow_wheel, so a bare host needs that setting too."
    if cudnn and cudnn.source != "wheel" and cudnn.version not in {one.version for one in offers.cudnn}:
        yield _why_gone(f"cuDNN {cudnn.version}", cudnn.source, offers)


def _why_gone(part: str, source: str, offers: Offers) -> str:
    if source in offers.silent:
        return f"Whether a bare host can still get {part} is not known. {offers.silent[source]}"
    why = "has left its archive" if source in ("distro", "nvidia") else "did not come from an archive"
    return f"{part} {why}, so a bare host cannot get it."
