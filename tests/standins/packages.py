"""Debian's archive, and the toolkits, cuDNNs and wheels that every stand-in repository draws on."""

from standins.build import Deb, Link, library, library_files, wheel
from standins.kernels import DKMS, debian_kernel, dkms_module

LIB = "/usr/lib/x86_64-linux-gnu"
MULTIARCH = "/usr/include/x86_64-linux-gnu"
NVIDIA = "cudatools <cudatools@nvidia.com>"
DEBIAN_KERNEL = "6.12.90+deb13-amd64"
_CUDNN_WHEELS = ("9.8.0.87", "9.10.2.21", "9.29.0.40")
_CUSOLVER = "nvidia/cusolver/lib/libcusolver.so.11"
FABRIC = {
    "/usr/bin/nv-fabricmanager": "#!/bin/sh\nexec sleep infinity\n",
    "/usr/lib/systemd/system/nvidia-fabricmanager.service": "[Service]\nExecStart=/usr/bin/nv-fabricmanager\n"
    "[Install]\nWantedBy=multi-user.target\n",
}
SMI = {"/usr/bin/nvidia-smi": "#!/bin/sh\necho 'NVIDIA-SMI has failed to reach the driver.'; exit 9\n"}


def base(compilers):
    def compiler(name, depends=""):
        return Deb(name, "1", {f"/usr/bin/{name}": f"#!/bin/sh\necho {name}\n"}, depends)

    return [
        Deb("dkms", "3.0.11-1", {"/usr/sbin/dkms": DKMS}),
        *(Deb(name, "3.13.5-1") for name in ("patchelf", "python3-dev", "unzip", "xz-utils", "zip", "tmux")),
        Deb("xxd", "2:9.1.0016-1", {"/usr/bin/xxd": "#!/bin/sh\n"}),
        *(Deb(name, "4:13.2.0-7") for name in ("g++", "clang-17")),
        *(deb for n in compilers for deb in (compiler(f"gcc-{n}"), compiler(f"g++-{n}", f"gcc-{n}"))),
    ]


def driver_libraries(version):
    return library_files(LIB, "libcuda", 1, version) | library_files(LIB, "libnvidia-ml", 1, version)


def debian_driver(version, build, open_name, smi_name, module_file, **fields):
    modules = (("nvidia-kernel-dkms", "proprietary"), (open_name, "open"))
    either = " | ".join(f"{name} (= {build})" for name, _ in modules)
    return [
        *(dkms_module(name, version, build, flavour, module_file, **fields) for name, flavour in modules),
        Deb("libcuda1", build, driver_libraries(version), **fields),
        Deb("nvidia-driver-libs", build, **fields),
        Deb(smi_name, build, SMI, f"libcuda1 (= {build})", "nvidia-smi-any", "nvidia-smi-any", **fields),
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
        *base([12, 13, 14]),
        *debian_kernel(DEBIAN_KERNEL, "amd64", "6.12.90-1"),
        *debian_driver(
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


def cudnn_tree(version, top):
    """An unpacked cuDNN as in NVIDIA's wheel: no unversioned library names."""
    headers, libraries = cudnn_parts(version)
    major, short = version.partition(".")[0], version.rpartition(".")[0]
    files = {f"{top}/include/{name}.h": text for name, text in headers.items()}
    return files | {f"{top}/lib/{name}.so.{major}": library(f"{name}.so.{major}", short) for name in libraries}


def framework_wheel(name, version, body="def add(a, b):\n    return a + b\n", **fields):
    return wheel(name, version, {f"{name}/__init__.py": f"__version__ = {version!r}\n{body}"}, **fields)


def _jax(version):
    files = {"jax/__init__.py": f"__version__ = {version!r}", "jax/numpy.py": "from operator import add"}
    requires = [f'jax-cuda{n}-plugin[with-cuda]=={version}; extra == "cuda{n}"' for n in (12, 13)]
    yield wheel("jax", version, files, requires, ["cuda12", "cuda13"])
    for n, least in ((12, "9.10.2.21"), (13, "9.12.0.46")):
        cudnn = f'nvidia-cudnn-cu{n}>={least},<10; extra == "with-cuda"'
        yield wheel(f"jax-cuda{n}-plugin", version, {}, [cudnn], ["with-cuda"])


def wheels():
    cuda = {"extras": ["and-cuda"], "requires": ['nvidia-cudnn-cu12>=9.3.0.75,<10; extra == "and-cuda"']}
    return [
        wheel("pip", "25.0", {"pip/__init__.py": ""}),
        *(wheel("numpy", version, {"numpy/__init__.py": ""}) for version in ("1.26.4", "2.0.0")),
        *(wheel(name, "1", {}) for name in ("packaging", "requests", "setuptools", "wheel")),
        *(framework_wheel("tensorflow", version, **cuda) for version in ("2.22.0", "2.22.1")),
        framework_wheel("tensorflow", "2.20.0", **cuda),
        framework_wheel("tensorflow", "2.21.0", "raise ImportError('libcusolver.so.11 is missing')", **cuda),
        framework_wheel("torch", "2.16.0"),
        wheel("torchvision", "0.31.0", {"torchvision/__init__.py": ""}, ["torch==2.16.0"]),
        *_jax("0.12.1"),
        wheel(
            "nvidia-cublas-cu12", "12.9.1.4", {"nvidia/cublas/lib/libcublas.so.12": library("libcublas.so.12", "12.9")}
        ),
        wheel("nvidia-cusolver-cu12", "11.7.5.82", {_CUSOLVER: library("libcusolver.so.11", "11.7")}),
        wheel("nvidia-cudnn-cu13", "9.29.0.40", cudnn_tree("9.29.0.40", "nvidia/cudnn")),
        *(wheel("nvidia-cudnn-cu12", v, cudnn_tree(v, "nvidia/cudnn")) for v in _CUDNN_WHEELS),
    ]
