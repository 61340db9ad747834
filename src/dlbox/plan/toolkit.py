"""Choose a CUDA toolkit, and the host compiler that its nvcc accepts."""

from collections.abc import Iterator
from dataclasses import replace

from dlbox import catalog, paths, versions
from dlbox.catalog import OsRelease
from dlbox.plan.request import SOURCES, Request, old_driver_problem, refuse_setting
from dlbox.plan.stack import DriverChoice, ToolkitChoice
from dlbox.records.libraries import Toolkit


def check_version(request: Request, key: str, wanted: str) -> None:
    """Refuse a pinned version that no driver or repository could make work."""
    known = [row.version for row in catalog.cuda_releases()]
    named = [version for version in known if versions.matches(version, _series(wanted))]
    if not named and versions.key(wanted) < versions.key(known[-1]):
        nearest = versions.nearest(wanted, known)
        raise refuse_setting(key, wanted, f"dlbox knows no such CUDA (the nearest is {nearest})")
    problems = [request.cards.cuda_problem(version) for version in named or [wanted]]
    if all(problems):
        raise refuse_setting(key, f"CUDA {wanted}", str(problems[-1]))


def options(
    request: Request,
    driver: DriverChoice,
    wanted: str | None,
    favourite: str | None = None,
    exact: bool = False,
) -> Iterator[ToolkitChoice]:
    """
    Toolkits that fit, best first. `favourite` is the version that TensorFlow was tested with: its major
    version is preferred, and with `exact` the nearest release as well.
    """
    state = request.machine.cuda
    present = sorted(
        map(_adopt, state.toolkits),
        key=lambda toolkit: (
            toolkit.path == state.default,
            toolkit.source != "distro",
            versions.key(toolkit.version),
        ),
        reverse=True,
    )
    for toolkit in present:
        if not _problem(request, driver, toolkit, wanted):
            yield _with_compiler(request, toolkit)

    offered = [o for o in request.offers().toolkits if versions.matches(o.version, _series(wanted))]
    offered.sort(key=lambda offer: _rank(offer, driver, favourite, exact), reverse=True)
    problems = [_problem(request, driver, offer, wanted) or _compiler_problem(request, offer) for offer in offered]
    if all(problems):
        seen = ", ".join(sorted({offer.version for offer in request.offers().toolkits}, key=versions.key))
        why = f" Against {offered[0].version}: {problems[0]}." if offered else ""
        if wanted and seen and not offered:
            asked = "dlbox_cuda" if wanted == request.settings.cuda else wanted
            why = f" The nearest to {asked} is {versions.nearest(wanted, seen.split(', '))}."
        raise request.none_offered(
            f"No CUDA {wanted or 'toolkit'} on offer for {request.release.name} fits (offered: {seen or 'none'}).{why}"
        )
    for offer, problem in zip(offered, problems, strict=True):
        if not problem:
            reason = _reason(request, driver, offer, wanted, favourite)
            yield _with_compiler(request, replace(offer, reason=reason))


def compiler_of(release: OsRelease, toolkit: ToolkitChoice) -> tuple[str, str]:
    """The host compiler that nvcc will use, and why."""
    row, default = catalog.cuda_release(toolkit.version), release.gcc
    if row and row.gcc < default:
        newest = max((gcc for gcc in release.compilers if gcc <= row.gcc), default=row.gcc)
        reason = f"CUDA {toolkit.version} accepts gcc {row.gcc} at most, and the default is {default}."
        return toolkit.compiler or f"g++-{newest}", reason
    return f"g++-{default}", "It is the system's default, and nvcc accepts it."


def _series(wanted: str | None) -> str | None:
    """A version cut to at most two numbers, since toolkit packages are named by major and minor version only."""
    return ".".join(wanted.split(".")[:2]) if wanted else None


def _adopt(toolkit: Toolkit) -> ToolkitChoice:
    path = None if toolkit.path == "/usr" else toolkit.path
    return ToolkitChoice(toolkit.version, toolkit.source, (), toolkit.compiler, path, "It is installed and fits.")


def is_spread(toolkit: ToolkitChoice) -> bool:
    """Whether it lies all over /usr, as a distribution's nvidia-cuda-toolkit does, and has no folder."""
    return toolkit.packages == ("nvidia-cuda-toolkit",) or not (toolkit.packages or toolkit.found_in)


def _problem(request: Request, driver: DriverChoice, toolkit: ToolkitChoice, wanted: str | None) -> str | None:
    row, source = catalog.cuda_release(toolkit.version), request.settings.cuda_source
    if not versions.matches(toolkit.version, _series(wanted)):
        return f"the settings ask for {wanted}"
    if source not in (None, toolkit.source):
        return f"dlbox_cuda_source asks for {source}"
    if problem := request.cards.cuda_problem(toolkit.version):
        return problem
    if row is None:
        unasked = toolkit.packages and not versions.matches(toolkit.version, wanted or "0")
        return "dlbox does not know what it needs; set dlbox_cuda to install it anyway" if unasked else None
    if problem := old_driver_problem(driver.branch, row.oldest_driver):
        return problem
    if not is_spread(toolkit) and not versions.between(request.release.glibc, None, row.last_glibc):
        return f"its nvcc cannot compile against glibc {request.release.glibc}"
    return None


def _older_compiler(request: Request, toolkit: ToolkitChoice) -> str | None:
    """The g++ to tie nvcc to: None if it needs none, and "" if none can be had."""
    row = catalog.cuda_release(toolkit.version)
    if is_spread(toolkit) or not row or row.gcc >= request.release.gcc:
        return None  # a distribution's nvcc finds its own
    names = [f"g++-{gcc}" for gcc in range(row.gcc, 3, -1)]
    if toolkit.compiler in names and request.machine.has(toolkit.compiler):
        return toolkit.compiler
    return next(filter(request.machine.has, names), None) or next(filter(request.offers().has, names), "")


def _compiler_problem(request: Request, toolkit: ToolkitChoice) -> str | None:
    return "no compiler old enough for its nvcc is on offer" if _older_compiler(request, toolkit) == "" else None


def _with_compiler(request: Request, toolkit: ToolkitChoice) -> ToolkitChoice:
    return replace(toolkit, compiler=_older_compiler(request, toolkit) or None)


def _paired(toolkit: ToolkitChoice, driver: DriverChoice) -> bool:
    """Whether the driver is at least as new as the one that the toolkit was released with."""
    row = catalog.cuda_release(toolkit.version)
    return row is not None and row.driver <= driver.branch


def _as_number(version: str) -> int:
    """A release as one number, by which 13.10 comes after 13.9."""
    return 100 * versions.key(version).major + versions.key(version).minor


def _rank(toolkit: ToolkitChoice, driver: DriverChoice, favourite: str | None, exact: bool) -> tuple[object, ...]:
    number, paired = _as_number(toolkit.version), _paired(toolkit, driver)
    return (
        -abs(versions.major(toolkit.version) - versions.major(favourite or toolkit.version)),
        -abs(number - _as_number(favourite)) if exact and favourite else 0,
        paired,
        toolkit.source == "nvidia",
        # Beyond what the driver was released with, the nearest toolkit is the safest.
        number if paired else -number,
    )


def _reason(
    request: Request, driver: DriverChoice, toolkit: ToolkitChoice, wanted: str | None, favourite: str | None
) -> str:
    same_major = favourite and versions.major(favourite) == versions.major(toolkit.version)
    parts = [
        "The settings ask for it"
        if wanted
        else f"It is the best fit from {SOURCES[toolkit.source]} for driver {driver.branch}",
        request.cards.cuda_ceiling() or request.cards.cuda_floor(),
        f"TensorFlow uses CUDA {versions.major(toolkit.version)}" if same_major and not wanted else None,
        None if _paired(toolkit, driver) else "it is newer than the driver, which runs its native code but not its PTX",
        f"dlbox lays it out under {paths.CUDA}" if is_spread(toolkit) else None,
    ]
    return "; ".join(filter(None, parts)) + "."
