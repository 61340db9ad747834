"""A test's fleet of sandbox hosts, and the installed pyinfra and dlbox commands run against it over SSH."""

import itertools
import json
import subprocess
import threading

import booted
import systems
from box import PASSWORD, Box
from dlbox.sandbox.host import Sandbox
from installed import BIN, WORK, as_released, command, released
from previews import Witness
from shared import cached, once
from standins import build, docker, tensorflow, ubuntu
from standins.mirror import NAME

# What the stand-in repositories lead to.
DRIVERS = {
    ("ubuntu", "gtx1080ti"): ("580.142", "proprietary"),
    ("ubuntu", "x99-4x1080"): ("580.142", "proprietary"),
    ("ubuntu", "rtx4090"): ("595.58.03", "open"),
    ("debian", "gtx1080ti"): ("550.163.01", "proprietary"),
}


# Only the slow tests serve micromamba, so the others' hosts go without.
NO_MICROMAMBA = "no-micromamba.tar.bz2"


def _copy_disk(source, target, share=()):
    """Whatever the target has already is its own, such as its keys. The top folders in `share` are only linked."""
    for top in source.iterdir():
        subprocess.run(["cp", "-aln" if top.name in share else "-an", top, target], check=False)


class Lab:
    numbers = itertools.count()

    def __init__(self, folder, mirror, tripwire):
        self.folder, self.mirror, self.tripwire, self.sandboxes = folder, mirror, tripwire, []
        mirror.go_to(2)

    @property
    def first_release(self):
        return released("5c3f874")

    @property
    def second_release(self):
        return released("cbafaaf")

    def bare(self, hardware="gtx1080ti", release="debian13", kernel=False, **settings):
        """A minimal Debian with its real repositories and not NVIDIA's, and a sudo that wants no password."""
        defaults = {"cuda_repo": False, "micromamba_url": f"{self.mirror.url}/{NO_MICROMAMBA}"}
        data = {f"dlbox_{name}": value for name, value in (defaults | settings).items()}
        return self._start({"os": release, "hardware": hardware, "kernel": kernel}, data)

    def host(self, system, hardware="gtx1080ti", month=2, **settings):
        """
        A host that knows only the stand-in repositories, installed in that month. "ubuntu" is the ordinary one, a
        desktop with 24.04. "debian" and "ubuntu26.04" are servers.
        """
        if system == "ubuntu":
            return self.desktop("24.04", "generic", month, hardware, **settings)
        return self.server(system, hardware, month, **settings)

    def desktop(self, version, flavour, month, hardware, tools="debian13", **settings):
        """`tools` is the Debian whose apt, sudo and shell it really has."""
        self.mirror.go_to(month, version)

        def make():
            box = self._start({"os": tools}, layers=[self.layer("desktop", systems.DESKTOP_PACKAGES, tools)])
            systems.desktop(box, self.mirror, version, flavour)
            return box

        return self._stand_in(f"desktop-{version}-{flavour}-{month}-{tools}", make, hardware, settings)

    def booted(self, hardware="gtx1080ti", provisioned=True, devices=(), builds=False, **settings):
        """
        The ordinary desktop, with real systemd and Docker. `devices` are the machine's, and are lent to it. With
        `builds`, it can build as a `builder` does.
        """

        def install():
            packages = (*systems.DESKTOP_PACKAGES, *booted.PACKAGES)
            layer = self.layer("booted", packages, then=booted.KEEP_DEBS + booted.FORGET_OPENCL)
            box = self._start({"os": "debian13"}, layers=[layer])
            systems.desktop(box, self.mirror, "24.04", "generic")
            booted.prepare(box, self.mirror)
            return box

        def provision():
            box = self._stand_in("booted", install, hardware, {"tensorflow": False})
            self.deploy(box).ok()
            return box

        settings = docker.serve(self.mirror) | {"tensorflow": False} | settings
        name, make = (f"booted-{hardware}", provision) if provisioned else ("booted", install)
        if not builds:
            return self._stand_in(name, make, hardware, settings, devices)
        model = self._stand_in(name, make, hardware, tensorflow.serve(self) | settings)
        return self.clone(model, layers=[tensorflow.toolchain()], boot_with=devices)

    def server(self, system, hardware="gtx1080ti", month=2, **settings):
        """ "ubuntu" is Debian with the name and the archive of 24.04, and "ubuntu26.04" is Debian sid."""
        name, version = ("debian", "13") if system == "debian" else ("ubuntu", system.removeprefix("ubuntu") or "24.04")
        self.mirror.go_to(month, *([version] if version in ubuntu.CODENAMES else []))

        def make():
            box = self.bare(release="debian-sid" if version == "26.04" else "debian13")
            systems.server(box, self.mirror, name, version)
            return box

        return self._stand_in(f"server-{system}-{month}", make, hardware, settings)

    def _stand_in(self, name, make, hardware, settings, boot_with=None):
        url = self.mirror.url
        defaults = {
            "cuda_mirror": f"{url}/cuda",
            "cuda_key_fingerprint": self.mirror.nvidia_key.fingerprint,
            "pip_index": f"{url}/simple",
            "torch_mirror": f"{url}/torch",
            "micromamba_url": f"{url}/{NO_MICROMAMBA}",
        }
        box = self.from_template(name, make, hardware, boot_with)
        box.data = {f"dlbox_{key}": value for key, value in (defaults | settings).items()}
        box.data["_sudo_password"] = PASSWORD
        return box

    def provisioned(self, system="ubuntu", hardware="gtx1080ti"):
        """A host that has been deployed to, and rebooted. The Ubuntu desktop has the driver's 32-bit libraries."""
        version, flavour = DRIVERS[system, hardware]

        def make():
            box = self.host(system, hardware)
            self.deploy(box).ok()
            if system == "ubuntu":
                box.apt(f"install libnvidia-gl-{version[:3]}:i386 libnvidia-compute-{version[:3]}:i386")
                self.deploy(box, playbook="driver").ok()
            return box

        box = self.from_template(f"provisioned-{system}-{hardware}", make)
        box.boot(version, flavour)
        return box

    def from_template(self, name, make, hardware=None, boot_with=None):
        """
        A copy of the host that `make` gives, which is called only once in a run of the tests. It really boots if
        `boot_with` lists the devices to lend it, if any.
        """

        def keep(folder):
            box = make()
            box.sandbox.stop()
            (folder / "upper").mkdir()
            _copy_disk(box.sandbox.folder / "upper", folder / "upper")
            record = {"spec": box.sandbox.spec, "data": box.data, "layers": box.layers}
            (folder / "host.json").write_text(json.dumps(record))

        folder = once(f"template-{name}", keep)
        record = json.loads((folder / "host.json").read_text())
        spec = record["spec"] | ({"hardware": hardware} if hardware else {})
        return self._start(spec, record["data"], record["layers"], folder / "upper", boot_with=boot_with)

    def layer(self, name, packages, release="debian13", then=""):
        """Real packages of Debian's as a folder that hosts are laid over, so that none has to copy them."""

        def make(folder):
            box = self.bare(release=release)
            box.sh("apt-get -qq update")
            box.apt(f"--no-install-recommends install {' '.join(packages)}")
            box.sh(f"{then}\napt-get clean; rm /var/lib/apt/lists/*_*; apt-mark manual $(apt-mark showauto)")
            box.sandbox.stop()
            _copy_disk(box.sandbox.folder / "upper", folder)

        return str(cached(name, (packages, release, then), make))

    def builder(self, hardware="rtx5090", files=None, **settings):
        """The ordinary desktop, with what it takes to build the workspace that stands for TensorFlow's source."""
        model = self.host("ubuntu", hardware, **(tensorflow.serve(self, files) | settings))
        return self.clone(model, layers=[tensorflow.toolchain()])

    def clone(self, box, hardware=None, share=(), layers=(), boot_with=None):
        """Another host with the same disk. The top folders in `share` are too large to copy, and are linked."""
        spec = box.sandbox.spec | ({"hardware": hardware} if hardware else {})
        return self._start(spec, dict(box.data), [*layers, *box.layers], box.sandbox.folder / "upper", share, boot_with)

    def _start(self, spec, data=None, layers=(), disk=None, share=(), boot_with=None):
        hardware = spec.get("hardware", "gtx1080ti")
        name = f"{hardware}-{next(self.numbers)}"
        sandbox = Sandbox(name) if boot_with is None else booted.BootedSandbox(name, self.mirror, boot_with)
        self.sandboxes.append(sandbox)
        sandbox.create(spec["os"], hardware, spec.get("kernel", False))
        with (sandbox.folder / "upper/etc/hosts").open("a") as hosts:
            hosts.write(self.tripwire.hosts_line + self.mirror.hosts_line)
        for number, layer in enumerate(layers):
            (sandbox.folder / f"layer-{number}").symlink_to(layer)
        if disk:
            _copy_disk(disk, sandbox.folder / "upper", share)
        sandbox.start(tied=True)
        if boot_with is None:
            return Box(sandbox, data or {}, list(layers))
        box = booted.BootedBox(sandbox, data or {}, list(layers))
        box.wait_until_started()
        return box

    def git_repository(self, name, files, tag):
        """The URL of one on the mirror, for the hosts and the controller alike."""
        (tree := self.folder / name).mkdir()
        subprocess.run(["tar", "-xz"], cwd=tree, input=build.tar(files), check=True)
        commit = "git init -q; git add .; git -c user.name=test -c user.email=test@example.org commit -qm test"
        publish = f'git tag {tag}; rm -rf "$1"; git clone -q --bare . "$1"; git -C "$1" update-server-info'
        subprocess.run(["sh", "-ec", f"{commit}; {publish}", "sh", self.mirror.root / name], cwd=tree, check=True)
        return f"{self.mirror.direct_url}/{name}"

    def launch(self, *boxes, playbook="dl_box"):
        """A controller that is left running, with its log on a pipe. It is killed after ten minutes."""
        arguments = [BIN / "pyinfra", "-y", self.inventory(*boxes), f"deploys/{playbook}.py"]
        process = subprocess.Popen(arguments, cwd=WORK, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        watchdog = threading.Timer(600, process.kill)
        watchdog.daemon = True
        watchdog.start()
        return process

    def inventory(self, *boxes):
        path = self.folder / "lab_inventory.py"
        path.write_text(f"hosts = {[(box.name, box.data) for box in boxes]!r}\n")
        return str(path)

    def deploy(self, *boxes, playbook="dl_box", flags=("-y",), release=None, **settings):
        """Every real run is held to its preview, for which -v lists each package."""
        for box in boxes:
            box.data |= {f"dlbox_{name}": value for name, value in settings.items()}
        path = playbook if playbook.endswith(".py") else f"deploys/{playbook}.py"
        is_real = not release and "-y" in flags and "--dry" not in flags
        witnesses = [Witness(box) for box in boxes if is_real and isinstance(box, Box) and box.sandbox.running]
        options = as_released(release) if release else {}
        if release:  # an earlier one takes no uv from an index that speaks plain HTTP
            flags = [*flags, "--data", f"_env={json.dumps({'PIP_TRUSTED_HOST': NAME})}"]
        run = command("pyinfra", "--json", "-v", *flags, self.inventory(*boxes), path, **options)
        for witness in witnesses:
            witness.check(run.log, finished=run.status == 0 and "Ignored" not in run.log)
        return run

    def dlbox(self, name, box, *arguments):
        return command("dlbox", name, self.inventory(box), *arguments)

    def converge(self, *boxes, status=0, **options):
        """Deploy, and show that deploying again changes nothing. Both runs must end with that status."""
        run = self.deploy(*boxes, **options)
        assert run.status == status, run.log
        before = [box.disk() for box in boxes]
        again = self.deploy(*boxes, **options)
        assert again.status == status, again.log
        assert not again.stdout or again.changed == [], again.log  # pyinfra prints no JSON when every host stops
        for box, earlier in zip(boxes, before, strict=True):
            assert sorted(box.disk().items() ^ earlier.items()) == []
        return run

    def refused(self, box, **options):
        """Deploy, and show that the host fails without being touched. Gives the log."""
        return self._untouched(box, 1, options)

    def deferred(self, box, **options):
        """As `refused`, for a host that only has to wait."""
        return self._untouched(box, 3, options)

    def _untouched(self, box, status, options):
        before = box.disk()
        run = self.deploy(box, **options)
        assert run.status == status, run.log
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
