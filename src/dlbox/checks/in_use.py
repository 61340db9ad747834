"""The one answer to "is it in use?", for a deploy, an undo, a prune, an update and the status alike."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from dlbox import paths
from dlbox.records.machine import Machine
from dlbox.records.usage import Holders, Job, Reference, Usage, Via
from dlbox.text import several
from dlbox.unknown import Cause, Unknown, required


class Whole(Enum):
    """What can be in use, other than a `Place`."""

    # In use by jobs, which a change of the stack's libraries would break.
    CARDS = "the cards"
    # Held by a user who wants it to stay as it is.
    STACK = "the stack"
    # In use by Slurm's jobs, or open to new ones.
    SLURM = "the Slurm node"
    # In use by those three, or by whatever may start a job at any moment.
    DRIVER = "the driver"
    # In use by anyone whose work a reboot would end.
    HOST = "the host"


BY_PROCESSES = frozenset({Via.OPEN, Via.COMMAND, Via.VARIABLE})


@dataclass(frozen=True)
class Place:
    """A folder or a link, and the kinds of use that count for it."""

    path: str
    uses: frozenset[Via] = frozenset(Via)
    # Whether it is the link itself that is meant, and not the folder that it leads to.
    is_link: bool = False
    # Whether people name it in their own scripts, as they do a toolkit. A home that cannot be read may then use it.
    is_named_in_homes: bool = False
    # The ends of the paths of links that do not count, since whoever asks takes those away as well.
    own_links: tuple[str, ...] = ()


@dataclass(frozen=True)
class User:
    """Someone or something that uses it. `brief` is for a line of the status, and `words` for a message."""

    words: str
    brief: str
    via: Via | None = None
    job: Job | None = None

    @property
    def ends_by_itself(self) -> bool:
        return self.via is None or self.via in BY_PROCESSES


@dataclass(frozen=True)
class Free:
    """Nothing uses it, and everything that could was seen."""


@dataclass(frozen=True)
class InUse:
    users: tuple[User, ...]

    def __str__(self) -> str:
        return several([user.words for user in self.users])

    @property
    def ends_by_itself(self) -> bool:
        return all(user.ends_by_itself for user in self.users)


Use = Free | InUse | Unknown


def who_uses(subject: Whole | Place, usage: Usage) -> Use:
    """
    Tell whether something is in use, and by whom. One user that is seen settles it. Otherwise anything that could not
    be seen leaves it unknown.
    """
    if isinstance(subject, Place):
        found = list(_of_place(subject, usage))
    else:
        found = [user for users_of in _USERS_OF[subject] for user in users_of(usage)]
    if users := tuple(dict.fromkeys(one for one in found if isinstance(one, User))):
        return InUse(users)
    return next((one for one in found if isinstance(one, Unknown)), Free())


def jobs_on(machine: Machine) -> InUse | None:
    """The jobs on a host's cards, or None if there are none. If that cannot be told, it raises Unreadable."""
    use = required(who_uses(Whole.CARDS, machine.usage))
    return use if isinstance(use, InUse) else None


def once_jobs_end(machine: Machine) -> str:
    """Words that put some advice off until the jobs have finished, if any are seen."""
    use = who_uses(Whole.CARDS, machine.usage)
    return f" once {use} has finished" if isinstance(use, InUse) else ""


def _holder(job: Job) -> User:
    return User(str(job), f"{job.user or 'someone'}'s {job.name}", job=job)


def _of_cards(usage: Usage) -> Iterator[User | Unknown]:
    if isinstance(usage.holders, Unknown):
        yield usage.holders
        return
    yield from (_holder(job) for job in usage.holders.jobs if job.computes)
    if usage.holders.gap is not None:
        yield usage.holders.gap


def _of_stack(usage: Usage) -> Iterator[User | Unknown]:
    if isinstance(usage.holds, Unknown):
        yield usage.holds
        return
    yield from (User(str(hold), str(hold)) for hold in usage.holds.in_force)


def _of_slurm(usage: Usage) -> Iterator[User | Unknown]:
    node = usage.workload if isinstance(usage.workload, Unknown) else usage.workload.slurm
    if isinstance(node, Unknown):
        yield node
    elif node:
        yield from (User(job, job) for job in node.jobs)
        if not (node.jobs or node.is_drained):
            yield User("Slurm, which may start a job until `dlbox update` drains the node", "Slurm")


def _of_coming_jobs(usage: Usage) -> Iterator[User | Unknown]:
    if not isinstance(usage.workload, Unknown):
        jobs = () if isinstance(usage.holders, Unknown) else usage.holders.jobs
        coming = (work for work in usage.workload.work if not any(work.pid in job.pids for job in jobs))
        yield from (User(work.words, work.words) for work in coming if work.starts_jobs)


def _of_host(usage: Usage) -> Iterator[User | Unknown]:
    yield from (part for part in (usage.holders, usage.workload) if isinstance(part, Unknown))
    holders = Holders() if isinstance(usage.holders, Unknown) else usage.holders
    yield from map(_holder, holders.jobs)
    pids = {*holders.system_pids, *(pid for job in holders.jobs for pid in job.pids)}
    containers = {job.container for job in holders.jobs if job.container}
    for work in () if isinstance(usage.workload, Unknown) else usage.workload.work:
        if work.pid not in pids and work.container not in containers:
            yield User(work.words, work.words)
    if not holders.jobs:
        words = (f"whatever runs on the card at {address.removeprefix('0000:')}" for address in holders.loaded_cards)
        yield from (User(one, one) for one in words)
    if holders.gap is not None:
        yield holders.gap


_USERS_OF = {
    Whole.CARDS: (_of_cards,),
    Whole.STACK: (_of_stack,),
    Whole.SLURM: (_of_slurm,),
    Whole.DRIVER: (_of_stack, _of_cards, _of_coming_jobs, _of_slurm),
    Whole.HOST: (_of_stack, _of_host, _of_slurm),
}


def _of_place(place: Place, usage: Usage) -> Iterator[User | Unknown]:
    """The users of a folder or a link, and whatever could not be searched for them."""
    references = usage.references
    if isinstance(references, Unknown):
        yield references
        return
    identity = (references.itself if place.is_link else references.target).get(place.path)
    if identity is None:
        yield Unknown(f"what {place.path} is", Cause.FAILED)
        return
    is_default_link = place.path == paths.CUDA and place.is_link
    default_link = references.itself.get(paths.CUDA)
    if is_default_link or default_link == references.target.get(paths.CUDA):
        default_link = None
    jobs = () if isinstance(usage.holders, Unknown) else usage.holders.jobs
    for one in references.found:
        # A setting that names /usr/local/cuda means whichever toolkit is the default, and not this one.
        follows_default = one.via in _SETTINGS and default_link in one.leads_through
        job = next((job for job in jobs if one.pid in job.pids), None)
        counts = one.via in place.uses or (job is not None and job.computes)
        is_own = one.via is Via.LINK and one.holder.endswith(place.own_links)
        if (
            counts
            and not is_own
            and identity in one.leads_through
            and identity not in one.lies_in
            and not follows_default
        ):
            yield replace(_holder(job), via=Via.OPEN) if job else _user_of(one)
    yield from references.unseen_processes
    if place.is_named_in_homes:
        yield from references.unseen_homes
    lost = references.unseen_environments.get(place.path.rpartition("/")[2])
    if Via.ENVIRONMENT in place.uses and lost is not None:
        yield lost


_SETTINGS = (Via.VARIABLE, Via.LOGIN_SCRIPT, Via.PROJECT)
_WORDS = {
    Via.LINK: "the link {}",
    Via.MOUNT: "the filesystem that is mounted on {}",
    Via.ENVIRONMENT: "a user's own environment, {}",
    Via.LOGIN_SCRIPT: "a login script, {}",
    Via.PROJECT: "a project, {}",
}


def _user_of(reference: Reference) -> User:
    if reference.pid is None:
        words = _WORDS[reference.via].format(reference.holder)
        return User(words, words, reference.via)
    words = f"a running program, {reference.holder} ({reference.pid})"
    return User(words, words, Via.OPEN)
