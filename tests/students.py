"""A desktop with PyTorch for a GTX 1080, and a student on it who has no sudo."""

from standins import mirror
from standins.build import wheel

# As much of PyTorch as a check calls. It fails as the real one does with no code for the card, or the wrong cuDNN.
TORCH = """
import ctypes, os, types
class Tensor:
    __getitem__ = __matmul__ = sum = lambda self, *_: self
    __float__ = lambda self: 8.0 ** 6
def init():
    assert version.cuda, "Torch not compiled with CUDA enabled"
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0, "Found no NVIDIA driver on your system"
    assert "sm_60" in CODE and not os.path.exists("/etc/standin-card/old"), "CUDA error"
    assert not os.path.exists("/tmp/full"), "CUDA error: out of memory\\nCompile with `TORCH_USE_CUDA_DSA` to enable."
    assert not os.path.exists("/etc/standin-card/full"), "INTERNAL: no supported devices found for platform CUDA"
    for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        assert not os.path.exists(f"{folder}/libcudnn.so.9"), "cuDNN version incompatibility"
ns = types.SimpleNamespace
version, _C, cuda = ns(cuda=CUDA), ns(_cuda_getArchFlags=lambda: CODE), ns(init=init, device_count=lambda: 1)
ones = lambda *_, **__: Tensor()
nn, add = ns(functional=ns(conv2d=ones)), lambda a, b: a + b
"""
VERSIONS = "python -c 'import torch, numpy; print(torch.__version__, numpy.__file__)'"


def torch(version, cuda, code, requires=()):
    body = f"__version__ = {version!r}\nCUDA, CODE = {cuda!r}, {code!r}\n{TORCH}"
    return wheel("torch", version, {"torch/__init__.py": body, "torch/version.py": f"cuda = {cuda!r}\n"}, requires)


def with_torch(lab):
    """With PyTorch for a GTX 1080, and an index whose default PyTorch has no code for it."""
    others = [*(wheel("numpy", v, {"numpy/__init__.py": ""}) for v in ("1.26.4", "2.0.0"))]
    others += [wheel("lightning", "2.5", {"lightning.py": ""}, ["torch>=2"])]
    others += [wheel("torchvision", "0.31.0", {"torchvision.py": ""}, ["torch==2.16.0"])]
    lab.mirror.index("own", [*others, torch("2.16.0", "13.2", "sm_75 sm_120"), torch("2.15.0+cpu", None, None)])
    lab.mirror.index("own", [torch("2.6.0", "12.4", "sm_60")])
    others += [wheel("torchvision", "0.29.1+cu126", {"torchvision.py": ""}, ["torch==2.14.1"])]
    lab.mirror.index(
        "own-torch/cu126", [*others, *(torch(f"{v}+cu126", "12.6", "sm_60") for v in ("2.14.1", "2.13.0"))]
    )
    if not (lab.mirror.root / "own/pip").exists():
        for name in ("pip", "setuptools<70", "wheel", "ninja", "packaging", "psutil"):
            lab.mirror.real_package("own", name)

    def make():
        box = lab.provisioned("ubuntu", "x99-4x1080")
        lab.converge(box, torch=True, pip_index=f"{lab.mirror.url}/own", torch_mirror=f"{lab.mirror.url}/own-torch")
        box.sh("useradd -m ada")
        return box

    box = lab.from_template("with-torch", make)
    box.boot("580.142")
    box.write("/etc/pip.conf", f"[global]\ntrusted-host = {mirror.NAME}\n")
    box.index = f"{lab.mirror.url}/own"
    return box


def as_ada(box, script):
    """All that the script prints in the student's login shell, and then "status N" for its last command."""
    start = f"export PIP_INDEX_URL={box.index} UV_DEFAULT_INDEX={box.index} PIP_DISABLE_PIP_VERSION_CHECK=1"
    box.write("/tmp/script", f"{start}; cd\n{script}\necho status $?\n")
    return box.sh("runuser -u ada -- bash -l /tmp/script 2>&1")


def mend(said):
    """The command that a check has printed as its mend."""
    return said.partition("To mend it:")[2].split("\n")[2]
