"""One sandbox host: make, start, stop and remove it."""

import atexit
import fcntl
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dlbox.sandbox import SandboxError, hardware, image

_TOOLS = {
    "unshare": "util-linux",
    "pivot_root": "util-linux",
    "mount": "mount",
    "ssh-keygen": "openssh-client",
}
_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_FORMAT = 1
_SSHD_CONFIG = """\
ListenAddress 127.0.0.1
HostKey /etc/ssh/sandbox_host_key
AuthorizedKeysFile /etc/ssh/sandbox_authorized_keys
AuthenticationMethods publickey
PrintMotd no
Subsystem sftp internal-sftp
"""


def require_support() -> None:
    if not sys.platform.startswith("linux"):
        raise SandboxError("The sandbox needs Linux, for its namespaces and overlayfs.")
    if os.geteuid() != 0:
        raise SandboxError("The sandbox needs root, to mount a filesystem. Run the command with sudo.")
    missing = sorted({package for tool, package in _TOOLS.items() if not shutil.which(tool, path=_PATH)})
    if missing:
        raise SandboxError(f"The sandbox needs these packages: apt install {' '.join(missing)}")


class Sandbox:
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,62}", name):
            raise SandboxError(f"{name!r} cannot name a host: use letters, digits and hyphens.")
        self.name = name
        self.folder = image.state_dir() / "hosts" / name
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    def all(cls) -> list["Sandbox"]:
        return [cls(path.parent.name) for path in sorted(image.state_dir().glob("hosts/*/host.json"))]

    @property
    def exists(self) -> bool:
        return (self.folder / "host.json").exists()

    @property
    def spec(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "host.json").read_text()))

    @property
    def running(self) -> bool:
        """Whether the host runs. That is told by the lock that it holds, so a stale PID file cannot mislead."""
        if not (self.folder / "running").exists():
            return False
        with (self.folder / "running").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    @property
    def port(self) -> int:
        return int((self.folder / "port").read_text())

    def ssh_command(self) -> list[str]:
        return ["ssh", "-F", str(self.folder / "ssh_config"), self.name]

    def start(
        self,
        release: str | None = None,
        profile: str | None = None,
        *,
        kernel: bool = True,
        tied: bool = False,
        say: Callable[[str], None] = print,
    ) -> None:
        """Start the host, making it first if need be. A `tied` host stops when this process ends."""
        require_support()
        image.state_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        with image.locked(self.folder.with_suffix(".lock")):
            if not self.exists:
                named = self.name if self.name in hardware.profiles() else hardware.DEFAULT
                self.create(release or image.DEFAULT, profile or named, kernel, say)
            for what, wanted in (("os", release), ("hardware", profile)):
                if wanted and wanted != self.spec[what]:
                    raise SandboxError(
                        f"Sandbox {self.name} exists with {what} {self.spec[what]}, not {wanted}. "
                        f"Choose another name, or run: dlbox sandbox rm {self.name}"
                    )
            if not self.running:
                self._boot(image.ensure(self.spec["os"], self.spec["kernel"], say), tied)

    def stop(self) -> None:
        if self.running:
            os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
            deadline = time.monotonic() + 120
            while self.running:
                if time.monotonic() > deadline:
                    raise SandboxError(f"Sandbox {self.name} did not stop within 2 minutes.")
                time.sleep(0.02)
        if self._process:
            atexit.unregister(self.stop)
            self._process.communicate()
            self._process = None

    def remove(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)
        self.folder.with_suffix(".lock").unlink(missing_ok=True)

    def create(self, release: str, profile: str, kernel: bool, say: Callable[[str], None] = print) -> None:
        """Write a new host's disk, keys and hardware, without starting it."""
        if release not in image.RELEASES:
            raise SandboxError(f"The sandbox has no OS {release!r}. Choose from: {', '.join(image.RELEASES)}.")
        hardware.profile(profile)
        image.ensure(release, kernel, say)
        shutil.rmtree(self.folder, ignore_errors=True)
        for folder in ("work", "root"):
            (self.folder / folder).mkdir(parents=True)
        hardware.write_sysfs(self.folder / "sys", profile)
        for key in ("key", "host_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True)

        contents = {
            "etc/hostname": f"{self.name}\n",
            "etc/hosts": f"127.0.0.1 localhost {self.name}\n",
            "etc/resolv.conf": Path("/etc/resolv.conf").read_text(),
            "etc/ssh/sandbox_config": _SSHD_CONFIG,
            "etc/ssh/sandbox_authorized_keys": (self.folder / "key.pub").read_text(),
            "etc/ssh/sandbox_host_key": (self.folder / "host_key").read_text(),
        }
        if bundle := image.ca_bundle():
            # The second copy survives update-ca-certificates.
            contents["etc/ssl/certs/ca-certificates.crt"] = bundle.read_text()
            contents["usr/local/share/ca-certificates/controller.crt"] = bundle.read_text()
        upper = self.folder / "upper"
        for name, text in contents.items():
            (upper / name).parent.mkdir(parents=True, exist_ok=True)
            (upper / name).write_text(text)
        for path in (upper, *upper.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o600 if path.name == "sandbox_host_key" else 0o644)
        spec = {"format": _FORMAT, "os": release, "hardware": profile, "kernel": kernel}
        (self.folder / "host.json").write_text(json.dumps(spec))

    def _boot(self, root: Path, tied: bool) -> None:
        downloads = image.state_dir() / "downloads"
        downloads.mkdir(exist_ok=True)
        downloads.chmod(0o755)
        for _ in range(3):  # another program can take the port before sshd does
            port = self._assign_port()
            log = self.folder / "boot.log"
            with (self.folder / "running").open("w") as lock, log.open("w") as output:
                fcntl.flock(lock, fcntl.LOCK_EX)
                self._process = subprocess.Popen(
                    [
                        *("unshare", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"),
                        *("sh", str(Path(__file__).with_name("boot.sh")), str(self.folder), str(root)),
                        *(str(downloads), self.name, str(port), "tied" if tied else "kept"),
                    ],
                    stdin=subprocess.PIPE if tied else subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[lock.fileno()],
                    env={"PATH": _PATH},
                    start_new_session=True,
                    umask=0o022,
                )
            while self._process.poll() is None:
                if "ready" in log.read_text().splitlines() and _listening(port):
                    if tied:
                        atexit.register(self.stop)
                    return
                time.sleep(0.02)
        raise SandboxError(
            f"Sandbox {self.name} did not start: {log.read_text().strip()}\n"
            "It needs mount and PID namespaces (in a container: --privileged), and DLBOX_SANDBOX_DIR "
            "on a filesystem that overlayfs can write to, such as ext4, xfs or btrfs."
        )

    def _assign_port(self) -> int:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        host_key = (self.folder / "host_key.pub").read_text()
        (self.folder / "port").write_text(str(port))
        (self.folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
        (self.folder / "ssh_config").write_text(
            f"Host {self.name}\n  HostName 127.0.0.1\n  Port {port}\n  User {image.USER}\n  IdentitiesOnly yes\n"
            f'  IdentityFile "{self.folder}/key"\n  UserKnownHostsFile "{self.folder}/known_hosts"\n'
            # The default exchange takes a quarter of a second, which adds up over a test's many logins.
            "  KexAlgorithms curve25519-sha256\n"
        )
        return port


def _listening(port: int) -> bool:
    # Asking the kernel, since sshd penalises connections that do not log in.
    return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()
