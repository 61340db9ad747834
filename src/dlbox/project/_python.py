"""A project's Python environment, and what is installed in it."""

from collections.abc import Iterator, Sequence
from shlex import join, quote

from dlbox import catalog, paths
from dlbox.deploys import _packages
from dlbox.operations.shell import Change, HostError
from dlbox.plan import torch as torch_plan
from dlbox.plan.cards import Cards
from dlbox.project._place import Place

_VERSION = """-c 'import sys; print("%d.%d" % sys.version_info[:2])'"""


def _make(place: Place, kind: str, python: str, proof: str, create: str, as_root: str = "") -> Iterator[Change]:
    env = quote(place.env)
    return place.ensure(
        f"make a {kind} with Python {python}",
        f'[ "$({env}/bin/python {_VERSION})" = {quote(python)} ]\n[ -e {env}/{proof} ]',
        # People add packages by hand, so the old one is kept.
        f"mkdir -p {quote(place.state)}; [ ! -e {env} ] || mv -T {env} {env}.old-$(date +%Y%m%dT%H%M%S)\n{create}",
        as_root,
    )


def venv(place: Place, python: str) -> Iterator[Change]:
    session, uv = place.session, place.session.uv
    yield from _packages.require(session, session.stack, "python3-venv")
    create = f"{uv.binary} venv --no-project --python {quote(python)} {quote(place.env)}"
    yield from _make(place, "venv", python, "pyvenv.cfg", create, f"({uv.setup()})\n")
    yield from pip(place, ["pip"], ())


def conda(place: Place, python: str, packages: Sequence[str]) -> Iterator[Change]:
    session, pinned = place.session, catalog.table("frameworks")["micromamba"]
    program = f"{paths.HOME}/micromamba-{pinned['version']}/micromamba"
    if not place.ask(f"[ -x {program} ]; echo yes"):
        folder = program.rpartition("/")[0]
        yield session.fetcher.change(
            f"install micromamba {pinned['version']}",
            session.settings.micromamba_url or pinned["url"],
            pinned["sha256"],
            f'python3 -m tarfile -e "$file" "$file.d"\nmkdir -p {folder}\n'
            f'install -m 755 "$file.d/bin/micromamba" {program}.new; mv {program}.new {program}',
        )
    channel = quote(session.settings.conda_channel or "conda-forge")
    options = f"-qy --no-rc -r {quote(f'{place.state}/mamba')} -p {quote(place.env)} --override-channels -c {channel}"
    yield from _make(
        place, "conda environment", python, "conda-meta", f"{program} create {options} python={quote(python)} pip"
    )
    if packages:
        yield from place.ensure(
            f"install {' '.join(packages)} from conda-forge",
            f"{program} install {options} --offline --dry-run --json {join(packages)} | tr -d ' \\n' | "
            "grep '\"success\":true' | grep -qv '\"LINK\"'",
            f"{program} install {options} {join(packages)}",
        )


def pip(
    place: Place, packages: Sequence[str], requirements: Sequence[str], index: str | None = None
) -> Iterator[Change]:
    uv = place.session.uv
    arguments = [*(["--index", index] if index else []), *(f"--requirements={place.path(one)}" for one in requirements)]
    install = f"{uv.binary} pip install -p {quote(place.env)}/bin/python {join(arguments)}"
    enter = f"if [ -d {quote(place.root)} ]; then cd {quote(place.root)}; fi\n"
    yield from _packages.require(place.session, place.session.stack, "python3-venv")
    yield from place.ensure(
        f"install {' '.join([*packages, *requirements])} in the project's environment",
        f"{enter}{install} --dry-run --offline --no-cache -- {join(packages)} 2>&1 | grep -q 'Would make no changes'",
        f"{enter}{install} -- {join(packages)}",
        f"({uv.setup()})\n",
    )


def torch(place: Place, python: str | None, version: str | None, companions: Sequence[str]) -> Iterator[Change]:
    if python is None:
        raise HostError("Call the project's conda() or venv() before its torch().")
    session = place.session
    cards = Cards(session.machine.cards, session.settings)
    release, index = torch_plan.for_project(cards, session.settings, place.toolkit.version, python, version)
    yield from pip(place, [f"torch=={release}", *companions], (), index)
