#!/bin/sh
# apt, with pins that need not be the host's. needrestart would restart services under running jobs.
. lib/scratch.sh
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 APT_LISTCHANGES_FRONTEND=none
conf=$scratch/etc/apt.conf
: >"$conf"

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
    # It changes with every refresh of the lists, which a preview could not foresee.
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
