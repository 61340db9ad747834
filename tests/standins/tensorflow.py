"""A stand-in for the source of TensorFlow 2.18 or newer, and for the Bazel that builds it."""

from standins.build import tar

# Like the real one, it falls back to capabilities of its own.
CONFIGURE = """\
import os
names = [name for name in os.environ if name.startswith("HERMETIC_") and not os.path.exists("/etc/fault-configure")]
with open(".tf_configure.bazelrc", "w") as rc:
    print("build:cuda --repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES=3.5,7.0", file=rc)
    for name in names:
        print(f'build:cuda --repo_env {name}="{os.environ[name]}"', file=rc)
"""

# It takes what it builds from its flags, and notes in the wheel how it was run. Files in /etc make it misbehave.
# It fails where rules_ml_toolchain does, and makes only PTX for most kernels of a card that has no sm_N, as
# TensorFlow's kernel generator does.
BAZEL = """#!/usr/bin/python3
import os, pwd, re, struct, sys, time, zipfile
if sys.argv[1] == "--version":
    sys.exit(print("bazel VERSION"))
flags, rc = " ".join(sys.argv), open(".bazelrc").read()
for config in re.findall(r"--config=(\\S+)", flags):
    if f":{config} " not in rc + "build:opt ":
        sys.exit(f"ERROR: Config value '{config}' is not defined in any .rc file")
listed = re.findall(r"HERMETIC_CUDA_COMPUTE_CAPABILITIES=(\\S+)", flags)[-1]
targets = sorted(set(re.findall(r"\\d+", listed)), key=int)
if ":clang_local " not in rc or "--config=clang_local" in flags:
    has_wrapper = ":clang_local " not in rc or "crosstool" in flags
    nvcc = has_wrapper and re.search("TF_NVCC_CLANG=1|CUDA_NVCC=1|cuda_nvcc", flags)
    if not (nvcc and "CC=/usr/bin/clang" in flags or os.path.exists("/etc/any-flags")):
        sys.exit(f"gcc: error: unrecognized command-line option '--cuda-gpu-arch=sm_{targets[-1]}'")
def fat_binary(sms):
    entries = b"".join(struct.pack("<HHIQ12xI32x", 2, 1, 64, 0, int(sm)) for sm in sms)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
if sys.argv[-1].startswith("//dlbox_check"):
    assert "cuda_library" in open("dlbox_check/BUILD").read()
    os.makedirs(objects := "bazel-bin/dlbox_check/_objs/kernel", exist_ok=True)
    open(f"{objects}/kernel.cu.o", "wb").write(fat_binary([52] if os.path.exists("/etc/fault-toolchain") else targets))
    sys.exit()
assert sys.argv[-1] == "//tensorflow/tools/pip_package:wheel" and "--config=cuda_wheel" in sys.argv
print("[1 / 2] Compiling kernel.cu.cc", flush=True)
while os.path.exists("/etc/fault-slow"):
    time.sleep(0.1)
if os.path.exists("/etc/fault-compile"):
    print("ERROR: /source/BUILD:1:1: Compiling kernel.cu.cc failed: (Exit 1)")
    print("kernel.cu.cc:7:3: error: 'tensor' was not declared", flush=True)
    sys.exit("INFO: noise\\n" * 99 + "FAILED: Build did NOT complete")
if os.path.exists("/etc/fault-disk"):
    open("objects", "wb").write(bytes(99 << 20))
kernels = fat_binary(targets) + 3 * fat_binary(re.findall(r"sm_(\\d+)", listed))
if os.path.exists("/etc/fault-code"):
    kernels = fat_binary([35])
built = {"user": pwd.getpwuid(os.getuid())[0], "nice": os.nice(0), "cpu": os.environ["CC_OPT_FLAGS"],
         "targets": targets, "rc": open(re.search("--bazelrc=(\\\\S+)", " ".join(sys.argv))[1]).read()}
os.makedirs(house := "bazel-bin/tensorflow/tools/pip_package/wheel_house", exist_ok=True)
with zipfile.ZipFile(f"{house}/tensorflow-2.22.0-py3-none-linux_x86_64.whl", "w") as wheel:
    wheel.writestr("tensorflow/__init__.py", open("api.py").read() + f"built = {built!r}")
    wheel.writestr("tensorflow/libkernels.so", kernels)
    info = "tensorflow-2.22.0.dist-info"
    fields = "Name: tensorflow\\nVersion: 2.22.0\\nProvides-Extra: and-cuda"
    wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\n{fields}\\n")
    wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\n")
    wheel.writestr(f"{info}/RECORD", "")
"""

SOURCE = {
    ".bazelversion": "7.7.1\r\n# A comment, as in the real one.\n",
    ".bazelrc": "".join(f"common:{name} --flags\n" for name in ("cuda", "cuda_nvcc", "cuda_wheel", "clang_local")),
    "configure.py": CONFIGURE,
    "api.py": "__version__ = '2.22.0'\ndef add(a, b):\n    return a + b\n",
}
PATCH = (
    "--- a/api.py\n+++ b/api.py\n@@ -1,2 +1,2 @@\n-__version__ = '2.22.0'\n+__version__ = 'patched'\n def add(a, b):\n"
)


def bazel(version):
    """Large enough for a download of it to be cut."""
    return BAZEL.replace("VERSION", version).encode() + b"#" * 150_000


def archive():
    return tar({f"tensorflow/{name}": text for name, text in SOURCE.items()})
