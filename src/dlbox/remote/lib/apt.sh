#!/bin/sh
# apt, with pins that need not be the host's. needrestart would restart services under running jobs.
. lib/scratch.sh
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 APT_LISTCHANGES_FRONTEND=none
conf=$scratch/etc/apt.conf
: >"$conf"
# In a round of updates, the archive is seen as it was when the host's target was fixed.
[ -z "${DLBOX_APT_LISTS:-}" ] ||
    echo "Dir::State::Lists \"$DLBOX_APT_LISTS\"; Dir::Cache::pkgcache \"\"; Dir::Cache::srcpkgcache \"\";" >"$conf"

# Put files, each a line of "+BASE64 PATH" or "- PATH" for none, in the place of the scratch folder's copies.
stage() {
    printf '%s\n' "$1" | while read -r content path; do
        [ -n "$path" ] || continue
        copy=$scratch$path
        mkdir -p "${copy%/*}"
        rm -f "$copy"
        [ "$content" = - ] || printf %s "${content#+}" | base64 -d >"$copy"
    done
}

use_pins() {
    rm -rf "$scratch/etc/apt/preferences.d"
    mkdir -p "$scratch/etc/apt/preferences.d"
    cp -L /etc/apt/preferences.d/* "$scratch/etc/apt/preferences.d" 2>/dev/null || true
    # The admitted kernels change with every refresh of the lists, so a preview could not foresee what they let in.
    rm -f "$scratch$DL_ADMITTED_PIN"
    stage "$1"
}

# Solver 3 would rather fail than replace a package that someone asked for. Each transaction's removals are vetted.
apt_get() {
    apt-get -c "$conf" -y -q --no-install-recommends --allow-downgrades -o APT::Solver::RemoveManual=true \
        -o Acquire::Retries=3 -o DPkg::Lock::Timeout=1800 -o Dpkg::Use-Pty=0 \
        -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold \
        -o Dir::Etc::PreferencesParts="$scratch/etc/apt/preferences.d" "$@"
}
