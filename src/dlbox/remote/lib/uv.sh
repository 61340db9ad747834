#!/bin/sh
# Sets $uv, after installing it at the version and checksum in $UV_PINNED. The host needs python3-venv.
. lib/locks.sh
mkdir -p "$DL_CACHE/uv"
# uv lets anyone take the locks in its cache.
chmod 700 "$DL_CACHE/uv"
make_folder "$DL_HOME"
export UV_CACHE_DIR="$DL_CACHE/uv" UV_PYTHON_INSTALL_DIR="$DL_HOME/python"
[ "$(stat -c %m "$DL_CACHE")" = "$(stat -c %m /opt)" ] || export UV_LINK_MODE=copy
uv=$DL_CACHE/uv-${UV_PINNED% *}
private_lock "$uv.lock"
(
    flock 8
    [ ! -x "$uv" ] || exit 0
    rm -rf "$uv.new"
    /usr/bin/python3 -m venv "$uv.new"
    echo "uv==${UV_PINNED% *} --hash=sha256:${UV_PINNED#* }" >"$uv.new/pinned"
    "$uv.new/bin/pip" install -q --no-cache-dir --disable-pip-version-check --only-binary :all: -r "$uv.new/pinned"
    mv "$uv.new/bin/uv" "$uv"
    rm -rf "$uv.new"
) 8>>"$uv.lock"

# `make_venv FOLDER PYTHON`, where PYTHON is an interpreter, or a version for uv to fetch.
make_venv() {
    case $2 in
        */*) "$uv" venv --allow-existing --no-project --python "$2" "$1" ;;
        *) "$uv" venv --allow-existing --no-project --managed-python --python "$2" "$1" ;;
    esac
}
