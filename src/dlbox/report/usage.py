"""Who is on which card, and what waits for whom. `dlbox status`, the page and the metrics all start here."""

from dataclasses import asdict, dataclass
from typing import Any

from dlbox.checks.advice import next_boot_danger
from dlbox.checks.in_use import InUse, Whole, who_uses
from dlbox.durations import in_words
from dlbox.records.hardware import Gpu
from dlbox.records.health import CardState
from dlbox.records.people import Hold
from dlbox.records.status import HostStatus
from dlbox.records.usage import NEEDS_SUDO, Job
from dlbox.text import several
from dlbox.unknown import Unknown


@dataclass(frozen=True)
class CardUse:
    """One card. `index` is its number in nvidia-smi."""

    index: int
    gpu: Gpu
    state: CardState
    jobs: tuple[Job, ...]
    is_usable: bool
    may_be_loaded: bool

    @property
    def is_free(self) -> bool:
        return self.is_usable and not self.jobs and not self.may_be_loaded

    @property
    def cells(self) -> tuple[str, str, str]:
        """Its load, its memory and its temperature."""
        state = self.state
        used, total = state.memory_used_mib, self.gpu.memory_mib
        return (
            "" if state.load_percent is None else f"{state.load_percent}%",
            "" if used is None or not total else f"{used / 1024:.1f} of {total / 1024:.0f} GiB",
            "" if state.temperature_c is None else f"{state.temperature_c} C",
        )

    @property
    def lines(self) -> list[str]:
        """A line for each job, or one that says how the card stands."""
        if self.jobs:
            return [self._line(job) for job in self.jobs]
        if not self.is_usable:
            return ["no working driver runs it"]
        return ["free" if self.is_free else "in use"]

    def _memory_mib(self, job: Job) -> int | None:
        return sum(self.state.memory_by_process.get(pid) or 0 for pid in job.pids) or None

    def _line(self, job: Job) -> str:
        memory = self._memory_mib(job)
        parts = (
            job.user or "someone",
            job.seconds is not None and in_words(job.seconds),
            memory and f"{memory / 1024:.1f} GiB",
            job.container and f"in container {job.container}",
            f"{job.command or job.name} ({job.pid})",
            job.workers and f"with {len(job.workers)} more processes",
        )
        return ", ".join(part for part in parts if part)

    def to_json(self) -> dict[str, Any]:
        gpu, state = self.gpu, self.state
        jobs = [
            {key: asdict(job)[key] for key in ("pid", "user", "seconds", "command", "container")}
            | {"memory_mib": self._memory_mib(job), "workers": len(job.workers)}
            for job in self.jobs
        ]
        numbers = {key: getattr(state, key) for key in ("load_percent", "memory_used_mib", "temperature_c")}
        identity = {"index": self.index, "address": gpu.address, "uuid": gpu.uuid, "model": gpu.name}
        return identity | numbers | {"memory_mib": gpu.memory_mib, "free": self.is_free, "jobs": jobs}


def cards(status: HostStatus) -> list[CardUse]:
    states = {state.address: state for state in status.smi.cards}
    addresses, holders = {gpu.address for gpu in status.cards}, status.usage.holders
    use = who_uses(Whole.CARDS, status.usage)
    jobs = [user.job for user in use.users if user.job] if isinstance(use, InUse) else []

    def is_on(job: Job, index: int, gpu: Gpu) -> bool:
        # A job whose card is unknown might be on any.
        is_placed = any(card in addresses or card.removeprefix("/dev/nvidia").isdigit() for card in job.cards)
        return not is_placed or gpu.address in job.cards or f"/dev/nvidia{index}" in job.cards

    return [
        CardUse(
            index,
            gpu,
            states.get(gpu.address or "", CardState("")),
            tuple(job for job in jobs if is_on(job, index, gpu)),
            is_usable=gpu.address in states and not status.driver.is_mismatched,
            may_be_loaded=isinstance(holders, Unknown) or gpu.address in holders.loaded_cards,
        )
        for index, gpu in enumerate(status.cards)
    ]


def _reboot_blockers(status: HostStatus) -> list[str] | Unknown:
    """Whose work a reboot would break, each once. That includes whoever is changing the host's packages."""
    use, activity = who_uses(Whole.HOST, status.usage), status.usage.activity
    people = [user.brief for user in use.users] if isinstance(use, InUse) else []
    if isinstance(activity, Unknown):
        return people or activity
    if activity.dpkg or activity.changing or activity.run_pid:
        people.append(activity.dpkg or "a run of dlbox")
    return use if isinstance(use, Unknown) and not people else list(dict.fromkeys(people))


def _has_notice(status: HostStatus) -> bool:
    return not isinstance(status.usage.workload, Unknown) and bool(status.usage.workload.notice)


def _pending(status: HostStatus) -> str | None:
    state = status.driver
    if _has_notice(status):
        return "an update"
    if state.library and state.loaded != state.library:
        return f"a reboot into driver {state.library}"
    if state.newer_kernel:
        return f"a reboot into kernel {state.newer_kernel.release}"
    return "a reboot" if state.reboot_required else None


def holds(status: HostStatus) -> tuple[Hold, ...]:
    """The holds that are known to be in force. The summary says so if they could not be read."""
    return () if isinstance(status.usage.holds, Unknown) else status.usage.holds.in_force


def is_safe_to_reboot(status: HostStatus) -> bool:
    return _reboot_blockers(status) == [] and not next_boot_danger(status.driver, has_cards=bool(status.cards))


def summary(status: HostStatus) -> str:
    words = _summary(status) + ("; no CUDA program can start" if status.driver.is_mismatched else "")
    return f"{words}; nvidia-smi hangs" if status.smi.hung else words


def _summary(status: HostStatus) -> str:
    people, pending = _reboot_blockers(status), _pending(status)
    due = f"; {pending} is due" if pending else ""
    if _has_notice(status):
        due = "; an update waits, and `dlbox update --dry` says for what"
    if isinstance(people, list) and people:
        listed = several(people, 4 + len(holds(status)))
        return f"{pending} waits for {listed}" if pending else f"in use by {listed}"
    if isinstance(people, Unknown) and people != NEEDS_SUDO:
        return f"not known to be idle, since {people}{due}"
    if danger := next_boot_danger(status.driver, has_cards=bool(status.cards)):
        return f"idle, but do not reboot: {danger}. See `dlbox doctor`"
    return f"idle, as far as this user can see{due}" if people == NEEDS_SUDO else f"idle, safe to reboot{due}"


def to_json(status: HostStatus, *, only_free: bool = False) -> dict[str, Any]:
    shown = [use.to_json() for use in cards(status) if use.is_free or not only_free]
    held = [
        {"id": one.name, "user": one.user, "reason": one.reason, "until": one.until.isoformat(), "pid": one.pid}
        for one in holds(status)
    ]
    return {"summary": summary(status), "safe_to_reboot": is_safe_to_reboot(status), "cards": shown, "holds": held}
