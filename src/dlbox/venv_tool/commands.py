"""What each of dlbox-venv's commands does. Each gives its exit status."""

from __future__ import annotations

import re
import shlex
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Iterator

from dlbox.text import without_passwords
from dlbox.venv_tool import builds, choice, distributions, files, making, rebuilding, standing, toolchain, transaction
from dlbox.venv_tool.check import Verdict, check
from dlbox.venv_tool.fitting import TORCH_FAMILY, Unfit
from dlbox.venv_tool.host import TITLES, Refusal, say
from dlbox.venv_tool.uv import Resolution
from dlbox.venv_tool.wanted import Wanted

# What is built for one release of a framework, and so goes when another is taken in its place.
_COMPANIONS = {
    "torch": (*TORCH_FAMILY, "triton", "xformers"),
    "jax": ("jax", "jaxlib"),
    "tensorflow": ("tensorflow", "tensorflow-estimator", "tensorboard", "keras"),
}
_CUDA_WHEELS = re.compile("jax-cuda|nvidia-(cu|nccl|nvjitlink|nvshmem|nvtx|nvvm)")


def _with_arguments(options: Namespace, wanted: Wanted) -> Wanted:
    """Add the command line's files, packages and Python to `wanted`, and print the notes that arise."""
    for file in options.requirements:
        files.read(wanted, files.path_of(file))
    from_files = len(wanted.packages)
    for text in options.packages:
        if text.endswith((".txt", ".toml", ".yml", ".yaml")) and Path(text).is_file():
            raise Refusal(f"{text} is a file. Give it as: -r {shlex.quote(text)}")
        is_framework = text.lower() in (*TITLES, "pytorch")
        wanted.add(text.lower().replace("pytorch", "torch") if is_framework else text, Path(), "The command")
    for text in options.editable:
        wanted.add(text, Path(), "The command", is_editable=True)
    if from_files:
        for name in {one.name for one in wanted.packages[from_files:]} & {*TITLES}:
            _override(wanted, str(name), from_files)
    if options.python:
        wanted.python = Wanted().python
        wanted.limit_python(options.python, "--python")
    for note in dict.fromkeys(wanted.notes):
        say(note)
    return wanted


def _override(wanted: Wanted, framework: str, from_files: int) -> None:
    """
    Drop the files' pins of a framework that the command line names, and of what is built for it. The first `from_files`
    of the packages are the files'.
    """
    in_files, named = (
        [one for one in part if one.name == framework]
        for part in (wanted.packages[:from_files], wanted.packages[from_files:])
    )
    pins_in_files, pins_named = {one.as_constraint for one in in_files}, {one.as_constraint for one in named}
    if pins_in_files == pins_named and pins_named != {None}:
        return
    for position, one in enumerate(wanted.packages[:from_files]):
        is_bound = one.name in _COMPANIONS[framework] or _CUDA_WHEELS.match(str(one.name))
        if one.requirement and is_bound and (one.requirement.specifier or one.place):
            wanted.notes.append(f"The pin of {one.name} gives way to the {framework} that the command names.")
            loose = Wanted()
            loose.add(str(one.name) if one.name in _COMPANIONS[framework] else framework, Path(), "")
            wanted.packages[position] = loose.packages[0]
    wanted.is_exact = False


def _ways_out(unfit: Unfit, options: Namespace) -> Iterator[str]:
    """The user's command again, once for each version of the refused framework that can run here."""
    for requirement in unfit.alternatives:
        name, _, version = requirement.partition("==")
        # A companion's pin is for the version that was refused.
        pairs = ((one, re.sub("^pytorch$", "torch", re.split(r"[^\w.-]", one.lower())[0])) for one in options.packages)
        others = [bare if bare in _COMPANIONS[name] else given for given, bare in pairs if bare != name]
        python = re.search(r"3\.\d+", options.python or "")
        if python and (not version or any(one.has_python(python[0]) for one in builds.of_release(name, version))):
            others += ["--python", options.python]
        others += ["--alone"] if options.alone else []
        others += [word for file in options.requirements for word in ("-r", file)]
        others += [word for folder in options.editable for word in ("-e", folder)]
        verb = [options.verb] if options.verb else []
        yield without_passwords(shlex.join(["dlbox-venv", *verb, requirement, *others, str(options.folder)]))


def _with_ways_out(unfit: Unfit, options: Namespace) -> str:
    if not (commands := "\n".join(f"    {one}" for one in _ways_out(unfit, options))):
        return f"{unfit} Nothing was installed."
    return f"{unfit} Nothing was installed. The nearest that can run here:\n\n{commands}\n"


def _show_plan(versions: dict[str, str], resolution: Resolution, *, is_dry: bool) -> None:
    if compilers := making.planned_toolchain(versions, resolution):
        say(f"Extensions are compiled with {compilers}, since that matches PyTorch's CUDA.")
    if late := resolution.request.late:
        say(f"These are built last, since they need the others: {', '.join(map(str, late))}.")
    if is_dry and resolution.versions:
        say(
            "It would install:\n"
            + "\n".join(f"    {name} {version}" for name, version in sorted(resolution.versions.items()))
        )


def _chosen(wanted: Wanted, options: Namespace) -> choice.Choice:
    chosen = choice.choose(wanted, may_stand=not (options.alone or options.conda))
    for reason in choice.reasons(chosen, wanted):
        say(reason)
    if options.dry and wanted.conda:
        say(f"It would install these from conda-forge: {' '.join(wanted.conda)}.")
    _show_plan(chosen.versions, chosen.resolution, is_dry=options.dry)
    return chosen


def _end_with_check(options: Namespace) -> int:
    """Check the environment, unless --no-check, and give the exit status. Cards that cannot be tried do not fail it."""
    return int(not options.no_check and check(options.folder) is Verdict.FAULTY)


def make(options: Namespace) -> int:
    folder, wanted = options.folder, _with_arguments(options, Wanted())
    if not (wanted.packages or wanted.conda or options.python or options.requirements):
        raise Refusal("Name the packages, or give a file with -r. See dlbox-venv --help.")
    transaction.require_empty(folder)
    chosen = _chosen(wanted, options)
    if options.dry:
        return 0
    transaction.recover(folder)
    transaction.require_empty(folder)
    with transaction.whole_or_nothing(folder):
        making.make(folder, chosen, wanted, as_conda=options.conda)
    say(f"Made {folder}. To use it:\n\n    . {shlex.quote(f'{folder}/bin/activate')}\n")
    return _end_with_check(options)


def _require_environment(folder: Path) -> None:
    if not (distributions.site_packages(folder) and (folder / "bin/python").exists()):
        way_out = (
            f" To make it again: dlbox-venv rebuild {shlex.quote(str(folder))}"
            if (folder / "pyvenv.cfg").exists()
            else ""
        )
        raise Refusal(f"{folder} is not an environment that works.{way_out}")


def add(options: Namespace) -> int:
    _require_environment(folder := options.folder)
    wanted = _with_arguments(options, Wanted())
    if wanted.conda:
        raise Refusal(
            f"`add` installs no conda packages, such as {wanted.conda[0]}. Make a new environment from that file."
        )
    if options.is_done:
        found = making.plan_addition(folder, wanted, "--offline", "--no-cache")
        return int(bool(found.versions or found.request.late))
    found = making.plan_addition(folder, wanted)
    present = distributions.versions_in(folder)
    _show_plan({**present, **found.versions}, found, is_dry=options.dry)
    if options.dry:
        return 0
    try:
        making.install(folder, wanted, found)
    except Refusal as refusal:
        now = distributions.of(folder).values()
        changed = ", ".join(str(one) for one in now if present.get(one.name) != one.version)
        raise Refusal(
            f"{refusal}\nThese were installed before that, and stay: {changed}." if changed else str(refusal)
        ) from None
    return _end_with_check(options)


def nvcc(options: Namespace) -> int:
    _require_environment(folder := options.folder)
    if not (cuda := toolchain.cuda_of_torch(folder)):
        raise Refusal(f"{folder} has no PyTorch with CUDA, so the host's own nvcc serves it.")
    if options.dry:
        say(f"It would get {toolchain.choose(cuda, may_fetch=True) or 'no nvcc, since none matches'}.")
        return 0
    home = making.set_up_compilers(folder, may_fetch=not options.no_fetch).get("CUDA_HOME")
    say(f"CUDA_HOME is now {home} in {folder}. Activate it again." if home else "This host has no matching nvcc.")
    return 0


def rebuild(options: Namespace) -> int:
    folder = options.folder
    if not options.dry:
        transaction.recover(folder)
    wanted = rebuilding.contents(folder)
    had_compilers = (folder / ".cuda").exists()
    options.alone |= not standing.is_standing(folder)
    wanted = _with_arguments(options, wanted)
    chosen = _chosen(wanted, options)
    if options.dry:
        return 0
    request = replace(chosen.resolution.request, compiles=chosen.resolution.request.compiles or had_compilers)
    with transaction.whole_or_nothing(folder, replaces=True) as old:
        making.make(folder, replace(chosen, resolution=replace(chosen.resolution, request=request)), wanted)
        rebuilding.carry_over(old, folder)
        if _end_with_check(options):
            raise Refusal(f"The new environment has not passed, so {folder} is as it was. --no-check takes it anyway.")
    for note in dict.fromkeys(wanted.notes):
        say(note)
    say(f"Made {folder} again. When you no longer need the old one:\n\n    rm -r {shlex.quote(str(old))}\n")
    return 0


def run(options: Namespace) -> int:
    if options.verb == "check":
        return int(check(options.folder) is not Verdict.SOUND)
    try:
        return {None: make, "add": add, "nvcc": nvcc, "rebuild": rebuild}[options.verb](options)
    except Unfit as unfit:
        print(f"dlbox-venv: {_with_ways_out(unfit, options)}", file=sys.stderr)
        return 1
