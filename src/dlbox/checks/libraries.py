"""CUDA, cuDNN, the loader and the frameworks' venvs."""

import re
from collections.abc import Iterator

from dlbox import catalog, paths, versions
from dlbox.checks import DEPLOY, Deploy, Finding
from dlbox.configuration import loader_files
from dlbox.plan import presence
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Stack, WheelId
from dlbox.records.machine import Machine


def judge(machine: Machine, cards: Cards, stack: Stack | None) -> Iterator[Finding]:
    yield from _toolkit(machine, cards, stack)
    yield from _cudnn(machine, cards, stack)
    yield from _stubs(machine)
    yield from _venvs(machine, cards, stack)
    yield from lost_packages(machine)


def _toolkit(machine: Machine, cards: Cards, stack: Stack | None) -> Iterator[Finding]:
    state = machine.cuda
    for toolkit in state.toolkits:
        is_default = toolkit.path == state.default or (
            toolkit.path == "/usr" and state.layouts.get(state.default or "")
        )
        if is_default and (problem := cards.cuda_problem(toolkit.version)):
            yield Finding("cuda-unfit", "error", f"{paths.CUDA} is CUDA {toolkit.version}, but {problem}.", DEPLOY)
        for choice in stack.toolkits if stack else ():
            if choice.path == toolkit.path and choice.compiler not in (None, toolkit.compiler):
                message = f"This host's default gcc is too new for the nvcc of CUDA {toolkit.version}."
                yield Finding(
                    "compiler-too-new", "error", message, Deploy(then=f"It ties that nvcc to {choice.compiler}.")
                )
    if state.layouts.get(state.default or "") is False:
        message = f"{state.default} links to a distribution's toolkit that has since been replaced."
        yield Finding("cuda-links-broken", "error", message, DEPLOY)


def _cudnn(machine: Machine, cards: Cards, stack: Stack | None) -> Iterator[Finding]:
    header, resolved = machine.cudnn.header, machine.cudnn.resolved
    yield from _for_another_cuda(machine)
    if not header:
        return
    chosen = stack.cudnn if stack else None
    if problem := cards.cudnn_problem(header):
        yield Finding("cudnn-unfit", "error", f"{paths.CUDA} has cuDNN {header}, but {problem}.", DEPLOY)
    elif (
        chosen
        and presence.cudnn_in(machine, chosen)
        and versions.key(header).release < versions.key(chosen.version).release[:3]
    ):
        message = f"A copy of cuDNN {header} in {paths.CUDA} hides {chosen.version} in {chosen.home}."
        yield Finding("cudnn-stale", "warning", message, Deploy(then="It backs the copy up."))
    if resolved and resolved not in machine.cuda.libraries:
        yield Finding(
            "cudnn-shadowed",
            "warning",
            f"Programs compile against cuDNN {header} in {paths.CUDA}, but the loader gives them {resolved}.",
            "Remove that copy, or its folder's line in /etc/ld.so.conf.d, and run again.",
        )


def _for_another_cuda(machine: Machine) -> Iterator[Finding]:
    """Whether the cuDNN that programs of the default toolkit get was built for another major version of CUDA."""
    state, version = machine.cudnn, machine.cuda.version
    linked = state.placed.get(machine.cuda.default or "", {}).get("lib64/libcudnn.so")
    system = [one for one in state.installs if one.home == "/usr"]
    used = system if linked is None else [one for one in state.installs if one.files["lib64/libcudnn.so"] == linked]
    if version and used and all(one.cuda not in (None, versions.major(version)) for one in used):
        message = f"cuDNN {used[0].version} was built for CUDA {used[0].cuda}, and {paths.CUDA} is CUDA {version}."
        yield Finding("cudnn-wrong-cuda", "warning", message, DEPLOY)


def _stubs(machine: Machine) -> Iterator[Finding]:
    driver = next((entry for entry in machine.cuda.loader if entry.soname == "libcuda.so.1"), None)
    listed = " and ".join(loader_files.without_stubs(machine))
    if listed or (driver and re.search(r"/stubs/", driver.file or driver.path)):
        message = f"CUDA's stubs are in {listed or 'the cache of the loader'}, so programs can fail with error 34."
        yield Finding("stub-library", "error", message, DEPLOY)
    for link in machine.stub_links:
        message = f"{link} lets any program that has that folder on its path load the stub in place of the driver."
        yield Finding("stub-link", "warning", message, Deploy(then="It backs the link up."))


def lost_packages(machine: Machine) -> Iterator[Finding]:
    for name, venv in machine.venvs.items():
        if lost := " ".join(venv.not_carried):
            message = (
                f"People had added {lost} to {catalog.FRAMEWORKS[name]}'s venv, and the new one could not get that."
            )
            fix = (
                f"Run `sudo {name}-python -m pip install {lost}`. If nobody needs it, delete {venv.path}/.not-carried."
            )
            yield Finding("packages-lost", "error", message, fix)


def _venvs(machine: Machine, cards: Cards, stack: Stack | None) -> Iterator[Finding]:
    for choice in stack.frameworks if stack else ():
        venv = machine.venvs.get(choice.name)
        if not venv or presence.has_framework(machine, choice):
            continue
        version = venv.packages.get(choice.name, "0")
        if not venv.python:
            message = f"{venv.path} has lost its Python or its {choice.name} folder, so {choice.title} cannot start."
            if venv.import_error is not None:
                message = f"{choice.title} no longer imports in {venv.path}: {venv.import_error}"
            yield Finding("venv-broken", "error", message, Deploy(then="It makes a new venv, and keeps the old."))
            continue
        problems = [cards.cudnn_problem(found) for name, found in venv.packages.items() if "nvidia-cudnn" in name]
        if built := WheelId.parse(venv.built_wheel):
            problems.append(cards.code_problem(built.sass))
            if choice.build and built.serves(choice.build.need) and not presence.holds_build(venv, choice.build):
                problems.append(
                    f"its venv has an older cuDNN than the {choice.build.inputs['cudnn']} that it was built with"
                )
        elif choice.name == "tensorflow" and not venv.built_wheel:
            known = (
                row for row in catalog.tensorflow_releases() if versions.matches(version, versions.series(row.version))
            )
            problems += [cards.code_problem(row.sass) for row in known]
        if problem := next(filter(None, problems), None):
            yield Finding("framework-unfit", "error", f"{choice.title} {version} does not fit: {problem}.", DEPLOY)
