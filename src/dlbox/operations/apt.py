"""apt transactions that are simulated first, install and remove together, and wait for the lock."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from shlex import join, quote

from dlbox import paths
from dlbox.facts.base import Probe
from dlbox.operations import files, rollback
from dlbox.operations.shell import Change, HostError, Shell
from dlbox.text import printable

# needrestart would restart services under running jobs.
_ENVIRONMENT = "export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 APT_LISTCHANGES_FRONTEND=none\n"
_OPTIONS = (
    "-y -q --no-install-recommends --allow-downgrades -o Acquire::Retries=3 -o DPkg::Lock::Timeout=1800 "
    "-o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "
    # Solver 3 would rather fail than replace a package that someone asked for. Each caller vets the removals.
    "-o APT::Solver::RemoveManual=true"
)

# Another apt may hold the lock on the lists, which no option waits for. A source that is down does not
# stop the run: if it matters, the simulation that follows fails.
UPDATE = Change(
    "refresh apt's package lists",
    """
for attempt in $(seq 180); do
    said=$(apt-get -q --allow-releaseinfo-change update 2>&1) || true
    echo "$said"
    case $said in *"Could not get lock"*) sleep 5 ;; *) break ;; esac
done
""",
)
# A package that cannot be configured is left for the transaction, which may well replace it.
FINISH_DPKG = Change(
    "finish an interrupted dpkg run",
    f"{_ENVIRONMENT}dpkg --force-confdef --force-confold --configure -a || true",
)


@dataclass(frozen=True)
class Outcome:
    installs: Mapping[str, str]
    removals: Sequence[str]


@dataclass(frozen=True)
class Transaction:
    """
    `pins` stand in for files of /etc/apt/preferences.d while apt runs, so a failure leaves the old pins.

        transaction = Transaction("toolkit", ["cuda-toolkit-12-9"])
        if not transaction.simulate(shell).removals:
            yield transaction.change("install CUDA 12.9")
    """

    name: str
    install: Sequence[str]
    remove: Sequence[str] = ()
    pins: Mapping[str, bytes | None] = field(default_factory=dict)
    # The version of gcc that `cc` means while it runs, for DKMS.
    gcc: int | None = None
    # Shell to run once the packages are downloaded.
    before: str = ""
    undoable: bool = False
    verb: str = "install"
    # Packages to mark afterwards as installed only for another's sake, and as wanted for their own.
    automatic: Sequence[str] = ()
    manual: Sequence[str] = ()
    # Whether a package may take over a file of another, which does not say that it is replaced.
    overwrite: bool = False

    def simulate(self, shell: Shell) -> Outcome:
        probe = Probe("simulation", f'{self._setup()}apt -s 2>&1; echo "status $?"')
        text = shell.read(probe).text(probe)
        if not text.rstrip().endswith("status 0"):
            lines = [line.strip() for line in text.split("\n") if re.match(r"E:|\s.*(Depends|Conflicts|Breaks)", line)]
            detail = "".join(f"\n    {printable(line)}" for line in lines[:12])
            raise HostError(f"apt cannot {' '.join([self.verb, *self.install])}. No package was changed.{detail}")
        return Outcome(
            dict(re.findall(r"^Inst ([^\s:]+)\S* (?:\[\S+\] )?\((\S+)", text, re.MULTILINE)),
            re.findall(r"^(?:Remv|Purg) ([^\s:]+)", text, re.MULTILINE),
        )

    def download(self) -> str:
        """Shell that fetches the packages into dlbox's cache. It does not need dpkg's lock."""
        return f"""{self._setup()}
cache={paths.CACHE}/apt/{quote(self.name)}; mkdir -p "$cache/partial"
(flock 8; apt --download-only -o Debug::NoLocking=1 -o Dir::Cache::archives="$cache") 8>"$cache.lock"
"""

    def change(self, description: str, after: str = "") -> Change:
        # Several hosts may share the cache, and apt locks the folder that it installs from: hence the links.
        script = f"""
mkdir -p "$scratch/archives/partial" "$scratch/bin"
find "$cache" -maxdepth 1 -name '*.deb' -exec ln -s -t "$scratch/archives" {{}} +
{f'for name in cc gcc; do ln -s /usr/bin/gcc-{self.gcc} "$scratch/bin/$name"; done' if self.gcc else ""}
PATH=$scratch/bin:$PATH
compiler_errors() {{
    find /var/lib/dkms -name make.log -mmin -60 -path '*nvidia*/build/*' -exec grep -Hm 3 -iE 'error[: ]' {{}} + \\
        2>/dev/null || true
}}
{self.before}
apt -o Dir::Cache::archives="$scratch/archives" -o DPkg::Path="$scratch/bin:/usr/sbin:/usr/bin:/sbin:/bin" ||
    {{ compiler_errors; exit 1; }}
{after}
{f"apt-mark auto {join(self.automatic)}" if self.automatic else ""}
{f"apt-mark manual {join(self.manual)}" if self.manual else ""}
mountpoint -q {paths.CACHE} || rm -rf "$cache"
"""
        if self.undoable:
            script = rollback.undoable(script, f"{paths.LOGS}/rollback.log")
        return Change(description, self.download() + script)

    def _setup(self) -> str:
        script = f"""{_ENVIRONMENT}
scratch=$(mktemp -d -p /var/tmp); trap 'rm -rf "$scratch"' EXIT; chmod 755 "$scratch"
cp -rL /etc/apt/preferences.d "$scratch/pins" || mkdir -p "$scratch/pins"
cd "$scratch"
"""
        for path, content in self.pins.items():
            name = f"pins/{path.rpartition('/')[2]}"
            script += f"rm -f {quote(name)}\n" if content is None else files.write(name, content)
        packages = join([*self.install, *(f"{name}-" for name in self.remove)])
        options = _OPTIONS + " -o Dpkg::Options::=--force-overwrite" * self.overwrite
        command = f'apt-get {options} -o Dir::Etc::PreferencesParts="$scratch/pins" "$@" {self.verb} -- {packages}'
        return f"{script}cd /\napt() {{ {command}; }}\n"
