"""What each stand-in repository holds."""

from standins.build import Deb, Link, library, library_files, module, wheel

LIB = "/usr/lib/x86_64-linux-gnu"
MULTIARCH = "/usr/include/x86_64-linux-gnu"
NVIDIA = "cudatools <cudatools@nvidia.com>"
UBUNTU_KERNEL, DEBIAN_KERNEL = "6.8.0-90-generic", "6.12.90+deb13-amd64"

# It "compiles" by copying a ready module, for each kernel that has headers. It fails if /etc/dkms-fails exists,
# for the sources listed in /etc/dkms-refuses, and if `cc` is not the gcc that the kernel's config names.
_DKMS = """#!/bin/sh
if [ -e /etc/dkms-fails ]; then echo 'nv.c:1:1: error: this kernel is too new' >&2; exit 1; fi
for headers in /lib/modules/*/build; do
    for source in /usr/src/nvidia-*/*.ko; do
        if grep -qsxF "${source%/*}" /etc/dkms-refuses; then echo 'nv.c:2:2: error: no such function' >&2; exit 1; fi
        kernel=${headers%/build}
        if [ -e "$headers/Makefile" ] && [ -e "$source" ]; then
            gcc=$(sed -n 's/^CONFIG_GCC_VERSION=\\(..\\).*/\\1/p' "/boot/config-${kernel##*/}")
            if [ -n "$gcc" ] && ! cc --version | grep -qw "$gcc"; then echo 'cc: error: no such option' >&2; exit 1; fi
            mkdir -p "$kernel/updates/dkms"; cp "$source" "$kernel/updates/dkms/"; depmod "${kernel##*/}"
        fi
    done
done
"""
_DEPMOD = 'for kernel in /lib/modules/*; do depmod "${kernel##*/}"; done'


def kernel(release, flavour, version):
    modules = f"/usr/lib/modules/{release}"
    image = {
        f"/boot/vmlinuz-{release}": "kernel",
        f"/boot/config-{release}": "CONFIG_RD_ZSTD=y\nCONFIG_RD_GZIP=y\n",
        **{f"{modules}/modules.{name}": "" for name in ("order", "builtin", "builtin.modinfo")},
    }
    return [
        Deb(f"linux-image-{release}", version, image, postinst=f"depmod {release}; update-initramfs -c -k {release}"),
        Deb(
            f"linux-headers-{release}",
            version,
            {f"{modules}/build/Makefile": ""},
            postinst="if command -v dkms; then dkms autoinstall; fi",
        ),
        Deb(f"linux-image-{flavour}", version, depends=f"linux-image-{release}"),
        Deb(f"linux-headers-{flavour}", version, depends=f"linux-headers-{release}"),
    ]


def _base(compilers):
    def compiler(name, depends=""):
        return Deb(name, "1", {f"/usr/bin/{name}": f"#!/bin/sh\necho {name}\n"}, depends)

    return [
        Deb("dkms", "3.0.11-1", {"/usr/sbin/dkms": _DKMS}),
        *(Deb(name, "3.13.5-1") for name in ("patchelf", "python3-dev", "unzip", "xz-utils", "zip", "tmux")),
        *(deb for n in compilers for deb in (compiler(f"gcc-{n}"), compiler(f"g++-{n}", f"gcc-{n}"))),
    ]


def _dkms_module(name, version, build, flavour, file="nvidia.ko", **fields):
    return Deb(
        name,
        build,
        {f"/usr/src/nvidia-{version}/{file}": module(version, flavour)},
        postinst="dkms autoinstall",
        prerm=f"rm -f /lib/modules/*/updates/dkms/{file}; {_DEPMOD}",
        provides="nvidia-dkms-kernel",
        conflicts="nvidia-dkms-kernel",
        **{"depends": "dkms", **fields},
    )


def _driver_libraries(version):
    return library_files(LIB, "libcuda", 1, version) | library_files(LIB, "libnvidia-ml", 1, version)


_SMI = {"/usr/bin/nvidia-smi": "#!/bin/sh\necho 'NVIDIA-SMI has failed to reach the driver.'; exit 9\n"}


def ubuntu_driver(version, revision, suffix, flavours, **fields):
    """Ubuntu's packaging, which NVIDIA's Ubuntu repository follows. From 590 NVIDIA leaves the suffix out."""
    build = f"{version}-{revision}"
    exclusive = {"provides": "libnvidia-compute-any", "conflicts": "libnvidia-compute-any"}
    debs = [
        Deb(f"libnvidia-compute{suffix}", build, _driver_libraries(version), **exclusive, **fields),
        Deb(f"libnvidia-gl{suffix}", build, **fields),
        Deb(f"nvidia-utils{suffix}", build, _SMI, f"libnvidia-compute{suffix}", "nvidia-smi", "nvidia-smi", **fields),
    ]
    for flavour in flavours:
        kind = suffix + ("-open" if flavour == "open" else "")
        parts = (f"nvidia-dkms{kind}", f"libnvidia-compute{suffix}", f"libnvidia-gl{suffix}", f"nvidia-utils{suffix}")
        debs += [
            _dkms_module(f"nvidia-dkms{kind}", version, build, flavour, **fields),
            Deb(f"nvidia-driver{kind}", build, depends=", ".join(f"{part} (= {build})" for part in parts), **fields),
        ]
    return debs


def _presigned(version, revision, flavour):
    branch = version[:3]
    kind = branch + ("-open" if flavour == "open" else "")
    path = f"/usr/lib/modules/{UBUNTU_KERNEL}/kernel/nvidia-{kind}/nvidia.ko"
    one = f"linux-modules-nvidia-{kind}-{UBUNTU_KERNEL}"
    return [
        Deb(
            one,
            "6.8.0-90.91",
            {path: module(version, flavour)},
            f"linux-image-{UBUNTU_KERNEL}",
            postinst=_DEPMOD,
            component="restricted",
        ),
        Deb(
            f"linux-modules-nvidia-{kind}-generic",
            "6.8.0-90.91",
            depends=one,
            provides=f"nvidia-dkms-{kind} (= {version}-{revision})",
            component="restricted",
        ),
    ]


def ubuntu():
    revision, both = "0ubuntu0.24.04.1", ("proprietary", "open")
    debs = [*_base([11, 12, 13]), *kernel(UBUNTU_KERNEL, "generic", "6.8.0-90.91")]
    for version in ("535.274.02", "580.95.05", "595.58.03"):
        debs += ubuntu_driver(version, revision, f"-{version[:3]}", both, component="restricted")
        if not version.startswith("535"):
            debs += [deb for flavour in both for deb in _presigned(version, revision, flavour)]
    hollow = {"description": "Transitional package", "component": "restricted"}
    for name in ("nvidia-driver", "nvidia-dkms"):
        debs.append(Deb(f"{name}-570", f"570.211.01-{revision}", depends=f"{name}-580", **hollow))
    return debs


def _debian_driver(version, build, open_name, smi_name, module_file, **fields):
    modules = (("nvidia-kernel-dkms", "proprietary"), (open_name, "open"))
    either = " | ".join(f"{name} (= {build})" for name, _ in modules)
    return [
        *(_dkms_module(name, version, build, flavour, module_file, **fields) for name, flavour in modules),
        Deb("libcuda1", build, _driver_libraries(version), **fields),
        Deb("nvidia-driver-libs", build, **fields),
        Deb(smi_name, build, _SMI, f"libcuda1 (= {build})", "nvidia-smi-any", "nvidia-smi-any", **fields),
        Deb("nvidia-driver", build, depends=f"nvidia-driver-libs (= {build}), {either}", **fields),
    ]


def _toolkit_files(version, bin_folder, include, lib):
    major, minor = map(int, version.split("."))
    return {
        f"{bin_folder}/nvcc": f'#!/bin/sh\necho "Cuda compilation tools, release {version}" "$@"\n',
        f"{include}/cuda.h": f"#define CUDA_VERSION {major * 1000 + minor * 10}\n",
        f"{lib}/stubs/libcuda.so": library("libcuda.so.1", "stub"),
        f"{lib}/libcudart.so": Link(f"libcudart.so.{major}"),
        **library_files(lib, "libcudart", major, f"{version}.1"),
        **library_files(lib, "libcublas", major, f"{version}.1"),
    }


def debian():
    toolkit = _toolkit_files("12.4", "/usr/bin", "/usr/include", LIB)
    return [
        *_base([12, 13, 14]),
        *kernel(DEBIAN_KERNEL, "amd64", "6.12.90-1"),
        *_debian_driver(
            "550.163.01",
            "550.163.01-2",
            "nvidia-open-kernel-dkms",
            "nvidia-smi",
            "nvidia-current.ko",
            component="non-free",
        ),
        Deb("nvidia-cuda-toolkit", "12.4.131~12.4.1-2", toolkit, "libcuda1, g++-13", component="non-free"),
    ]


def nvidia_toolkit(version):
    root, dashed = f"/usr/local/cuda-{version}", version.replace(".", "-")
    target = f"{root}/targets/x86_64-linux"
    files = _toolkit_files(version, f"{root}/bin", f"{target}/include", f"{target}/lib")
    files |= {
        f"{root}/include": Link("targets/x86_64-linux/include"),
        f"{root}/lib64": Link("targets/x86_64-linux/lib"),
    }
    register = f"update-alternatives --install /usr/local/cuda cuda {root} {version.replace('.', '')}"
    return [
        Deb(f"cuda-nvcc-{dashed}", f"{version}.1-1", files, postinst=register, maintainer=NVIDIA),
        Deb(f"cuda-toolkit-{dashed}", f"{version}.1-1", depends=f"cuda-nvcc-{dashed}", maintainer=NVIDIA),
    ]


def cudnn_parts(version):
    """The headers by plain name, and the library names, of one cuDNN."""
    major, minor, patch = version.split(".")[:3]
    macros = f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL {patch}\n"
    if int(major) < 8:
        return {"cudnn": macros}, ["libcudnn"]
    ops = "ops_infer" if major == "8" else "ops"
    headers = {"cudnn": '#include "cudnn_version.h"\n', "cudnn_version": macros, f"cudnn_{ops}": ""}
    return headers, ["libcudnn", f"libcudnn_{ops}"]


def cudnn_debs(version, cuda):
    """In the layout of its era: 7, 8, 9.0 to 9.9, or 9.10 and later."""
    major, minor = map(int, version.split(".")[:2])
    headers, libraries = cudnn_parts(version)
    suffix = f"-cuda-{cuda.partition('.')[0]}" if major >= 9 else ""
    build = f"{version}-1" if major >= 9 else f"{version}-1+cuda{cuda}"
    short = version.rpartition(".")[0]
    runtime_files = {path: data for name in libraries for path, data in library_files(LIB, name, major, short).items()}
    runtime = Deb(f"libcudnn{major}{suffix}", build, runtime_files, maintainer=NVIDIA)
    if major >= 9:
        runtime.provides = runtime.conflicts = "libcudnn9"
    header_files = {f"{MULTIARCH}/{name}_v{major}.h": text for name, text in headers.items()}
    dev = Deb(f"libcudnn{major}-dev{suffix}", build, depends=f"{runtime.name} (= {build})", maintainer=NVIDIA)
    if (major, minor) >= (9, 10):
        header_files |= {f"{MULTIARCH}/{name}.h": Link(f"{name}_v9.h") for name in headers}
        separate = Deb(f"libcudnn9-headers{suffix}", build, header_files, maintainer=NVIDIA)
        separate.provides = separate.conflicts = "libcudnn9-headers"
        dev.depends += f", {separate.name} (= {build})"
        return [runtime, dev, separate]
    dev.files = header_files
    dev.conflicts = "libcudnn9-headers" if major == 9 else ""
    first, *others = ((f"/usr/include/{name}.h", name, f"{MULTIARCH}/{name}_v{major}.h") for name in headers)
    slaves = "".join(f" --slave {' '.join(other)}" for other in others)
    dev.postinst = f"update-alternatives --install {first[0]} libcudnn {first[2]} {major}0{slaves}"
    dev.prerm = f"update-alternatives --remove libcudnn {first[2]}"
    return [runtime, dev]


def nvidia_ubuntu():
    debs = [Deb("dkms", "1:3.2.1-1ubuntu2", {"/usr/sbin/dkms": _DKMS}, maintainer=NVIDIA)]
    for version, suffix, flavours in (
        ("580.126.09", "-580", ("proprietary", "open")),
        ("610.57.04", "", ("proprietary", "open")),
        ("620.70.06", "", ("open",)),
    ):
        debs += ubuntu_driver(version, "1ubuntu1", suffix, flavours, maintainer=NVIDIA)
        build = f"{version}-1ubuntu1"
        debs.append(Deb(f"nvidia-open{suffix}", build, depends=f"nvidia-driver{suffix}-open (= {build})"))
    for version in ("2025.1.0", "2025.3.1"):
        home = f"/opt/nvidia/nsight-compute/{version}"
        contents = {
            f"{home}/ncu": f"#!/bin/sh\necho {version}\n",
            f"{home}/extras/python/ncu_report.py": f"v = {version!r}",
        }
        debs.append(Deb(f"nsight-compute-{version}", f"{version}.14-1", contents, maintainer=NVIDIA))
    debs += [deb for version in ("10.2", "11.8", "12.8", "12.9", "13.0", "13.2") for deb in nvidia_toolkit(version)]
    for version, cuda in (
        ("7.6.5.32", "10.2"),
        ("8.9.7.29", "11.8"),
        ("8.9.7.29", "12.2"),
        ("9.3.0.75", "12"),
        ("9.10.2.21", "12"),
        ("9.14.0.64", "12"),
        ("9.14.0.64", "13"),
    ):
        debs += cudnn_debs(version, cuda)
    return debs


def nvidia_debian():
    debs = [*nvidia_toolkit("13.1"), *nvidia_toolkit("13.3"), *cudnn_debs("9.14.0.64", "13")]
    for version in ("595.58.03", "610.57.04"):
        names = ("nvidia-kernel-open-dkms", "nvidia-driver-cuda", "nvidia.ko")
        debs += _debian_driver(version, f"{version}-1", *names, maintainer=NVIDIA)
    return debs


def cudnn_tree(version, top):
    """An unpacked cuDNN as in NVIDIA's wheel: no unversioned library names."""
    headers, libraries = cudnn_parts(version)
    major, short = version.partition(".")[0], version.rpartition(".")[0]
    files = {f"{top}/include/{name}.h": text for name, text in headers.items()}
    return files | {f"{top}/lib/{name}.so.{major}": library(f"{name}.so.{major}", short) for name in libraries}


def framework_wheel(name, version, body="def add(a, b):\n    return a + b\n", **fields):
    return wheel(name, version, {f"{name}/__init__.py": f"__version__ = {version!r}\n{body}"}, **fields)


def wheels():
    cuda = {"extras": ["and-cuda"], "requires": ['nvidia-cudnn-cu12>=9.3.0.75,<10; extra == "and-cuda"']}
    return [
        wheel("pip", "25.0", {"pip/__init__.py": ""}),
        *(wheel("numpy", version, {"numpy/__init__.py": ""}) for version in ("1.26.4", "2.0.0")),
        *(wheel(name, "1", {}) for name in ("packaging", "requests", "setuptools", "wheel")),
        framework_wheel("tensorflow", "2.22.0", **cuda),
        framework_wheel("tensorflow", "2.20.0", **cuda),
        framework_wheel("tensorflow", "2.21.0", "raise ImportError('libcusolver.so.11 is missing')", **cuda),
        framework_wheel("torch", "2.16.0"),
        *(wheel("nvidia-cudnn-cu12", v, cudnn_tree(v, "nvidia/cudnn")) for v in ("9.10.2.21", "9.29.0.40")),
    ]
