"""Where a project lies on a host and whose it is. Everything in it is done as that user."""

import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dlbox import settings, versions
from dlbox.errors import HostError
from dlbox.plan.stack import Stack, ToolkitChoice
from dlbox.remote.probe import Probe
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Later
from dlbox.steps import venvs
from dlbox.steps.context import Context, Declared, Step


@dataclass(frozen=True)
class Place:
    host: Context
    user: str
    root: str
    # Outside the repository: the environment, the activation script, secrets, and what each build was built from.
    state: str
    cuda: str | None

    def path(self, relative: str) -> str:
        """$ENV stands for the project's Python environment."""
        return posixpath.normpath(posixpath.join(self.root, re.sub(r"^\$ENV\b", lambda _: self.env, relative)))

    @property
    def env(self) -> str:
        return f"{self.state}/env"

    @property
    def activation(self) -> str:
        return f"{self.state}/activate.sh"

    @property
    def stack(self) -> Stack:
        stack = self.host.lookups.stack(self.cuda)
        if stack is None:
            raise HostError("The project needs CUDA, and there is no NVIDIA card here for this host to use.")
        return stack

    @property
    def toolkit(self) -> ToolkitChoice:
        wanted = ".".join(self.cuda.split(".")[:2]) if self.cuda else None
        return next(one for one in self.stack.toolkits if versions.matches(one.version, wanted))

    def _as_owner(self, name: str, *arguments: str | int | None) -> Script:
        return Script("project/as-owner", self.user, venvs.online(self.host, Script(f"project/{name}", *arguments)))

    def ask(self, name: str, *arguments: str | int | None) -> str | None:
        """What a script of remote/project prints, or None if it fails."""
        said = self.host.lookups.answer(Probe("script", (self._as_owner(name, *arguments),), extra_seconds=120))
        printed, _, last = said.rpartition("\n")
        return printed.strip() if last == "yes" else None

    def exists(self, path: str) -> bool:
        return self.ask("look", "exists", path) is not None

    def ensure(self, description: str, name: str, *arguments: str | int | None, needs_uv: bool = False) -> Action:
        """A script of remote/project, which is applied unless its check succeeds."""
        uv = venvs.online(self.host, Script("change/uv")) if needs_uv else None
        script = in_turn(uv, self._as_owner(name, "apply", *arguments))
        return Action(
            description, script, due=self.ask(name, "check", *arguments) is None, once=True, irreversible=True
        )


@dataclass(frozen=True)
class Project:
    name: str
    user: str | None
    root: str | None
    cuda: str | None

    def step(self, title: str, block: Callable[[Place], Iterable[Declared]], installs: tuple[str, ...] = ()) -> Step:
        name = f"project-{re.sub('[^A-Za-z0-9]+', '-', self.name)}"

        def declare(host: Context) -> Iterable[Declared]:
            if not re.fullmatch(r"\w[\w.-]*", self.name, re.ASCII):
                raise HostError(f"{self.name!r} cannot name a project: use letters, digits, dots and hyphens.")
            cuda, account = settings.value("cuda", self.cuda), host.lookups.account(self.user)
            if account is None and host.after_others:
                return [Later(f"{title[0].lower()}{title[1:]}, once the user {self.user} exists")]
            if account is None:
                raise HostError(f"There is no user {self.user} here to own the project {self.name}.")
            user, home = account
            root = posixpath.normpath(posixpath.join(home, (self.root or self.name).removeprefix("~/")))
            declared = block(Place(host, user, root, f"{home}/.local/share/dlbox/projects/{self.name}", cuda))
            # What is in place now may not be once an earlier block has made its change.
            unsure = host.expects(name, "toolkit")
            return (
                Later(one.description) if unsure and isinstance(one, Action) and not one.due else one
                for one in declared
            )

        return Step(name, f"{self.name}: {title}", declare, installs=installs)
