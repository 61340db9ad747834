"""Build, once, the Debian root filesystem that sandbox hosts are laid over."""

import fcntl
import os
import re
import shlex
import shutil
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dlbox.sandbox import SandboxError

RELEASES = {"debian12": "bookworm", "debian13": "trixie", "debian-sid": "sid"}
DEFAULT = "debian13"
USER = "lab"
_PACKAGES = "openssh-server,sudo,passwd,python3,python3-venv,ca-certificates,kmod,zstd,procps,mount,git,patch"
# sid stands for Ubuntu 26.04, whose sudo, coreutils and initramfs tool are not those of earlier releases.
_TOOLS = {"sid": "dracut,sudo-rs,rust-coreutils"}
_NEEDED_GB = 3
# Options of this machine's apt that say how its mirror is reached.
_CARRIED_OPTIONS = r'Acquire::(https?::Proxy\S*|Check-Valid-Until|Check-Date) ".*";'


def state_dir() -> Path:
    return Path(os.environ.get("DLBOX_SANDBOX_DIR", "/var/lib/dlbox-sandbox")).absolute()


def images_dir() -> Path:
    return Path(os.environ.get("DLBOX_SANDBOX_IMAGES", state_dir() / "images")).absolute()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock file. It polls, since a blocking flock would stall pyinfra's other greenlets."""
    with path.open("w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.1)
        yield


def ca_bundle() -> Path | None:
    candidates = (os.environ.get("SSL_CERT_FILE"), ssl.get_default_verify_paths().cafile)
    return next(
        (Path(c) for c in (*candidates, "/etc/ssl/certs/ca-certificates.crt") if c and Path(c).is_file()),
        None,
    )


def ensure(release: str, kernel: bool, say: Callable[[str], None]) -> Path:
    """The image's folder, built first if it is missing."""
    images_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    image = images_dir() / (release if kernel else f"{release}-no-kernel")
    with locked(image.with_suffix(".lock")):
        if not image.exists():
            say(f"building the {release} image, once (about a minute)")
            _build(image, RELEASES[release], kernel)
    return image


def _build(image: Path, codename: str, kernel: bool) -> None:
    if not shutil.which("mmdebstrap"):
        raise SandboxError("The sandbox needs mmdebstrap: apt install mmdebstrap debian-archive-keyring")
    free = shutil.disk_usage(image.parent).free / 1e9
    if free < _NEEDED_GB:
        raise SandboxError(
            f"{image.parent} has {free:.1f} GB free and an image needs {_NEEDED_GB} GB. "
            "Free some, or set DLBOX_SANDBOX_DIR to a larger disk."
        )
    partial, log = image.with_suffix(".partial"), image.with_suffix(".log")
    shutil.rmtree(partial, ignore_errors=True)
    user_setup = (
        f"useradd -m -s /bin/bash -p '*' {USER} && rm -f /etc/ssh/ssh_host_* && "
        f"echo '{USER} ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/{USER}"
    )
    command = [
        *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
        *("mmdebstrap", "--mode=root", "--variant=apt"),
        f"--include={_PACKAGES},{_TOOLS.get(codename, 'initramfs-tools')}{',linux-image-amd64' if kernel else ''}",
        "--dpkgopt=force-unsafe-io",  # nothing on a disposable host is worth an fsync
        *(f"--aptopt={option}" for option in _apt_options()),
        f'--customize-hook=chroot "$1" sh -c {shlex.quote(user_setup)}',
        *(codename, str(partial), *_sources(codename)),
    ]
    with log.open("w") as output:
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, umask=0o022)
    if status.returncode:
        shutil.rmtree(partial, ignore_errors=True)
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-8:])
        raise SandboxError(f"mmdebstrap could not build Debian {codename}; see {log}.\n{tail}")
    # There is no init system to start services with.
    (partial / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (partial / "usr/sbin/policy-rc.d").chmod(0o755)
    partial.rename(image)


def _apt(*command: str) -> list[str]:
    if not shutil.which(command[0]):
        return []
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()


def _apt_options() -> list[str]:
    return [line for line in _apt("apt-config", "dump") if re.fullmatch(_CARRIED_OPTIONS, line)]


def _sources(codename: str) -> list[str]:
    """This machine's Debian mirrors. With none, mmdebstrap falls back to its own default."""
    rows = _apt("apt-get", "indextargets", "--format", "$(LABEL)|$(REPO_URI)", "Origin: Debian")
    mirrors = dict(row.split("|", 1) for row in rows)
    if chosen := os.environ.get("DLBOX_SANDBOX_MIRROR"):
        mirrors = {"Debian": chosen}
    if "Debian" not in mirrors:
        return []
    suites = {"Debian": codename} | ({} if codename == "sid" else {"Debian-Security": f"{codename}-security"})
    return [f"deb {mirrors[label]} {suite} main" for label, suite in suites.items() if label in mirrors]
