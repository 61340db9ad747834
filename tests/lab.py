"""A test's fleet of sandbox hosts, and the real pyinfra and dlbox commands run against it over SSH."""

import itertools
import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from box import Box, os_release
from dlbox.sandbox.host import Sandbox
from previews import Witness
from standins import ubuntu

ROOT = Path(__file__).parent.parent
# What the stand-in repositories lead to.
DRIVERS = {
    ("ubuntu", "gtx1080ti"): ("580.142", "proprietary"),
    ("ubuntu", "x99-4x1080"): ("580.142", "proprietary"),
    ("ubuntu", "rtx4090"): ("595.58.03", "open"),
    ("debian", "gtx1080ti"): ("550.163.01", "proprietary"),
}
BIN = Path(sys.executable).parent


@dataclass
class Run:
    status: int
    stdout: str
    log: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def changed(self):
        """The operations that changed, or in a dry run would change, any host."""
        report = self.json
        if report["results"] is None:
            return [row["name"] for row in report["plan"] if row["hosts_with_change"]]
        return [row["name"] for row in report["results"]["operations"] if row["success"]]

    def ok(self):
        assert self.status == 0, self.log
        return self


def command(*arguments, cwd=ROOT, **options):
    done = subprocess.run(
        [BIN / arguments[0], *arguments[1:]],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        **options,
    )
    assert "Traceback" not in done.stderr or "ImportError" in done.stderr, done.stderr
    return Run(done.returncode, done.stdout, done.stderr)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def rebooting(lab, box, come_up):
    """Deploy, and be the machine that goes down and comes up again."""
    with lab.launch(box) as controller:
        wait_for(lambda: (box.sandbox.folder / "upper/root/rebooted").exists() or controller.poll() is not None)
        come_up()
        box.sh("rm -f /root/rebooted /run/dlbox.owner; cat /proc/sys/kernel/random/uuid >/root/boot_id")
        log = controller.stderr.read()
    assert "Traceback" not in log
    return controller.returncode, log


class Lab:
    templates: ClassVar = {}
    numbers = itertools.count()

    def __init__(self, folder, mirror, tripwire):
        self.folder, self.mirror, self.tripwire, self.sandboxes = folder, mirror, tripwire, []
        mirror.go_to(2)

    @property
    def first_release(self):
        """A checkout of the first commit that was released."""
        folder = self.mirror.root / "released"
        if not folder.exists():
            archive = subprocess.run(["git", "archive", "5c3f874"], cwd=ROOT, capture_output=True, check=True).stdout
            folder.mkdir()
            subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
            subprocess.run([sys.executable, "-m", "compileall", "-q", "src"], cwd=folder, check=True)
        return folder

    def bare(self, hardware="gtx1080ti", release="debian13", kernel=False, **settings):
        """A host with Debian's real repositories, and not NVIDIA's."""
        sandbox = Sandbox(f"{hardware}-{next(self.numbers)}")
        self.sandboxes.append(sandbox)
        sandbox.start(release, hardware, kernel=kernel, tied=True)
        with (sandbox.folder / "upper/etc/hosts").open("a") as hosts:
            hosts.write(self.tripwire.hosts_line)
        return Box(sandbox, {f"dlbox_{name}": value for name, value in ({"cuda_repo": False} | settings).items()})

    def host(self, system, hardware="gtx1080ti", month=2, **settings):
        """
        A host that knows only the stand-in repositories, installed in that month. "ubuntu" is Debian with the name
        and the archive of 24.04, and "ubuntu26.04" is Debian sid with those of 26.04.
        """
        version = system.removeprefix("ubuntu") or "24.04"
        self.mirror.go_to(month, *([version] if version in ubuntu.CODENAMES else []))
        return self._from_template((system, month), lambda: self._server(system, version), hardware, settings)

    def desktop(self, system, flavour, month, hardware, tools="debian13", **settings):
        self.mirror.go_to(month, system)
        key = (system, flavour, month, tools)
        return self._from_template(key, lambda: self._desktop(system, flavour, tools), hardware, settings)

    def _from_template(self, key, make, hardware, settings):
        url = self.mirror.url
        defaults = {
            "cuda_mirror": f"{url}/cuda",
            "cuda_key_fingerprint": self.mirror.nvidia_key.fingerprint,
            "pip_index": f"{url}/simple",
            "torch_mirror": f"{url}/torch",
        }
        if key not in self.templates:
            self.templates[key] = self.keep(make())
        box = self.clone(self.templates[key], hardware)
        box.data = {f"dlbox_{name}": value for name, value in (defaults | settings).items()}
        return box

    def provisioned(self, system="ubuntu", hardware="gtx1080ti"):
        """A host that has been deployed to, and rebooted."""
        if (system, hardware) not in self.templates:
            box = self.host(system, hardware)
            self.deploy(box).ok()
            self.templates[system, hardware] = self.keep(box)
        box = self.clone(self.templates[system, hardware])
        box.boot(*DRIVERS[system, hardware])
        return box

    def keep(self, box):
        """As a template, for the rest of the test session."""
        self.sandboxes.remove(box.sandbox)
        box.sandbox.stop()
        return box

    def _server(self, system, version):
        """With only the main component, listed in the old form."""
        box = self.bare(release="debian-sid" if version == "26.04" else "debian13")
        if system == "debian":
            name, version, suites, flavour = "debian", "13", ["trixie"], "amd64"
        else:
            name, codename, flavour = "ubuntu", ubuntu.CODENAMES[version], "generic"
            suites = [codename, f"{codename}-updates"]
        keyring = self._become(box, name, version, suites[0])
        lines = "".join(f"deb [signed-by={keyring}] {self.mirror.url}/{name} {suite} main\n" for suite in suites)
        box.write("/etc/apt/sources.list", lines)
        box.sh(f"apt-get -qq update; apt-get -qy install linux-image-{flavour} </dev/null")
        return box

    def _desktop(self, system, flavour, tools):
        if tools not in self.templates:
            box = self.bare(release=tools)
            box.sh("apt-get -qq update")
            box.apt("--no-install-recommends install unattended-upgrades")
            box.sh("apt-get clean; rm /var/lib/apt/lists/*_*; apt-mark manual $(apt-mark showauto)")
            self.templates[tools] = self.keep(box)
        box, codename = self.clone(self.templates[tools]), ubuntu.CODENAMES[system]
        keyring = self._become(box, "ubuntu", system, codename)
        box.write(
            "/etc/apt/sources.list.d/ubuntu.sources",
            f"Types: deb\nURIs: {self.mirror.url}/ubuntu/\nSuites: {codename} {codename}-updates {codename}-security\n"
            f"Components: main restricted universe multiverse\nSigned-By: {keyring}\n",
        )
        origins = '"${distro_id}:${distro_codename}"; "${distro_id}:${distro_codename}-security";'
        box.write("/etc/apt/apt.conf.d/50unattended-upgrades", f"Unattended-Upgrade::Allowed-Origins {{ {origins} }};")
        box.sh(f"dpkg --add-architecture i386; apt-get -qq update; apt-get -qy install linux-{flavour} </dev/null")
        return box

    def _become(self, box, name, version, codename):
        """Take on a stand-in distribution's name and key, and keep each initramfs small. Gives the keyring."""
        keyring = f"/usr/share/keyrings/{name}-archive-standin.gpg"
        box.write(keyring, self.mirror.distro_key.binary)
        box.sh(f"""
            {os_release(name, version, codename)}
            rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
            if [ -e /usr/bin/dracut ]; then
                printf 'hostonly=no\\ndracutmodules=" kernel-modules "\\n' >/etc/dracut.conf.d/small.conf
                for tool in /usr/lib/cargo/bin/coreutils/* /usr/lib/cargo/bin/sudo; do
                    [ ! -e "/usr/bin/${{tool##*/}}" ] || ln -sfn "$tool" "/usr/bin/${{tool##*/}}"
                done
            else
                printf 'MODULES=list\\nBUSYBOX=n\\n' >/etc/initramfs-tools/conf.d/small
                chmod -x /usr/share/initramfs-tools/hooks/*
            fi
        """)
        return keyring

    def clone(self, box, hardware=None, share=()):
        """Another host with the same disk. The top folders in `share` are too large to copy, and are linked."""
        twin = self.bare(hardware or box.sandbox.spec["hardware"], box.sandbox.spec["os"], box.sandbox.spec["kernel"])
        twin.sandbox.stop()
        source, target = (one.sandbox.folder / "upper" for one in (box, twin))
        for top in source.iterdir():
            subprocess.run(["cp", "-aln" if top.name in share else "-an", top, target], check=False)
        twin.sandbox.start(tied=True)
        twin.data = dict(box.data)
        return twin

    def launch(self, *boxes, playbook="dl_box"):
        """A controller that is left running, with its log on a pipe. It is killed after ten minutes."""
        arguments = [BIN / "pyinfra", "-y", self.inventory(*boxes), f"deploys/{playbook}.py"]
        process = subprocess.Popen(arguments, cwd=ROOT, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        watchdog = threading.Timer(600, process.kill)
        watchdog.daemon = True
        watchdog.start()
        return process

    def inventory(self, *boxes):
        path = self.folder / "lab_inventory.py"
        path.write_text(f"hosts = {[(box.name, box.data) for box in boxes]!r}\n")
        return str(path)

    def deploy(self, *boxes, playbook="dl_box", flags=("-y",), release=ROOT, **settings):
        """Every real run is held to its preview."""
        for box in boxes:
            box.data |= {f"dlbox_{name}": value for name, value in settings.items()}
        path = playbook if playbook.endswith(".py") else f"deploys/{playbook}.py"
        environment = os.environ | {"PYTHONPATH": str(release / "src")}
        is_real = release == ROOT and "-y" in flags and "--dry" not in flags
        witnesses = [Witness(box) for box in boxes if is_real and isinstance(box, Box) and box.sandbox.running]
        run = command("pyinfra", "--json", *flags, self.inventory(*boxes), path, cwd=release, env=environment)
        for witness in witnesses:
            witness.check(run.log, finished=run.status == 0 and "Ignored" not in run.log)
        return run

    def dlbox(self, name, box, *arguments):
        return command("dlbox", name, self.inventory(box), *arguments)

    def converge(self, *boxes, **options):
        """Deploy, and show that deploying again changes nothing."""
        run = self.deploy(*boxes, **options).ok()
        before = [box.disk() for box in boxes]
        again = self.deploy(*boxes, **options).ok()
        assert again.changed == [], again.log
        assert [box.disk() for box in boxes] == before
        return run

    def refused(self, box, **options):
        """Deploy, and show that the host fails without being touched. Gives the log."""
        before = box.disk()
        run = self.deploy(box, **options)
        assert run.status == 1, run.log
        assert box.disk() == before
        return run.log

    def doctor(self, *boxes):
        """The first host's findings by code."""
        return {finding["code"]: finding for finding in self.findings(*boxes)}

    def findings(self, *boxes):
        """The first host's. It shows that nothing was touched, too."""
        before = boxes[0].disk()
        run = command("dlbox", "doctor", self.inventory(*boxes), "--json")
        assert boxes[0].disk() == before
        everyone = [finding for host in run.json["hosts"].values() for finding in host["findings"]]
        assert run.status == any(finding["severity"] == "error" for finding in everyone)
        return run.json["hosts"][boxes[0].name]["findings"]

    def fact(self, box, name):
        return next(iter(command("pyinfra", "--json", self.inventory(box), "fact", name).ok().json.values()))[box.name]

    def close(self):
        for sandbox in self.sandboxes:
            if sandbox.exists:
                sandbox.remove()
