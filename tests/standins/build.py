"""Make tiny debs, wheels, shared libraries and kernel modules."""

import base64
import gzip
import hashlib
import io
import struct
import subprocess
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath


class Link(str):
    """As a file's content: a symbolic link to this target."""


def _gcc(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out")
        subprocess.run(["gcc", "-xc", "-", "-o", output, *flags], input=source.encode(), check=True)
        return output.read_bytes()


def shared_object(source):
    return _gcc(source, "-shared", "-fPIC", "-w")


@cache
def _library_template():
    source = f'const char *standin_version(void) {{ return "{"V" * 40}"; }}'
    return _gcc(source, "-shared", "-fPIC", "-s", f"-Wl,-soname,{'S' * 40}")


def library(soname, version):
    """A real shared library, whose standin_version() tells which copy the loader chose."""
    patched = _library_template().replace(b"S" * 40, soname.encode().ljust(40, b"\0"))
    return patched.replace(b"V" * 40, version.encode().ljust(40, b"\0"))


@cache
def card(soname):
    """The pretend GPU of card.c, as one of NVIDIA's libraries."""
    source = Path(__file__).with_name("card.c").read_text()
    return _gcc(source, "-shared", "-fPIC", "-O1", "-w", f"-Wl,-soname,{soname}")


def library_files(folder, name, major, version):
    real = f"{name}.so.{version}"
    return {f"{folder}/{real}": library(f"{name}.so.{major}", version), f"{folder}/{name}.so.{major}": Link(real)}


@cache
def _module_template(licence):
    info = f"version={'V' * 20}\\0license={licence}\\0name=nvidia"
    return _gcc(f'const char info[] __attribute__((section(".modinfo"))) = "{info}";', "-c")


def module(version, flavour):
    """An object file that the real depmod and modinfo accept."""
    template = _module_template("Dual MIT/GPL" if flavour == "open" else "NVIDIA")
    return template.replace(b"V" * 20, version.encode().ljust(20, b"\0"))


def fat_binary(sms):
    """As much of what nvcc puts into an object file as tells that it has native code for those cards."""
    entries = b"".join(struct.pack("<HHIQ12xI32x", 2, 1, 64, 0, sm) for sm in sms)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def tar(files):
    """The same files always give the same bytes, so a package is the same wherever it is listed."""
    buffer = io.BytesIO()
    folders = {str(parent) for name in files for parent in PurePosixPath(name.lstrip("/")).parents} - {"."}
    prefix = "./" if all(name.startswith("/") for name in files) else ""
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for folder in sorted(folders):
            entry = tarfile.TarInfo(prefix + folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(prefix + name.lstrip("/"))
            if isinstance(content, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
                archive.addfile(entry)
            else:
                data = content.encode() if isinstance(content, str) else content
                entry.size, entry.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
                archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), mtime=0)


@dataclass
class Deb:
    name: str
    version: str
    files: dict = field(default_factory=dict)
    depends: str = ""
    provides: str = ""
    conflicts: str = ""
    postinst: str = ""
    prerm: str = ""
    component: str = "main"
    description: str = "stand-in"
    maintainer: str = "Stand-in <standin@example.org>"
    recommends: str = ""
    postrm: str = ""
    architecture: str = "amd64"
    multi_arch: str = ""
    section: str = ""
    support: str = ""

    def also(self, **fields):
        return replace(self, **fields)

    def for_both_architectures(self):
        """A library, and its 32-bit twin."""
        twin = {f"/usr/lib/i386-linux-gnu/{self.name}.txt": self.version}
        return [self.also(multi_arch="same"), self.also(multi_arch="same", architecture="i386", files=twin)]

    def control(self):
        fields = {
            "Package": self.name,
            "Version": self.version,
            "Architecture": self.architecture,
            "Multi-Arch": self.multi_arch,
            "Section": self.section,
            "Maintainer": self.maintainer,
            "Depends": self.depends,
            "Recommends": self.recommends,
            "Provides": self.provides,
            "Conflicts": self.conflicts,
            "Replaces": self.conflicts,
            "Support": self.support,
            "Description": self.description,
        }
        return "".join(f"{name}: {value}\n" for name, value in fields.items() if value)

    def build(self):
        control = {"/control": self.control()}
        for name, script in (("postinst", self.postinst), ("prerm", self.prerm), ("postrm", self.postrm)):
            if script:
                control[f"/{name}"] = f"#!/bin/sh\nset -e\n{script}\n"
        if any(".so" in name for name in self.files):
            control["/triggers"] = "activate-noawait ldconfig\n"
        members = {"debian-binary": b"2.0\n", "control.tar.gz": tar(control), "data.tar.gz": tar(self.files)}
        return b"!<arch>\n" + b"".join(
            f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2)
            for name, data in members.items()
        )


def _record_line(file):
    path, content = file[0], file[1].encode() if isinstance(file[1], str) else file[1]
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{path},sha256={digest},{len(content)}\n"


def wheel(name, version, files, requires=(), extras=()):
    """The wheel's file name and content."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata += [*(f"Provides-Extra: {extra}" for extra in extras), *(f"Requires-Dist: {one}" for one in requires)]
    contents = {
        **files,
        f"{stem}.dist-info/METADATA": "\n".join(metadata) + "\n",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    contents[f"{stem}.dist-info/RECORD"] = "".join(map(_record_line, contents.items())) + f"{stem}.dist-info/RECORD,,\n"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in contents.items():
            archive.writestr(path, content)
    return f"{stem}-py3-none-any.whl", buffer.getvalue()
