"""Where a project lies on a host and whose it is. Everything in it is done as that user."""

import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dlbox import settings, versions
from dlbox.errors import HostError
from dlbox.plan.stack import Stack, ToolkitChoice
from dlbox.records.system import ScriptResult
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Later
from dlbox.steps import venvs
from dlbox.steps.context import Context, Declared, Step
from dlbox.unknown import Cause, Unknown, Unreadable, required

# What project/as-owner.sh prints once it is there.
_IN_THE_HOME = "in the home"
_MODES = ("check", "apply")


@dataclass(frozen=True)
class ProjectPlace:
    host: Context
    user: str
    root: str
    # Outside the repository: the environment, the activation script, secrets, and what each build was built from.
    state: str
    cuda: str | None

    def path(self, relative: str) -> str:
        """The whole path for one that is relative to the project's root. $ENV stands for its Python environment."""
        return posixpath.normpath(posixpath.join(self.root, re.sub(r"^\$ENV\b", lambda _: self.env, relative)))

    @property
    def env(self) -> str:
        return f"{self.state}/env"

    @property
    def activation(self) -> str:
        return f"{self.state}/activate.sh"

    @property
    def stack(self) -> Stack:
        stack = self.host.stack
        if stack is None:
            raise HostError("The project needs CUDA, and there is no NVIDIA card here for this host to use.")
        return stack

    @property
    def toolkit(self) -> ToolkitChoice:
        wanted = ".".join(self.cuda.split(".")[:2]) if self.cuda else self.stack.toolkit.version
        if not self.stack.toolkits:
            raise HostError("The project needs CUDA, and dlbox_cuda is False.")
        return next(one for one in self.stack.toolkits if versions.matches(one.version, wanted))

    def _as_owner(self, script: Script) -> Script:
        return Script("project/as-owner", owner=self.user, script=venvs.online(self.host, script))

    def run(self, script: Script) -> ScriptResult:
        """Run a script that only looks, as the owner. It raises Unreadable if it cannot even enter their home."""
        what = f"the files of {self.user} in {self.root}"
        return required(self.host.lookups.result_of(what, self._as_owner(script), _IN_THE_HOME))

    def look(self, question: str, path: str) -> str:
        """The answer of project/look.sh, which is "" if there is nothing at the path."""
        result = self.run(Script("project/look", question=question, path=path))
        if not result.succeeded:
            raise Unreadable(Unknown(path, Cause.FAILED, f"{self.user} cannot read it"))
        return result.output

    def exists(self, path: str) -> bool:
        return bool(self.look("exists", path))

    def ensure(
        self,
        description: str,
        script: Script,
        *,
        needs_uv: bool = False,
        around: Callable[[Script], Script] = lambda script: script,
    ) -> Action:
        """
        The action that applies a script of remote/project, which is due unless the script's check succeeds. The script
        is given its `mode` here, and `around` may then wrap it in another.
        """
        check, apply = (around(Script(script.name, *script.items, **dict(script.named), mode=one)) for one in _MODES)
        uv = venvs.online(self.host, Script("change/uv")) if needs_uv else None
        # The script's name will do as a key, since no block runs one script twice.
        key = script.name
        is_due = not self.run(check).succeeded
        return Action(key, description, in_turn(uv, self._as_owner(apply)), due=is_due, once=True, irreversible=True)


@dataclass(frozen=True)
class Project:
    name: str
    user: str | None
    root: str | None
    cuda: str | None

    def step(
        self, title: str, block: Callable[[ProjectPlace], Iterable[Declared]], installs: tuple[str, ...] = ()
    ) -> Step:
        name = f"project-{re.sub('[^A-Za-z0-9]+', '-', self.name)}"

        def declare(host: Context) -> Iterable[Declared]:
            if not re.fullmatch(r"\w[\w.-]*", self.name, re.ASCII):
                raise HostError(f"{self.name!r} cannot name a project: use letters, digits, dots and hyphens.")
            cuda, account = settings.value("cuda", self.cuda), required(host.lookups.account(self.user))
            if account is None and host.after_others:
                return [Later(f"{title[0].lower()}{title[1:]}, once the user {self.user} exists")]
            if account is None:
                raise HostError(f"There is no user {self.user} here to own the project {self.name}.")
            user, home = account.name, account.home
            root = posixpath.normpath(posixpath.join(home, (self.root or self.name).removeprefix("~/")))
            declared = block(ProjectPlace(host, user, root, f"{home}/.local/share/dlbox/projects/{self.name}", cuda))
            # What is in place now may not be once an earlier block has made its change.
            unsure = host.expects(name, "toolkit")
            return (
                Later(one.description) if unsure and isinstance(one, Action) and not one.due else one
                for one in declared
            )

        return Step(name, f"{self.name}: {title}", declare, installs=installs, extra_cuda=self.cuda)
