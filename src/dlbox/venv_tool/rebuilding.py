"""What an existing venv holds, as requirements from which it can be made again."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import unquote, urlsplit

from dlbox.venv_tool import distributions, standing
from dlbox.venv_tool.distributions import Distribution
from dlbox.venv_tool.host import TITLES, Refusal
from dlbox.venv_tool.wanted import Wanted


def contents(folder: Path) -> Wanted:
    if not (folder / "pyvenv.cfg").is_file():
        is_conda = (folder / "conda-meta").exists()
        raise Refusal(f"{folder} is not a venv{'. A conda environment has a Python of its own' if is_conda else ''}.")
    # `python -m venv --upgrade` leaves an empty folder for the new Python beside the old one.
    site = max(distributions.site_packages(folder), key=lambda one: len(distributions.in_folders([one])), default=None)
    if not site:
        raise Refusal(f"{folder} has no site-packages, so it is not known what it held.")
    is_standing = standing.is_standing(folder)
    wanted = Wanted(is_exact=not is_standing, favourite_python=site.parent.name[len("python") :])
    for one in distributions.in_folders([site]).values():
        if one.name != "pip" and (not one.is_copy or one.name in TITLES):
            _add(wanted, one)
    for link in site.glob("*.egg-link"):
        wanted.add(link.read_text().splitlines()[0], site, str(link), is_editable=True)
    return wanted


def _add(wanted: Wanted, one: Distribution) -> None:
    origin, where = one.origin, str(one.record)
    below = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
    if origin.get("dir_info", {}).get("editable"):
        wanted.add(origin["url"], one.record, where, is_editable=True)
    elif vcs := origin.get("vcs_info"):
        wanted.add(f"{one.name} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}{below}", one.record, where)
    elif origin and not (
        origin["url"].startswith("file:") and not Path(unquote(urlsplit(origin["url"]).path)).exists()
    ):
        wanted.add(f"{one.name} @ {origin['url']}{below}", one.record, where)
    else:
        wanted.add(f"{one.name}=={one.version}", one.record, where)
