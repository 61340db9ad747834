#!/bin/sh
# Configure and compile TensorFlow. Variables and checked variables are lines of NAME=VALUE; the rest are for Bazel.
name=$1 path=$2 caches=$3 variables=$4 checked=$5 target=$6 version=$7 proof=$8
shift 8
. lib/first-targets.sh
out=$DL_BUILD/out package=tensorflow/tools/pip_package
export PATH="$path:$PATH" TMPDIR="$DL_BUILD/tmp"
# In a file, since a cache's URL may hold a password.
(umask 077; printf %s "$caches" >"$DL_BUILD/caches.bazelrc")
echo "$name" >"$DL_BUILD/started"
rm -rf "$out" "$TMPDIR"
mkdir "$out" "$TMPDIR"
cd "$DL_BUILD/source" || exit
while IFS= read -r pair; do export "${pair?}"; done <<END
$variables
$checked
END
"$PYTHON_BIN_PATH" configure.py

# configure exits 0 after falling back to capabilities of its own.
echo "$checked" | while IFS='=' read -r variable wanted; do
    written=$(tr -d '"' <.tf_configure.bazelrc | sed -n "s/.*[ =]$variable=//p" | tail -n 1)
    [ "$written" != "$wanted" ] || continue
    echo "error: configure wrote '$written' for $variable, not '$wanted'. Is this the source of TensorFlow $version?"
    exit 1
done
# With --batch no server stays behind, holding gigabytes.
build() { bazel --batch --output_user_root="$DL_BUILD/bazel" --bazelrc="$DL_BUILD/caches.bazelrc" build "$@"; }
# A toolchain that cannot work fails here, in minutes. The oldest releases lack the rule for it.
case $checked in *HERMETIC*) has_rule=yes ;; *) has_rule=$(grep -s 'def cuda_library' third_party/gpus/cuda/*.tpl || true) ;; esac
if [ -n "$has_rule" ]; then
    echo 'Trying the toolchain on one CUDA target and one C++ target'
    write_first_targets
    build "$@" //dlbox_check:kernel //dlbox_check:program
    "$PYTHON_BIN_PATH" -c "$proof"
fi
build "$@" "//$package:$target"
if [ "$target" = wheel ]; then
    cp bazel-bin/$package/wheel_house/*.whl "$out"
else
    bazel-bin/$package/build_pip_package "$out"
fi
