"""Sandbox hosts for tests, and the real pyinfra and dlbox commands run against them over SSH."""

import base64
import itertools
import json
import shlex
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from dlbox.sandbox.host import Sandbox
from standins import build

ROOT = Path(__file__).parent.parent
# What the stand-in repositories lead to.
DRIVERS = {
    ("ubuntu", "gtx1080ti"): ("580.95.05", "proprietary"),
    ("ubuntu", "x99-4x1080"): ("580.95.05", "proprietary"),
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


class Box:
    """One running host. `host` is testinfra's view of it as an ordinary user; `sh` runs as root."""

    def __init__(self, sandbox, data):
        self.sandbox, self.data = sandbox, data
        self.name = f"@sandbox/{sandbox.name}"

    @property
    def host(self):
        import testinfra  # here, so that the GPU tests can do without it

        config = str(self.sandbox.folder / "ssh_config")
        return testinfra.get_host(f"ssh://{self.sandbox.name}?controlpersist=0", ssh_config=config)

    def sh(self, script):
        done = subprocess.run([*self.sandbox.ssh_command(), "sudo sh -e"], input=script, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def write(self, path, content, mode="644"):
        data = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
        self.sh(f"mkdir -p {Path(path).parent}; echo {data} | base64 -d >{path}; chmod {mode} {path}")

    def apt(self, arguments):
        return self.sh(f"DEBIAN_FRONTEND=noninteractive apt-get -qy {arguments} </dev/null")

    def packages(self):
        rows = self.sh("dpkg-query -Wf '${db:Status-Abbrev} ${Package} ${Version}\\n'").splitlines()
        return {row.split()[1]: row.split()[2] for row in rows if row[1] == "i"}

    def loaded(self, soname):
        """The version of the stand-in library that a user's program gets, with no LD_LIBRARY_PATH."""
        code = (
            f"import ctypes as c; f = c.CDLL({soname!r}).standin_version; f.restype = c.c_char_p; print(f().decode())"
        )
        return self.host.check_output(f"env -i python3 -c {shlex.quote(code)}")

    def disk(self):
        """Every file that has ever been written on the host, to show that nothing was touched."""
        upper = self.sandbox.folder / "upper"
        return {
            str(path.relative_to(upper)): (path.lstat().st_mtime_ns, path.lstat().st_size)
            for path in upper.rglob("*")
            if path.is_symlink() or not path.is_dir()
        }

    def boot(self, version, flavour="proprietary"):
        """Make /sys look as it would after a reboot with this driver."""
        root = self.sandbox.folder / "sys"
        (root / "module/nvidia").mkdir(exist_ok=True)
        (root / "module/nvidia/version").write_text(f"{version}\n")
        (root / "module/nvidia/taint").write_text("OE\n" if flavour == "open" else "POE\n")
        (root / "bus/pci/drivers/nvidia").mkdir(exist_ok=True)
        for device in (root / "bus/pci/devices").iterdir():
            if (device / "class").read_text().startswith("0x03"):
                (device / "driver").unlink(missing_ok=True)
                (device / "driver").symlink_to("/sys/bus/pci/drivers/nvidia")

    def install_card(self):
        """On a provisioned host, put the pretend GPU of standins/card.c behind the installed libraries."""
        for soname in ("libcuda.so.1", "libnvidia-ml.so.1", "libcublas.so.12", "libcudnn.so.9"):
            self.write(self.sh(f"realpath $(ldconfig -p | grep -om1 '/.*/{soname}$')"), build.card(soname))
        self.write("/usr/local/cuda/bin/nvcc", '#!/bin/sh\nfor last; do :; done; cp /bin/true "$last"\n', "755")
        (self.sandbox.folder / "sys/simulated").unlink()

    def changes(self):
        """What dlbox's log says that it has done."""
        log = self.sh("cat /var/log/dlbox/changes.jsonl 2>/dev/null || true")
        return [json.loads(line)["change"] for line in log.splitlines()]

    def pci(self, address, **values):
        """Change what sysfs says of a device."""
        for name, value in values.items():
            content = value if isinstance(value, bytes) else f"{value}\n".encode()
            (self.sandbox.folder / f"sys/bus/pci/devices/0000:{address}/{name}").write_bytes(content)

    def secure_boot(self):
        path = self.sandbox.folder / "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
        path.parent.mkdir(parents=True)
        path.write_bytes(b"\x06\0\0\0\x01")

    def mount_small(self, path, size):
        """From outside, since the host's own root may not mount anything."""
        self.sh(f"mkdir -p {path}")
        self.mount("-t", "tmpfs", "-o", f"size={size},mode=755", "none", path)

    def mount(self, *arguments):
        pid = (self.sandbox.folder / "pid").read_text().strip()
        subprocess.run(["nsenter", "--target", pid, "--mount", "--pid", "mount", *arguments], check=True)

    def start_job(self):
        """A process that holds a GPU's device file, as every CUDA program does."""
        self.sh("touch /dev/nvidia0; cp /bin/sleep /tmp/train; setsid /tmp/train 900 </dev/nvidia0 >/dev/null 2>&1 &")


class Lab:
    templates: ClassVar = {}
    numbers = itertools.count()

    def __init__(self, folder, mirror):
        self.folder, self.mirror, self.sandboxes = folder, mirror, []

    def bare(self, hardware="gtx1080ti", release="debian13", kernel=False, **settings):
        """A host with Debian's real repositories."""
        sandbox = Sandbox(f"{hardware}-{next(self.numbers)}")
        self.sandboxes.append(sandbox)
        sandbox.start(release, hardware, kernel=kernel, tied=True)
        return Box(sandbox, {f"dlbox_{name}": value for name, value in settings.items()})

    def host(self, system, hardware="gtx1080ti", **settings):
        """A host that knows only the stand-in repositories. "ubuntu" is Debian with Ubuntu's name and archive."""
        url = self.mirror.url
        defaults = {
            "cuda_mirror": f"{url}/cuda",
            "cuda_key_fingerprint": self.mirror.nvidia_key.fingerprint,
            "pip_index": f"{url}/simple",
            "torch_mirror": f"{url}/torch",
        }
        if system not in self.templates:
            self.templates[system] = self.keep(self._standin_host(system))
        box = self.clone(self.templates[system], hardware)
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

    def _standin_host(self, system):
        box, url = self.bare(), self.mirror.url
        suite, version, flavour = {"ubuntu": ("noble", "24.04", "generic"), "debian": ("trixie", "13", "amd64")}[system]
        keyring = f"/usr/share/keyrings/{system}-archive-standin.gpg"
        box.sh(f"""
            echo {base64.b64encode(self.mirror.distro_key.binary).decode()} | base64 -d >{keyring}
            printf 'ID={system}\\nVERSION_ID="{version}"\\n' >/usr/lib/os-release
            rm -f /etc/apt/sources.list.d/*
            echo 'deb [signed-by={keyring}] {url}/{system} {suite} main' >/etc/apt/sources.list
            printf 'MODULES=list\\nBUSYBOX=n\\n' >/etc/initramfs-tools/conf.d/small
            chmod -x /usr/share/initramfs-tools/hooks/*
            apt-get -qq update; apt-get -qy install linux-image-{flavour} </dev/null
        """)
        return box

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

    def deploy(self, *boxes, playbook="dl_box", flags=("-y",), **settings):
        for box in boxes:
            box.data |= {f"dlbox_{name}": value for name, value in settings.items()}
        path = playbook if playbook.endswith(".py") else f"deploys/{playbook}.py"
        return command("pyinfra", "--json", *flags, self.inventory(*boxes), path)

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
        """The first host's findings by code. It shows that nothing was touched, too."""
        before = boxes[0].disk()
        run = command("dlbox", "doctor", self.inventory(*boxes), "--json")
        assert boxes[0].disk() == before
        everyone = [finding for host in run.json["hosts"].values() for finding in host["findings"]]
        assert run.status == any(finding["severity"] == "error" for finding in everyone)
        return {finding["code"]: finding for finding in run.json["hosts"][boxes[0].name]["findings"]}

    def fact(self, box, name):
        return next(iter(command("pyinfra", "--json", self.inventory(box), "fact", name).ok().json.values()))[box.name]

    def close(self):
        for sandbox in self.sandboxes:
            if sandbox.exists:
                sandbox.remove()
