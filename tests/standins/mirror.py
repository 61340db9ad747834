"""A loopback web server that holds signed apt archives and a wheel index. It also acts as a proxy to itself."""

import hashlib
import io
import math
import os
import re
import socket
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from shutil import copytree
from urllib.parse import urlsplit

from dlbox import catalog
from shared import once
from standins import nvidia, packages, ubuntu
from standins.build import Deb

# Each worker has a mirror of its own, since tests change them. All go by one name and one port, which each host's
# /etc/hosts leads to its worker's, so that a host's disk can be copied between workers.
NAME = "mirror.test"


@cache
def _port_and_start():
    def choose(folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            (folder / "port").write_text(str(probe.getsockname()[1] - 20000))  # below those that the kernel hands out

    file = once("mirror-port", choose) / "port"
    return int(file.read_text()), int(file.stat().st_mtime)


def days_since(month):
    """How long ago a month's updates were published."""
    return max(1, 3 + 30 * (4 - month))


class Key:
    def __init__(self, name):
        def generate(folder):
            folder.chmod(0o700)
            self._home = folder
            self._gpg(
                "--passphrase", "", "--quick-generate-key", "Stand-in <key@example.org>", "rsa2048", "sign", "never"
            )

        self._home = once(f"key-{name}", generate)
        listing = self._gpg("--with-colons", "--list-keys").decode().splitlines()
        self.fingerprint = next(line.split(":")[9] for line in listing if line.startswith("fpr"))
        self.binary, self.armoured = self._gpg("--export"), self._gpg("--export", "--armor")

    def _gpg(self, *arguments, text=None):
        """gpg's agent ends by itself once the run's folder is deleted."""
        command = ["gpg", "--homedir", self._home, "--batch", *arguments]
        return subprocess.run(command, input=text, capture_output=True, check=True).stdout

    def sign(self, text):
        return self._gpg("--digest-algo", "SHA256", "--clearsign", text=text.encode())


class Mirror:
    def __init__(self, root, address):
        self.root, self.requests, self.flaky = root, [], set()
        # How fast each path that is slow is served.
        self.bytes_a_second = {}
        self.distro_key, self.nvidia_key = Key("distro"), Key("nvidia")
        mirror = self

        class Handler(SimpleHTTPRequestHandler):
            def __init__(self, *arguments):
                super().__init__(*arguments, directory=root)

            def send_head(self):
                mirror.requests.append(self.path)
                self.path = urlsplit(self.path).path
                del self.headers["If-Modified-Since"]
                if self.path in mirror.flaky:
                    return self.send_part()
                return super().send_head()

            def copyfile(self, source, target):
                while chunk := source.read(100_000):
                    target.write(chunk)
                    time.sleep(len(chunk) / mirror.bytes_a_second.get(self.path, math.inf))

            def send_part(self):
                """Promise the rest of the file, and hang up after 100 kB of it."""
                start = int(self.headers.get("Range", "bytes=0-")[6:-1])
                rest = (root / self.path[1:]).read_bytes()[start:]
                self.send_response(206 if start else 200)
                self.send_header("Content-Length", str(len(rest)))
                self.send_header("Content-Range", f"bytes {start}-{start + len(rest) - 1}/{start + len(rest)}")
                self.end_headers()
                return io.BytesIO(rest[:100_000])

            def log_message(self, *_):
                pass

        self.address, (self.port, self._started) = address, _port_and_start()
        self._server = ThreadingHTTPServer((address, self.port), Handler)
        # The second is for whatever the controller fetches, since only the hosts know the name.
        self.url, self.direct_url = f"http://{NAME}:{self.port}", f"http://{address}:{self.port}"
        self.hosts_line = f"{address} {NAME}\n"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

        self.month, self._systems, self._pooled = 2, {"24.04"}, {}
        copytree(once("mirror", self._publish_the_rest), root, dirs_exist_ok=True)
        self.go_to(self.month)

    def _publish_the_rest(self, folder):
        """All but Ubuntu. Here and below, a path that is absolute is not under the mirror's root."""
        self.archive(f"{folder}/debian", "trixie", packages.debian())
        self.flat(f"{folder}/cuda/debian13/x86_64", "8793F200.pub", nvidia.for_debian())
        self.index(f"{folder}/simple", packages.wheels())
        self.index(f"{folder}/torch/cu126", [packages.framework_wheel("torch", "2.14.1+cu126")])
        # The installer itself is real, and is checked against the catalog's checksum.
        self.real_package(f"{folder}/simple", f"uv=={catalog.table('frameworks')['uv']['version']}")

    def real_package(self, index, requirement):
        folder = self.root / index / re.split("[=<]", requirement)[0]
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, requirement]
        subprocess.run(download, check=True, capture_output=True)

    def close(self):
        self._server.shutdown()

    def put(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def bazel(self, path, version, content):
        name = f"{path}/{version}/bazel-{version}-linux-x86_64"
        self.put(name, content)
        self.put(f"{name}.sha256", f"{hashlib.sha256(content).hexdigest()}  bazel\n".encode())
        return name

    def offer(self, box, name, debs):
        """Give a host one more repository, with these packages."""
        self.flat(name, "key", debs, self.distro_key, name.title())
        keyring = "/usr/share/keyrings/ubuntu-archive-standin.gpg"
        box.write(f"/etc/apt/sources.list.d/{name}.list", f"deb [signed-by={keyring}] {self.url}/{name} /\n")

    def offer_slowly(self, box, name, megabytes, seconds):
        """Give a host a repository with one package, which takes that long to download."""
        deb = Deb(name, "1", files={f"usr/share/{name}": os.urandom(megabytes * 10**6)})
        deb.description = f"of {megabytes} MB"  # a package is built once for each control file
        self.offer(box, "slow", [deb])
        self.bytes_a_second[f"/slow/pool/{name}_1_amd64.deb"] = megabytes * 10**6 / seconds

    def index(self, path, wheels):
        for name, content in wheels:
            self.put(f"{path}/{name.partition('-')[0].replace('_', '-')}/{name}", content)

    def go_to(self, month, *systems):
        """Show Ubuntu's archive and NVIDIA's repositories as they are in that month, at the same URLs."""
        self.month = month
        self._systems.update(systems)
        for system in self._systems:
            if not (self.root / f"{month}/cuda/ubuntu{system.replace('.', '')}").exists():
                published = once(f"mirror-{system}-{month}", partial(self._publish, system, month))
                copytree(published, self.root / str(month), dirs_exist_ok=True)
        for link in ("ubuntu", *(f"cuda/ubuntu{system.replace('.', '')}" for system in self._systems)):
            (self.root / link).unlink(missing_ok=True)
            (self.root / link).symlink_to(self.root / str(month) / link)

    def _publish(self, system, month, folder):
        codename, date = ubuntu.CODENAMES[system], self._started - days_since(month) * 86400
        self.archive(f"{folder}/ubuntu", codename, ubuntu.release_packages(system), date=self._started - 500 * 86400)
        for pocket in ("updates", "security"):
            self.archive(f"{folder}/ubuntu", f"{codename}-{pocket}", ubuntu.update_packages(system, month), date=date)
        key_name = catalog.os_release(f"ubuntu{system}").key
        path = f"{folder}/cuda/ubuntu{system.replace('.', '')}/x86_64"
        self.flat(path, key_name, nvidia.for_ubuntu(system, month), date=date)

    def archive(self, path, suite, debs, components=None, date=None):
        """A distribution's archive, with suites and components."""
        family = Path(path).name
        lists = {
            f"{component}/binary-{architecture}/Packages": self._pool(
                path, [deb for deb in debs if (deb.component, deb.architecture) == (component, architecture)], date
            )
            for component in components or ("main", *catalog.table("systems")["components"][family])
            for architecture in ("amd64", "i386")
        }
        # All of an Ubuntu release's pockets have one codename. Each of Debian's has its own.
        codename = suite.partition("-")[0] if family == "ubuntu" else suite
        header = f"Origin: {family.title()}\nLabel: {family.title()}\nSuite: {suite}\nCodename: {codename}\n"
        self._release(f"{path}/dists/{suite}", header, lists, self.distro_key, date)

    def flat(self, path, key_name, debs, key=None, label="NVIDIA CUDA", date=None):
        """NVIDIA's layout: everything in one folder."""
        self.put(f"{path}/{key_name}", self.nvidia_key.armoured)
        lists = {"Packages": self._pool(path, debs, date)}
        self._release(path, f"Origin: NVIDIA\nLabel: {label}\n", lists, key or self.nvidia_key, date)

    def _pool(self, path, debs, date):
        stanzas = []
        for deb in debs:
            name = f"pool/{deb.name}_{deb.version.rpartition(':')[2]}_{deb.architecture}.deb"
            content = self._pooled.get(deb.control()) or self._pooled.setdefault(deb.control(), deb.build())
            self.put(f"{path}/{name}", content)
            if date:
                os.utime(self.root / path / name, (date, date))
            digest = hashlib.sha256(content).hexdigest()
            stanzas.append(f"{deb.control()}Filename: {name}\nSize: {len(content)}\nSHA256: {digest}\n\n")
        return "".join(stanzas).encode()

    def _release(self, path, header, lists, key, date):
        text = f"{header}Date: {formatdate(date, usegmt=True)}\nSHA256:\n"
        for name, content in lists.items():
            self.put(f"{path}/{name}", content)
            text += f" {hashlib.sha256(content).hexdigest()} {len(content)} {name}\n"
        self.put(f"{path}/InRelease", key.sign(text))
