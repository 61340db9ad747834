"""`dlbox sandbox`: manage disposable hosts."""

import shlex
import shutil
import subprocess
import sys
from typing import TYPE_CHECKING, Any

import click

from dlbox.sandbox import SandboxError

if TYPE_CHECKING:
    from dlbox.sandbox.host import Sandbox


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SandboxError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Group)
def sandbox() -> None:
    """
    Disposable Debian hosts with simulated GPUs. In an inventory they are @sandbox/NAME.
    Each has a real root filesystem, apt, sudo, and sshd on loopback. Only its PCI and DMI trees are simulated, so
    drivers compile there but cannot load. It is made on first use and stopped when the run ends, and its disk stays.
    Two runs at once need it kept running. Its root cannot load modules, mount, reboot or write to `/sys`, but it shares
    this machine's network, so it guards against accidents and not against hostile code.

    It needs Linux, root, mount and PID namespaces, overlayfs, `mmdebstrap`, `debian-archive-keyring` and
    `openssh-client`, and takes its Debian mirror, apt proxy, DNS and certificates from this machine. All hosts share
    one cache of downloads. Debian's drivers are too old for the `rtx5090` profile, which needs NVIDIA's repository.
    `debian-sid` stands for Ubuntu 26.04 in dlbox's tests, and a deploy refuses it as it is.

    | Variable | Meaning |
    |---|---|
    | `DLBOX_SANDBOX_DIR` | The folder of hosts and downloads, `/var/lib/dlbox-sandbox`. It cannot be on overlayfs |
    | `DLBOX_SANDBOX_IMAGES` | That of the root filesystems, by default `images/` in it |
    | `DLBOX_SANDBOX_MIRROR` | The Debian mirror for a new image |
    """


def _hosts(*names: str) -> list["Sandbox"]:
    """The named hosts, which must exist, or with no name all of them."""
    from dlbox.sandbox.host import Sandbox, require_support

    require_support()
    hosts = [Sandbox(name.removeprefix("@sandbox/")) for name in names] or Sandbox.all()
    for host in hosts:
        if not host.exists:
            known = ", ".join(other.name for other in Sandbox.all()) or "none"
            raise SandboxError(f"There is no sandbox {host.name} (there are: {known}).")
    return hosts


@sandbox.command()
@click.argument("name")
@click.option("--hardware", help="A name from `dlbox sandbox profiles`.  [default: x99-4x1080]")
@click.option("--os", "release", help="debian12, debian13 or debian-sid.  [default: debian13]")
@click.option("--kernel/--no-kernel", default=True, help="Whether a new host has a kernel package installed.")
def start(name: str, hardware: str | None, release: str | None, kernel: bool) -> None:
    """Start NAME, making it if need be, and keep it running."""
    from dlbox.sandbox.host import Sandbox

    host = Sandbox(name.removeprefix("@sandbox/"))
    host.start(release, hardware, kernel=kernel, say=lambda text: click.echo(text, err=True))
    click.echo(shlex.join(host.ssh_command()))


@sandbox.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("name")
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def ssh(name: str, command: tuple[str, ...]) -> None:
    """Log in to NAME, or run COMMAND there. A stopped host runs just for that long."""
    [host] = _hosts(name)
    host.start(tied=True)
    sys.exit(subprocess.run([*host.ssh_command(), *command]).returncode)


@sandbox.command()
@click.argument("names", nargs=-1)
def stop(names: tuple[str, ...]) -> None:
    """Stop the named hosts, or all of them. Their disks are kept."""
    for host in _hosts(*names):
        host.stop()


@sandbox.command()
@click.argument("names", nargs=-1, required=True)
def rm(names: tuple[str, ...]) -> None:
    """Stop the named hosts and delete their disks."""
    for host in _hosts(*names):
        host.remove()


@sandbox.command()
def clean() -> None:
    """Delete every host, the images and the shared downloads."""
    from dlbox.sandbox import image

    for host in _hosts():
        host.remove()
    images = (
        image.images_dir() / f"{release}{variant}" for release in image.RELEASES for variant in ("", "-no-kernel")
    )
    for folder in (image.state_dir() / "downloads", image.images_dir() / "tests", *images):
        shutil.rmtree(folder, ignore_errors=True)


@sandbox.command("list")
def list_hosts() -> None:
    """List the hosts."""
    for host in _hosts():
        status = f"running on 127.0.0.1:{host.port}" if host.running else "stopped"
        click.echo(f"{host.name:20} {host.spec['os']:10} {host.spec['hardware']:18} {status}")


@sandbox.command()
def profiles() -> None:
    """List the hardware profiles."""
    from dlbox.sandbox import hardware

    for name, profile in hardware.profiles().items():
        click.echo(f"{name:18} {profile['about']}")
