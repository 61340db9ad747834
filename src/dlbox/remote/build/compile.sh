#!/bin/sh
# Configure, analyse and compile TensorFlow, and check its wheel. Variables and checked variables are lines of
# NAME=VALUE, for configure. `gpu_code` is the program of that name. The other arguments are Bazel's flags.
: "${name?}" "${path?}" "${private_flags?}" "${variables?}" "${checked?}" "${target?}" "${version?}"
: "${gpu_code?}" "${capabilities?}" "${same_archives?}"
. lib/first-targets.sh
. lib/analysis.sh
out=$DL_BUILD/out package=tensorflow/tools/pip_package
export PATH="$path:$PATH" TMPDIR="$DL_BUILD/tmp"
# In a file, since they may hold passwords. Bazel's own logs repeat them.
chmod 700 "$DL_BUILD/"
(umask 077; printf %s "$private_flags" >"$DL_BUILD/caches.bazelrc")
echo "$name" >"$DL_BUILD/started"
rm -rf "$out" "$TMPDIR"
ARCHIVES=$DL_BUILD/archives
mkdir -p "$out" "$TMPDIR" "$ARCHIVES"
set -- --distdir="$ARCHIVES" "$@"
cd "$DL_BUILD/source" || exit

configure() {
    while IFS= read -r pair; do export "${pair?}"; done <<END
$variables
$checked
END
    python configure.py
    # It exits 0 after falling back to capabilities of its own.
    echo "$checked" | while IFS='=' read -r variable wanted; do
        written=$(tr -d '"' <.tf_configure.bazelrc | sed -n "s/.*[ =]$variable=//p" | tail -n 1)
        [ "$written" != "$wanted" ] || continue
        echo "error: configure wrote '$written' for $variable, not '$wanted'. Is this the source of TensorFlow $version?"
        exit 1
    done
}
# Bazel's server keeps the analysis from one command to the next. It holds gigabytes, so it does not stay behind.
in_bazel() { bazel --max_idle_secs=120 --output_user_root="$DL_BUILD/bazel" --bazelrc="$DL_BUILD/caches.bazelrc" "$@"; }
trap 'in_bazel shutdown >/dev/null 2>&1 || true' EXIT
# shellcheck disable=SC2086 # a list of words
require_gpu_code() { python -c "$gpu_code" "$1" $capabilities; }

# Bazel reads this file whether or not this build has written it.
rm -f .tf_configure.bazelrc
[ -z "$variables" ] || configure

# Whatever can fail before the long compile fails here, in minutes.
analyse "$same_archives" in_bazel build --nobuild "$@" "//$package:$target"
# The oldest releases lack the rule for it.
case $* in *HERMETIC*) has_rule=yes ;; *) has_rule=$(grep -s 'def cuda_library' third_party/gpus/cuda/*.tpl || true) ;; esac
if [ -n "$has_rule" ]; then
    echo '== Trying the toolchain on one CUDA target and one C++ target'
    write_first_targets
    in_bazel build "$@" //dlbox_check:kernel //dlbox_check:program
    require_gpu_code bazel-bin/dlbox_check/
fi

echo '== Compiling'
# A wheel of an earlier build may have another name. Some releases have Bazel make its folder read-only.
[ ! -d bazel-bin/$package/wheel_house ] || chmod -R u+w bazel-bin/$package/wheel_house
rm -rf bazel-bin/$package/wheel_house
in_bazel build "$@" "//$package:$target"
if [ "$target" = wheel ]; then
    cp bazel-bin/$package/wheel_house/*.whl "$out"
else
    bazel-bin/$package/build_pip_package "$out"
fi
for wheel in "$out"/*.whl; do require_gpu_code "$wheel"; done
