"""Where a project lies on a host and whose it is. Everything in it is done as that user."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from shlex import quote

from dlbox import versions
from dlbox.deploys._session import Session
from dlbox.facts.base import Probe
from dlbox.operations.shell import Change, HostError
from dlbox.plan.stack import Stack, ToolkitChoice


@dataclass(frozen=True)
class Place:
    session: Session
    user: str
    root: str
    # Outside the repository: the environment, the activation script, secrets, and what each build was built from.
    state: str
    cuda: str | None

    @classmethod
    def find(cls, session: Session, name: str, user: str | None, root: str | None, cuda: str | None) -> "Place":
        if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            raise HostError(f"{name!r} cannot name a project: use letters, digits, dots and hyphens.")
        probe = Probe("owner", f"getent passwd -- {quote(user) if user else '${SUDO_USER:-root}'}")
        entry = session.shell.read(probe).text(probe).strip().split(":")
        if len(entry) != 7:
            raise HostError(f"There is no user {user} here to own the project {name}.")
        home = entry[5]
        folder = posixpath.normpath(posixpath.join(home, (root or name).removeprefix("~/")))
        return cls(session, entry[0], folder, f"{home}/.local/share/dlbox/projects/{name}", cuda)

    def path(self, relative: str) -> str:
        """$ENV stands for the project's Python environment."""
        return posixpath.normpath(posixpath.join(self.root, re.sub(r"^\$ENV\b", lambda _: self.env, relative)))

    @property
    def env(self) -> str:
        return f"{self.state}/env"

    @property
    def stack(self) -> Stack:
        if self.cuda:
            self.session.also_plan_for(self.cuda)
        if self.session.stack is None:
            raise HostError("The project needs CUDA, and there is no NVIDIA card here for this host to use.")
        return self.session.stack

    @property
    def toolkit(self) -> ToolkitChoice:
        wanted = ".".join(self.cuda.split(".")[:2]) if self.cuda else None
        return next(one for one in self.stack.toolkits if versions.matches(one.version, wanted))

    def as_owner(self, script: str) -> str:
        """The script goes through a pipe, so that no secret in it is on a command line."""
        whole = f"cd\n{self.session.uv.network()}\n{script}"
        return f"""printf %s {quote(whole)} | runuser -u {quote(self.user)} -- bash -ec 'eval "$(cat)" </dev/null'\n"""

    def ask(self, script: str) -> str:
        probe = Probe("project", self.as_owner(script), extra_seconds=120)
        return self.session.shell.read(probe).text(probe).strip()

    def ensure(self, description: str, check: str, script: str, as_root: str = "") -> Iterator[Change]:
        """Run `script`, after `as_root`, unless every command of `check` succeeds."""
        if not self.ask(f"{check}\necho; echo done").endswith("done"):
            yield Change(description, as_root + self.as_owner(script))
