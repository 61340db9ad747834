"""One sandbox host as a test sees it: what can be planted on it, and read back."""

import base64
import json
import shlex
import shutil
import subprocess
import threading
import time
from pathlib import Path

from standins import boot, build, ubuntu
from standins.smi import SMI

# That of the user who logs in, on every stand-in system.
PASSWORD = "correct horse's $battery"
_ROOTS_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
_LOGIN_SCREEN = """
[ -e /etc/X11/default-display-manager ] && ! pgrep -xu gdm Xorg || exit 0
[ -e /dev/nvidia0 ] || install -m 666 /dev/null /dev/nvidia0
for program in /usr/lib/xorg/Xorg /usr/bin/gnome-shell; do
    setsid setpriv --reuid gdm --regid gdm --clear-groups $program infinity </dev/nvidia0 >/dev/null 2>&1 &
done
"""
_MODULE_OF = """
name=$(ls /lib/modules/{kernel}/updates/dkms 2>/dev/null | sed -n 's/[.]ko$//p')
version=$(modinfo -k {kernel} -F version ${{name:-nvidia}} 2>/dev/null) || exit 0
! grep -qsx "$version" /etc/module-fails || exit 0
echo "$version"; modinfo -k {kernel} -F license ${{name:-nvidia}}
"""
# dpkg runs it too, so that the card is still there after an update.
_PUT_CARD_IN = """#!/bin/sh
for file in /usr/local/lib/card/*; do
    place=$(ldconfig -p | grep -om1 "/.*/${file##*/}$") || place=/usr/bin/${file##*/}
    [ ! -e "$place" ] || cmp -s "$file" "$place" || cat "$file" >"$place"
done
sed -i '/libcuda.so\\|libnvidia-ml.so/d' /var/lib/dpkg/info/*.md5sums 2>/dev/null || true
"""
_TERMINAL = """#!/usr/bin/python3
import os, pty, sys
pid, screen = pty.fork()
if not pid:
    os.execvpe("bash", ["-bash", "--noprofile", "--norc"], os.environ | {"TERM": "xterm"})
os.write(screen, sys.argv[2].encode() + b"\\n")
with open(sys.argv[1], "wb", buffering=0) as copy:
    while True:
        copy.write(os.read(screen, 4096))
"""
_STATE = r"""
dpkg-query -Wf '${db:Status-Abbrev} ${binary:Package} ${Version}\n' | grep -v '^.n'; apt-mark showauto; ldconfig -p
find /etc /usr/local /opt -name __pycache__ -prune -o -printf '%p %y %m %u %l\n' | sort
find /etc /usr/local /opt -type f ! -name ld.so.cache ! -name '*.pyc' -exec md5sum {} + | sort
"""


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def os_release(name, version, codename):
    text = f'NAME="{name.title()}"\\nID={name}\\nVERSION_ID="{version}"\\nVERSION_CODENAME={codename}\\n'
    return f"printf '{text}' >/usr/lib/os-release"


class Box:
    """One running host. `host` is testinfra's view of it as an ordinary user; `sh` runs as root."""

    namespaces = ("--mount", "--pid", "--uts", "--ipc")

    def __init__(self, sandbox, data, layers=()):
        self.sandbox, self.data, self.layers = sandbox, data, layers
        self.name = f"@sandbox/{sandbox.name}"
        # When it was rebooted, if its reboots are faked.
        self.reboots = []

    @property
    def host(self):
        import testinfra  # here, so that the GPU tests can do without it

        config = str(self.sandbox.folder / "ssh_config")
        return testinfra.get_host(f"ssh://{self.sandbox.name}?controlpersist=0", ssh_config=config)

    @property
    def pid(self):
        """That of its first process, as this machine numbers it."""
        assert self.sandbox.running
        return (self.sandbox.folder / "pid").read_text().strip()

    def root_shell(self):
        """The command for it. It enters the host's namespaces, which is far quicker than SSH, with no more rights."""
        held = int(Path(f"/proc/{self.pid}/status").read_text().partition("CapBnd:")[2].split()[0], 16)
        rights = ",".join(["-all", *(f"+cap_{bit}" for bit in range(64) if held >> bit & 1)])
        enter = ["nsenter", "--target", self.pid, *self.namespaces]
        return [*enter, "setpriv", "--bounding-set", rights, "--inh-caps", "-all", "env", "-C", "/home/lab", "sh", "-e"]

    def sh(self, script):
        options = {"env": _ROOTS_ENVIRONMENT, "umask": 0o22, "start_new_session": True}
        done = subprocess.run(self.root_shell(), input=script, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def write(self, path, content, mode="644"):
        data = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
        self.sh(f"mkdir -p {Path(path).parent}; echo {data} | base64 -d >{path}; chmod {mode} {path}")

    def unpack(self, files):
        """Put files on the host as somebody would by hand, with no package to own them."""
        self.write("/tmp/files.tgz", build.tar(files))
        self.sh("tar -xf /tmp/files.tgz -C / --keep-directory-symlink --no-overwrite-dir; ldconfig")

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
            if (path.is_symlink() or not path.is_dir()) and not path.is_relative_to(upper / "var/log/journal")
        }

    def boot(self, version, flavour="proprietary"):
        """Make /sys look as it would after a reboot with this driver. A desktop's login screen then holds a card."""
        root = self.sandbox.folder / "sys"
        (root / "module/nvidia").mkdir(exist_ok=True)
        (root / "module/nvidia/version").write_text(f"{version}\n")
        (root / "module/nvidia/taint").write_text("OE\n" if flavour == "open" else "POE\n")
        (root / "bus/pci/drivers/nvidia").mkdir(exist_ok=True)
        for device in (root / "bus/pci/devices").iterdir():
            if (device / "class").read_text().startswith("0x03"):
                (device / "driver").unlink(missing_ok=True)
                (device / "driver").symlink_to("/sys/bus/pci/drivers/nvidia")
        self.sh(_LOGIN_SCREEN)

    def run_kernel(self, release):
        """Make /proc name this kernel as the running one."""
        mounted = self.sh(f"grep -c osrelease /proc/mounts || true; echo {release} >/run/osrelease")
        if mounted == "0":
            self.mount("--bind", "/run/osrelease", "/proc/sys/kernel/osrelease")

    def start_next_kernel(self):
        """Make the host look as it would after a reboot, with whatever module that kernel has."""
        kernel = self.sh("next-kernel now")
        version, _, licence = self.sh(_MODULE_OF.format(kernel=kernel)).partition("\n")
        if version:
            self.boot(version, "open" if "GPL" in licence else "proprietary")
        else:
            shutil.rmtree(self.sandbox.folder / "sys/module/nvidia", ignore_errors=True)
        self.run_kernel(kernel)

    def fake_reboots(self):
        """Give it a boot id of its own, and a `reboot` that ends its jobs and starts its next kernel."""

        def come_back_up():
            while self.sandbox.exists:
                if note.exists():
                    self.sh("pkill train || true; rm -rf /root/rebooted /run/dlbox* /run/motd.d")
                    self.start_next_kernel()
                    self.reboots.append(time.monotonic())
                    self.sh("cat /proc/sys/kernel/random/uuid >/run/boot_id")
                time.sleep(0.2)

        if self.sh("grep -c boot_id /proc/mounts || true") == "0":
            note = self.sandbox.folder / "upper/root/rebooted"
            self.write("/usr/local/sbin/reboot", "#!/bin/sh\ntouch /root/rebooted\n", "755")
            self.sh("cat /proc/sys/kernel/random/uuid >/run/boot_id")
            self.mount("--bind", "/run/boot_id", "/proc/sys/kernel/random/boot_id")
            threading.Thread(target=come_back_up, daemon=True).start()

    def fake_modules(self):
        """Let its root unload and load the driver's modules, and have those of the running kernel loaded."""
        self.mount("-o", "remount,bind,rw", "/sys")
        self.write("/usr/local/sbin/rmmod", boot.RMMOD, "755")
        self.write("/usr/local/sbin/modprobe", boot.MODPROBE, "755")
        self.sh("rm -rf /sys/module/nvidia*; modprobe nvidia; modprobe nvidia-uvm; modprobe nvidia-modeset")

    def upgrade_release(self, old, new):
        """What do-release-upgrade does: it disables other people's sources, renames Ubuntu's, and upgrades."""
        self.sh(f"""
            cd /etc/apt/sources.list.d; sed -i s/{ubuntu.CODENAMES[old]}/{ubuntu.CODENAMES[new]}/g ubuntu.sources
            for file in *cuda*; do case $file in
                *.list) sed -i 's/^/# /' $file ;; *.sources) echo 'Enabled: no' >>$file ;;
            esac; done
            apt-get -qq update; {os_release("ubuntu", new, ubuntu.CODENAMES[new])}
        """)
        self.apt("full-upgrade")

    def install_card(self):
        """On a provisioned host, put the pretend GPU of standins/card.c behind the installed libraries."""
        for soname in ("libcuda.so.1", "libnvidia-ml.so.1", "libcublas.so.12", "libcudnn.so.9"):
            self.write(f"/usr/local/lib/card/{soname}", build.card(soname))
        self.write("/usr/local/lib/card/nvidia-smi", SMI)
        self.write("/usr/local/sbin/put-card-in", _PUT_CARD_IN, "755")
        self.write("/etc/dpkg/dpkg.cfg.d/card", "post-invoke=/usr/local/sbin/put-card-in\n")
        self.write("/usr/local/cuda/bin/nvcc", '#!/bin/sh\nfor last; do :; done; cp /bin/true "$last"\n', "755")
        self.sh("put-card-in")
        (self.sandbox.folder / "sys/simulated").unlink(missing_ok=True)

    def card_faults(self, **cards):
        self.sh("rm -rf /etc/standin-card; mkdir /etc/standin-card")
        for name, indexes in cards.items():
            self.write(f"/etc/standin-card/{name}", indexes)

    def program(self, name, script):
        """In place of one that a sandbox cannot run."""
        self.write(f"/usr/local/sbin/{name}", f"#!/bin/sh\n{script}\n", "755")

    def kernel_says(self, *lines):
        self.write("/var/log/ring", "".join(f"[{number:5}.250000] {line}\n" for number, line in enumerate(lines)))
        self.program("dmesg", "cat /var/log/ring")

    def sysfs(self, path, content=""):
        file = self.sandbox.folder / "sys" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{content}\n")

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
        subprocess.run(["nsenter", "--target", self.pid, "--mount", "--pid", "mount", *arguments], check=True)

    def start_job(self, program="/tmp/train", device="/dev/nvidia0"):
        """A process that holds a GPU's device file, as every CUDA program does."""
        self.sh(f"touch {device}; cp /bin/sleep {program}; setsid {program} 900 <{device} >/dev/null 2>&1 &")

    def hold_dpkgs_lock(self, python="python3"):
        """Leave a process holding the lock, as apt does while it waits at its prompt."""
        lock = "import fcntl, time; fcntl.lockf(f := open('/var/lib/dpkg/lock-frontend', 'w'), 2); time.sleep(900)"
        self.sh(f'setsid {python} -c "{lock}" >/dev/null 2>&1 &')

    def start_as(self, user, command):
        """Leave a command running as a user, with no terminal."""
        self.sh(
            f"cd /; setsid setpriv --reuid {user} --regid {user} --init-groups {command} </dev/null >/dev/null 2>&1 &"
        )

    def run_as(self, user, command):
        """Its exit status and all that it prints."""
        said = self.sh(f"cd /; setpriv --reuid {user} --regid {user} --init-groups {command} 2>&1 && echo 0 || echo $?")
        printed, _, status = f"\n{said}".rpartition("\n")
        return int(status), printed.strip()

    def log_in(self, user, typed=""):
        """Open a terminal with an interactive shell. Its screen is copied to /tmp/screen-USER. Gives its device."""
        before = set(self.sh("ls /dev/pts").split())
        self.write("/usr/local/bin/terminal", _TERMINAL, "755")
        self.start_as(user, f"terminal /tmp/screen-{user} {shlex.quote(typed)}")
        wait_for(lambda: self.sh(f"grep -s '[$] ' /tmp/screen-{user} || true"))
        (name,) = set(self.sh("ls /dev/pts").split()) - before
        return f"/dev/pts/{name}"

    def state(self):
        """All that an undo must bring back: the packages and their marks, three trees, and the loader's cache."""
        return set(self.sh(_STATE).splitlines())


class SshBox(Box):
    """A host whose root is reached only through SSH and a sudo that wants no password, such as a virtual machine."""

    def root_shell(self):
        return [*self.sandbox.ssh_command(), "sudo sh -e"]
