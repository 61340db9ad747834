"""A loopback web server that holds signed apt archives and a wheel index. It also acts as a proxy to itself."""

import hashlib
import io
import os
import subprocess
import sys
import tempfile
import threading
import time
from email.utils import formatdate
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from dlbox import catalog
from standins import nvidia, packages, ubuntu

_STARTED = time.time()


def days_since(month):
    """How long ago a month's updates were published."""
    return 3 + 30 * (4 - month)


class Key:
    def __init__(self):
        # A short path: gpg's socket lives in it.
        self._home = tempfile.TemporaryDirectory(prefix="gpg", ignore_cleanup_errors=True)
        self._gpg("--passphrase", "", "--quick-generate-key", "Stand-in <key@example.org>", "rsa2048", "sign", "never")
        listing = self._gpg("--with-colons", "--list-keys").decode().splitlines()
        self.fingerprint = next(line.split(":")[9] for line in listing if line.startswith("fpr"))
        self.binary, self.armoured = self._gpg("--export"), self._gpg("--export", "--armor")

    def _gpg(self, *arguments, text=None):
        command = ["gpg", "--homedir", self._home.name, "--batch", *arguments]
        return subprocess.run(command, input=text, capture_output=True, check=True).stdout

    def sign(self, text):
        return self._gpg("--digest-algo", "SHA256", "--clearsign", text=text.encode())

    def close(self):
        subprocess.run(["gpgconf", "--homedir", self._home.name, "--kill", "all"], check=False)
        self._home.cleanup()


class Mirror:
    def __init__(self, root):
        self.root, self.requests, self.flaky = root, [], set()
        self.distro_key, self.nvidia_key = Key(), Key()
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

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

        self.month, self._systems, self._pooled = 2, {"24.04"}, {}
        self.archive("debian", "trixie", packages.debian())
        self.flat("cuda/debian13/x86_64", "8793F200.pub", nvidia.for_debian())
        self.go_to(self.month)
        self.index("simple", packages.wheels())
        self.index("torch/cu126", [packages.framework_wheel("torch", "2.14.1+cu126")])
        # The installer itself is real, and is checked against the catalog's checksum.
        self.real_package("simple", f"uv=={catalog.table('frameworks')['uv']['version']}")

    def real_package(self, index, requirement):
        folder = self.root / index / requirement.partition("=")[0]
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, requirement]
        subprocess.run(download, check=True, capture_output=True)

    def close(self):
        self._server.shutdown()
        self.distro_key.close()
        self.nvidia_key.close()

    def put(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def bazel(self, path, version, content):
        name = f"{path}/{version}/bazel-{version}-linux-x86_64"
        self.put(name, content)
        self.put(f"{name}.sha256", f"{hashlib.sha256(content).hexdigest()}  bazel\n".encode())
        return name

    def index(self, path, wheels):
        for name, content in wheels:
            self.put(f"{path}/{name.partition('-')[0].replace('_', '-')}/{name}", content)

    def go_to(self, month, *systems):
        """Show Ubuntu's archive and NVIDIA's repositories as they are in that month, at the same URLs."""
        self.month = month
        self._systems.update(systems)
        for system in self._systems:
            if not (self.root / f"{month}/cuda/ubuntu{system.replace('.', '')}").exists():
                self._publish(system, month)
        for link in ("ubuntu", *(f"cuda/ubuntu{system.replace('.', '')}" for system in self._systems)):
            (self.root / link).unlink(missing_ok=True)
            (self.root / link).symlink_to(self.root / str(month) / link)

    def _publish(self, system, month):
        codename, date = ubuntu.CODENAMES[system], _STARTED - days_since(month) * 86400
        self.archive(f"{month}/ubuntu", codename, ubuntu.release_packages(system), date=_STARTED - 500 * 86400)
        for pocket in ("updates", "security"):
            self.archive(f"{month}/ubuntu", f"{codename}-{pocket}", ubuntu.update_packages(system, month), date=date)
        key_name = catalog.os_release(f"ubuntu{system}").key
        path = f"{month}/cuda/ubuntu{system.replace('.', '')}/x86_64"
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
        """A package is built once, so that it has the same bytes wherever it is listed."""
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
