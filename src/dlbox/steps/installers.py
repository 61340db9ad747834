"""uv and micromamba for every user, with the lab's mirrors, and the libraries that dlbox-venv imports."""

from collections.abc import Iterator

from dlbox import catalog, paths, programs
from dlbox.checks.diagnosis import unseen_finding
from dlbox.configuration.marks import owned
from dlbox.records.reads import Reads
from dlbox.remote.script import Script, in_turn
from dlbox.resources import File, Link, Source, Tree
from dlbox.steps import apt, venvs
from dlbox.steps.context import Context, Declared, Note
from dlbox.text import without_passwords
from dlbox.unknown import Unknown

_PINNED = {name: catalog.table("frameworks")[name] for name in ("uv", "micromamba")}
PLACES = {name: f"{paths.TOOLS}/{name}-{pinned['version']}/{name}" for name, pinned in _PINNED.items()}
_COMMANDS = {name: f"/usr/local/bin/{name}" for name in PLACES}
READS = Reads(
    files=(paths.UV_SETTINGS, paths.MAMBA_SETTINGS), links=(paths.TOOL_LIBRARIES, *PLACES.values(), *_COMMANDS.values())
)


def public(url: str | None) -> str | None:
    """The URL if every user may be given it, or None if it has a password."""
    return url if url and url == without_passwords(url) else None


def libraries(host: Context) -> Tree:
    script = Script("change/tool", program=paths.TOOL_LIBRARIES, content=programs.user_libraries(), source=None)
    present = paths.TOOL_LIBRARIES in host.machine.links
    return Tree("install the libraries of dlbox-venv", paths.TOOL_LIBRARIES, script, present)


def uv(host: Context) -> Iterator[Declared]:
    if PLACES["uv"] not in host.machine.links:
        yield from apt.require(host, "python3-venv")
        fetched = f"{paths.CACHE}/uv-{_PINNED['uv']['version']}"
        script = in_turn(Script("change/uv"), Script("change/tool", program=PLACES["uv"], content=None, source=fetched))
        yield Tree(f"install uv {_PINNED['uv']['version']}", PLACES["uv"], venvs.online(host, script))


def _micromamba_url(host: Context) -> str:
    settings, platform = host.settings, "linux-aarch64" if host.machine.os.is_arm else "linux-64"
    if settings.micromamba_url:
        return settings.micromamba_url
    if settings.conda_channel:
        return f"{settings.conda_channel}/{platform}/micromamba-{_PINNED['micromamba']['version']}-0.tar.bz2"
    return str(_PINNED["micromamba"]["url"]).format(platform=platform)


def micromamba(host: Context) -> Iterator[Tree]:
    place, pinned = PLACES["micromamba"], _PINNED["micromamba"]
    if place not in host.machine.links:
        source = Source(_micromamba_url(host), pinned["sha256"][host.machine.os.arch])
        yield Tree(
            f"install micromamba {pinned['version']}", place, Script("change/micromamba", program=place), source=source
        )


def if_fetchable(host: Context, name: str) -> Iterator[Declared]:
    """Install uv or micromamba. The stack works without them, so a host that cannot fetch one only gets a warning."""
    if PLACES[name] in host.machine.links:
        return
    url = _micromamba_url(host) if name == "micromamba" else None
    why = host.lookups.why_not_fetchable(url) if url else _why_no_uv(host)
    if isinstance(why, Unknown):
        yield unseen_finding(host.machine, why)
    elif why:
        setting = "dlbox_micromamba_url or dlbox_conda_channel" if url else "dlbox_pip_index"
        way_out = f"Name a mirror in {setting}, or set dlbox_installers = False."
        yield Note(f"Users have no {name}, which dlbox-venv needs, since {why}. {way_out}", warning=True)
    else:
        yield from micromamba(host) if url else uv(host)


def _why_no_uv(host: Context) -> str | Unknown | None:
    """
    Why the host cannot fetch uv, if it cannot. A host with a framework is not asked about its own index, since the
    framework has needed that too.
    """
    if index := host.settings.pip_index:
        return host.lookups.why_not_fetchable(f"{index}/uv/")
    stack = host.stack
    return None if stack and stack.frameworks else host.lookups.why_not_fetchable("uv")


def for_everyone(host: Context) -> Iterator[Declared]:
    """Give every user the tools and their mirrors. A command or a settings file that is someone else's stays."""
    yield libraries(host)
    if not host.settings.installers:
        return
    for name, place in PLACES.items():
        yield from (declared := list(if_fetchable(host, name)))
        is_free = host.machine.links.get(_COMMANDS[name], paths.TOOLS).startswith(paths.TOOLS)
        if is_free and (place in host.machine.links or any(isinstance(one, Tree) for one in declared)):
            yield Link(_COMMANDS[name], place)
    index, channel = public(host.settings.pip_index), public(host.settings.conda_channel)
    # Only `uv pip` is told, since `uv lock` would write the mirror into people's lock files.
    texts = {
        paths.UV_SETTINGS: index and f'[pip]\nindex-url = "{index}"\n',
        paths.MAMBA_SETTINGS: channel and f'channels: ["{channel}"]\n',
    }
    for path, text in texts.items():
        if path not in host.machine.files or paths.MARK in host.machine.files[path].text:
            yield File(path, owned(text) if text else None)
