"""Find out in the preview that a host cannot fetch what a change needs, and not in the middle of the run."""

from collections.abc import Iterator

from dlbox.steps.context import Context, Obstacle
from dlbox.unknown import required


def require_url(host: Context, url: str, setting: str, *, may_lack: bool = False) -> Iterator[Obstacle]:
    """Object if the host cannot fetch a URL. `setting` is the key in which a mirror can be named."""
    if why := required(host.lookups.why_not_fetchable(url, may_lack=may_lack)):
        yield Obstacle(f"{why[0].upper()}{why[1:]}. Mend the network or dlbox_proxy, or name a mirror in {setting}.")


def require_package(host: Context, name: str) -> Iterator[Obstacle]:
    """Object if the host cannot reach a Python package, on the lab's index or else on its own."""
    index = host.settings.pip_index
    return require_url(host, f"{index}/{name}/" if index else name, "dlbox_pip_index")
