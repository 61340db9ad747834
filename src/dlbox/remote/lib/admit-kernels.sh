#!/bin/sh
# Let a kernel update through the freeze if it has a pre-signed module for the driver that is installed.
. lib/next-boot.sh
# The frozen packages that are installed and are not for one kernel alone, each with its version.
frozen_packages() {
    sed -n 's/^Package: //p' "$DL_DRIVER_PIN" | tr ' ' '\n' | sed -n '/^linux-.*[0-9][.][0-9]*[.][0-9]/d; s/:any$//p' | sort -u |
        xargs -r dpkg-query -Wf '${db:Status-Status} ${Package} ${Version}\n' 2>/dev/null | sed -n 's/^installed //p' | sort -u
}
# `newer_in POCKET PATTERN` prints NAME=VERSION for each matching frozen package that has an update in that pocket.
newer_in() {
    printf '%s\n' "$offered" | awk -v pocket="-$1/" -v names="$2" '$1 ~ names && index($6, pocket) && !seen[$1]++ { print $1, $3 }' |
        while read -r name version; do
            if dpkg --compare-versions "$version" gt "$(installed_version "$name")"; then echo "$name=$version"; fi
        done
}
installed_version() { printf '%s\n' "$frozen" | awk -v name="$1" '$1 == name { print $2 }'; }
# Whether apt can install these with a module for each new kernel, and with no change to the driver.
keeps_driver() {
    apt-get -s --no-install-recommends -o Debug::NoLocking=1 install "$@" 2>/dev/null | awk '
        $1 == "Remv" || ($1 == "Inst" && $2 ~ /nvidia/ && $2 !~ /^linux-/) { harms = 1 }
        $1 == "Inst" && $2 ~ /^linux-image-[0-9]/ { kernels[substr($2, length("linux-image") + 1)] }
        $1 == "Inst" && $2 ~ /^linux-modules-nvidia-/ { modules = modules $2 " " }
        END { for (release in kernels) if (!index(modules, release " ")) harms = 1; exit harms || !modules }'
}
# Each pocket is judged by itself, since unattended-upgrades takes only the one for security.
admit_kernels() {
    admitted=$(for pocket in security updates; do
        # shellcheck disable=SC2046 # a list of words
        set -- $(newer_in $pocket '^linux-')
        case $* in *linux-modules-nvidia-*) ! keeps_driver "$@" || printf '%s\n' "$@" ;; esac
    done | sort -u | sed -E 's/(.*)=(.*)/\nPackage: \1\nPin: version \2\nPin-Priority: 900/')
    [ -n "$admitted" ] || { rm -f "$DL_ADMITTED_PIN"; return; }
    printf '# %s\n# For driver %s\n%s\n' "$DL_MARK" "$(library_version)" "$admitted" >"$DL_ADMITTED_PIN~"
    mv "$DL_ADMITTED_PIN~" "$DL_ADMITTED_PIN"
}
# Note since when each installed version has had a security fix waiting. An archive shows only the newest fix.
note_waiting_fixes() {
    waiting=$(newer_in security '^(linux-image-|libnvidia-compute|libcuda1)' | while IFS='=' read -r name _; do
        line="$name $(installed_version "$name")"
        grep -sF "$line " "$DL_HELD_SINCE" || echo "$line $(date +%s)"
    done)
    [ -n "$waiting" ] || { rm -f "$DL_HELD_SINCE"; return; }
    mkdir -p "$DL_STATE"
    printf 'format 1\n%s\n' "$waiting" >"$DL_HELD_SINCE~"
    mv "$DL_HELD_SINCE~" "$DL_HELD_SINCE"
}
follow_lists() {
    [ -e "$DL_DRIVER_PIN" ] || { rm -f "$DL_ADMITTED_PIN" "$DL_HELD_SINCE"; return; }
    frozen=$(frozen_packages)
    offered=$(printf '%s\n' "$frozen" | awk '/^(linux-|libnvidia-compute|libcuda1)/ { print $1 }' | xargs -r apt-cache madison)
    admit_kernels
    note_waiting_fixes
}
follow_packages() {
    if [ ! -e "$DL_DRIVER_PIN" ] || ! grep -qsxF "# For driver $(library_version)" "$DL_ADMITTED_PIN"; then
        rm -f "$DL_ADMITTED_PIN"
    fi
    choose_next_boot
}
