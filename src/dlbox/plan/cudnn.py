"""Choose the system's cuDNN."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dlbox import catalog, versions
from dlbox.plan import vendors
from dlbox.plan.request import Request, refuse_setting
from dlbox.plan.stack import Conflict, CudnnChoice, ToolkitChoice
from dlbox.records.libraries import CudnnInstall

_SOURCES = {"nvidia": "NVIDIA's debs", "wheel": "NVIDIA's wheels", "archive": "an archive from NVIDIA's site"}


def check_settings(request: Request) -> None:
    settings = request.settings
    if settings.cudnn_source == "archive" and not settings.cudnn_archive:
        raise Conflict("dlbox_cudnn_source is archive, so dlbox_cudnn_archive must name the file.")
    if isinstance(wanted := settings.cudnn, str):
        known = sorted(
            {*catalog.table("cuda")["cudnn_archives"], *(v for n in (11, 12, 13) for v in catalog.cudnn_wheels(n))}
        )
        listed = catalog.cudnn_range(wanted) or any(versions.matches(version, wanted) for version in known)
        # The next major version may well exist by now.
        if not (listed or settings.cudnn_archive or versions.major(wanted) == max(map(versions.major, known)) + 1):
            raise refuse_setting(
                "cudnn", wanted, f"dlbox knows no such cuDNN (the nearest is {versions.nearest(wanted, known)})"
            )
        firsts = [row.first for row in catalog.cudnn_ranges() if versions.matches(row.first, wanted)]
        problems = [request.cards.cudnn_problem(version) for version in firsts or [wanted]]
        if all(problems):
            raise refuse_setting("cudnn", f"cuDNN {wanted}", str(problems[-1]))


def options(request: Request, toolkit: ToolkitChoice, favourite: str | None) -> Iterator[CudnnChoice | None]:
    """cuDNNs that fit, best first. `favourite` is the one that TensorFlow needs from the system, if any."""
    if request.settings.cudnn is False:
        yield None
        return
    state = request.machine.cudnn
    placed = state.placed.get(toolkit.path, {})

    def preference(install: CudnnInstall) -> tuple[object, ...]:
        # The one that the toolkit links to comes first.
        # A copy inside the toolkit does not count as linked, so it yields to a newer package that it hides.
        linked = placed.get("lib64/libcudnn.so") == install.files["lib64/libcudnn.so"]
        return linked, versions.key(install.version).release[:3], install.source != "manual"

    for install in sorted(state.installs, key=preference, reverse=True):
        choice = CudnnChoice(install.version, install.cuda, install.source, found_in=install.home)
        elsewhere = install.source == "manual" and install.home not in ("/usr", toolkit.path)
        if not elsewhere and not _problem(request, toolkit, choice):
            yield _finish(request, choice, "It is installed and fits")

    offered = [
        offer
        for offer in _offered(request, toolkit)
        if versions.matches(offer.version, request.settings.cudnn)
        and (request.settings.cudnn_archive or offer.cuda in (None, versions.major(toolkit.version)))
    ]
    offered.sort(key=lambda offer: _rank(offer, favourite), reverse=True)
    fitting = [offer for offer in offered if not _problem(request, toolkit, offer)]
    if not fitting:
        why = f" Against {offered[0].version}: {_problem(request, toolkit, offered[0])}." if offered else ""
        pinned = f" {request.settings.cudnn}" if isinstance(request.settings.cudnn, str) else ""
        usable = [one.version for one in _offered(request, toolkit) if not request.cards.cudnn_problem(one.version)]
        if pinned and usable and not offered:
            why = f" The nearest is {versions.nearest(pinned.strip(), usable)}."
        raise request.none_offered(
            f"No cuDNN{pinned} on offer fits CUDA {toolkit.version} and the cards.{why} "
            "Give an archive from NVIDIA's site as dlbox_cudnn_archive, or change dlbox_cudnn."
        )
    for offer in fitting:
        yield _finish(request, offer, f"It is the best fit for CUDA {toolkit.version} from {_SOURCES[offer.source]}")


def _offered(request: Request, toolkit: ToolkitChoice) -> list[CudnnChoice]:
    if request.settings.cudnn_archive:
        return [_archive(request)]
    major = versions.major(toolkit.version)
    published = catalog.cudnn_wheels(major)
    wanted = request.settings.cudnn
    if published and isinstance(wanted, str) and wanted.count(".") == 3 and wanted not in published:
        published.append(wanted)  # the catalog lists only the last of each series
    wheels = [CudnnChoice(version, major, "wheel") for version in published]
    return wheels if request.settings.cudnn_source == "wheel" else [*request.offers().cudnn, *wheels]


def _needs_pin(request: Request) -> bool:
    """Whether an upgrade of NVIDIA's debs could bring a cuDNN that will not do."""
    return bool(request.cards.cudnn_ceiling() or isinstance(request.settings.cudnn, str))


def _archive(request: Request) -> CudnnChoice:
    """The cuDNN in dlbox_cudnn_archive, as its file's name describes it."""
    own, foreign = ("sbsa", "x86_64|x64") if request.cards.on_arm else ("x86_64", "aarch64|arm64|sbsa")
    name = (request.settings.cudnn_archive or "").replace("\\", "/").rpartition("/")[2]
    new = re.search(r"-(?P<version>\d{1,4}(\.\d{1,4})+)_cuda(?P<cuda>\d{1,2})", name, re.ASCII)
    old = re.search(r"cudnn-(?P<cuda>\d{1,2})\.\d+-linux-x64-v(?P<version>\d{1,4}(\.\d{1,4})+)", name, re.ASCII)
    if other := re.search(rf"(?i){foreign}|jetson|tegra|ppc64le|windows", name):
        raise Conflict(f"dlbox_cudnn_archive is {name}, which is for {other[0]}. Take the one for linux-{own}.")
    if not (found := new or old):
        raise Conflict(
            f"dlbox_cudnn_archive is {name}, which does not tell its versions. Keep NVIDIA's name, "
            "such as cudnn-linux-x86_64-8.9.7.29_cuda12-archive.tar.xz."
        )
    return CudnnChoice(found["version"], int(found["cuda"]), "archive")


def _problem(request: Request, toolkit: ToolkitChoice, cudnn: CudnnChoice) -> str | None:
    settings, row = request.settings, catalog.cudnn_range(cudnn.version)
    if not versions.matches(cudnn.version, settings.cudnn):
        return f"dlbox_cudnn asks for {settings.cudnn}"
    if settings.cudnn_source not in (None, cudnn.source):
        return f"dlbox_cudnn_source asks for {settings.cudnn_source}"
    if settings.cudnn_archive and (cudnn.source, cudnn.version) != ("archive", _archive(request).version):
        return "dlbox_cudnn_archive names another"
    if (
        cudnn.source == "nvidia"
        and not settings.cudnn_source
        and _needs_pin(request)
        and vendors.owner(request.machine)
    ):
        return "the vendor's updates would replace it, and dlbox adds no pin there"
    if cudnn.cuda not in (None, versions.major(toolkit.version)):
        return f"it is built for CUDA {cudnn.cuda}"
    if row is None and not (cudnn.found_in or isinstance(settings.cudnn, str) or settings.cudnn_archive):
        return "dlbox does not know what it needs; set dlbox_cudnn to install it anyway"
    if row and not versions.between(toolkit.version, row.first_cuda, row.last_cuda):
        return f"it needs CUDA {row.first_cuda} to {row.last_cuda}"
    return request.cards.cudnn_problem(cudnn.version)


def _rank(cudnn: CudnnChoice, favourite: str | None) -> tuple[object, ...]:
    distance = abs(versions.major(cudnn.version) - versions.major(favourite or cudnn.version))
    return -distance, cudnn.source == "nvidia", cudnn.source == "wheel", versions.key(cudnn.version)


def _finish(request: Request, cudnn: CudnnChoice, reason: str) -> CudnnChoice:
    limit = request.cards.cudnn_ceiling()
    held = cudnn.source == "nvidia" and _needs_pin(request)
    return replace(cudnn, held=held, reason="; ".join(filter(None, (reason, limit))) + ".")
