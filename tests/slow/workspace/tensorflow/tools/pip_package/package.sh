#!/bin/sh -e
tree=$(mktemp -d)
info=$tree/tensorflow-2.14.1.dist-info
mkdir "$tree/tensorflow" "$info"
cp bazel-bin/tensorflow/tools/pip_package/libkernels.so "$tree/tensorflow"
cat >"$tree/tensorflow/__init__.py" <<'END'
import ctypes
kernels = ctypes.CDLL(f"{__path__[0]}/libkernels.so")
add, cudnn_version = kernels.add, kernels.cudnn_version
END
printf 'Metadata-Version: 2.1\nName: tensorflow\nVersion: 2.14.1\n' >"$info/METADATA"
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n' >"$info/WHEEL"
"$PYTHON_BIN_PATH" -m wheel pack "$tree" -d "$1"
