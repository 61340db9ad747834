"""Who is on which card, and what waits for whom. `dlbox status`, the page and the metrics all start here."""

from dataclasses import asdict, dataclass
from typing import Any

from dlbox.health import CardState
from dlbox.machine import Gpu, Job, Machine
from dlbox.text import duration

# An idle card's screen may take a little of its memory, but none of its time.
_IDLE_PERCENT = 10


@dataclass(frozen=True)
class Use:
    """One card. `index` is its number in nvidia-smi."""

    index: int
    gpu: Gpu
    state: CardState
    jobs: tuple[Job, ...]
    is_usable: bool

    @property
    def is_free(self) -> bool:
        return self.is_usable and not self.jobs and (self.state.load_percent or 0) < _IDLE_PERCENT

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
        """One for each job."""
        idle = "free" if self.is_free else "in use" if self.is_usable else "the driver does not run it"
        return [self._line(job) for job in self.jobs] or [idle]

    def _line(self, job: Job) -> str:
        memory = self.state.memory_by_process.get(job.pid)
        parts = (
            job.user or "someone",
            job.seconds is not None and duration(job.seconds),
            memory and f"{memory / 1024:.1f} GiB",
            job.container and f"in container {job.container}",
            f"{job.command or job.name} ({job.pid})",
        )
        return ", ".join(part for part in parts if part)

    def to_json(self) -> dict[str, Any]:
        gpu, state = self.gpu, self.state
        jobs = [
            {key: asdict(job)[key] for key in ("pid", "user", "seconds", "command", "container")}
            | {"memory_mib": state.memory_by_process.get(job.pid)}
            for job in self.jobs
        ]
        numbers = {key: getattr(state, key) for key in ("load_percent", "memory_used_mib", "temperature_c")}
        identity = {"index": self.index, "address": gpu.address, "uuid": gpu.uuid, "model": gpu.name}
        return identity | numbers | {"memory_mib": gpu.memory_mib, "free": self.is_free, "jobs": jobs}


def cards(machine: Machine) -> list[Use]:
    states = {state.address: state for state in machine.health.cards}
    addresses = {gpu.address for gpu in machine.cards}

    def is_on(job: Job, index: int, gpu: Gpu) -> bool:
        # A job whose card is unknown might be on any.
        is_placed = any(card in addresses or card.removeprefix("/dev/nvidia").isdigit() for card in job.cards)
        return not is_placed or gpu.address in job.cards or f"/dev/nvidia{index}" in job.cards

    return [
        Use(
            index,
            gpu,
            states.get(gpu.address or "", CardState("")),
            tuple(job for job in machine.jobs if is_on(job, index, gpu)),
            gpu.address in states,
        )
        for index, gpu in enumerate(machine.cards)
    ]


def in_the_way(machine: Machine) -> list[str]:
    """Whose work a reboot would break, each once."""
    holders = [f"{job.user or 'someone'}'s {job.name}" for job in machine.holders]
    known = [f"({job.pid}," for job in machine.holders] + [f"container {job.container}" for job in machine.holders]
    others = [one for one in machine.workload.others if not any(part in one for part in known)]
    unnamed = [f"whatever runs on card {use.index}" for use in cards(machine) if use.lines == ["in use"]]
    activity = machine.activity
    changing = activity.dpkg or ("a run of dlbox" if activity.changing or activity.run_pid else None)
    return list(dict.fromkeys(filter(None, [*holders, *others, *unnamed, changing])))


def _pending(machine: Machine) -> str | None:
    state = machine.driver
    if machine.workload.update_waits:
        return "an update"
    if state.library and state.loaded != state.library:
        return f"a reboot into driver {state.library}"
    if state.newer_kernel:
        return f"a reboot into kernel {state.newer_kernel.release}"
    return "a reboot" if state.reboot_required else None


def _would_lose_driver(machine: Machine) -> bool:
    kernel, library = machine.driver.next_kernel, machine.driver.library
    return bool(
        machine.cards and library and kernel and (not kernel.module or kernel.module.version not in (None, library))
    )


def is_safe_to_reboot(machine: Machine) -> bool:
    return not (in_the_way(machine) or _would_lose_driver(machine) or machine.workload.is_limited)


def summary(machine: Machine) -> str:
    people, pending = in_the_way(machine), _pending(machine)
    named = ", ".join(people[:4]) + (f" and {len(people) - 4} more" if len(people) > 4 else "")
    if people:
        words = f"{pending} waits for {named}" if pending else f"in use by {named}"
    elif _would_lose_driver(machine):
        words = "idle, but do not reboot: the next boot would have no driver. See dlbox doctor"
    else:
        words = "idle, as far as this user can see" if machine.workload.is_limited else "idle, safe to reboot"
        words += f"; {pending} is due" if pending else ""
    return words + "; nvidia-smi hangs" * machine.health.smi_hung


def to_json(machine: Machine, *, only_free: bool = False) -> dict[str, Any]:
    shown = [use.to_json() for use in cards(machine) if use.is_free or not only_free]
    return {"summary": summary(machine), "safe_to_reboot": is_safe_to_reboot(machine), "cards": shown}
