#!/bin/sh
# Simulate transactions, each on top of the one before. Each is three arguments: its pins, its verb and its packages.
: "${update?}" "${files?}"
. lib/private-apt.sh
[ -z "$update" ] || private_update "$files" >/dev/null
echo 'Dir::Cache::pkgcache "pkgcache.bin"; Dir::Cache::srcpkgcache "srcpkgcache.bin";' >>"$conf"
status=/var/lib/dpkg/status
# apt looks beside the status file for the host's other architectures.
[ ! -e /var/lib/dpkg/arch ] || cp /var/lib/dpkg/arch "$scratch"
while [ $# != 0 ]; do
    echo transaction
    use_pins "$1"
    # shellcheck disable=SC2086 # lists of words
    if ! apt_get -s -o Dir::State::status="$status" $2 -- $3 >"$scratch/said" 2>&1; then
        echo refused
        grep -E '^E:|^\s.*(Depends|Conflicts|Breaks)' "$scratch/said" | sed "s|$scratch||g; s/^\s*/why\t/"
        sed -n '/held packages will be changed/{n;s/^\s*/why\tOn hold: /p}' "$scratch/said"
        exit 0
    fi
    must sed -nE 's/^Inst (\S+) (\[(\S+)\] )?\((\S+).*/package\t\1\t\3\t\4/p
        s/^(Remv|Purg) (\S+) \[(\S+)\].*/package\t\2\t\3\t/p' "$scratch/said" | must tee "$scratch/touched"
    awk -F '\t' '$4 { print $2 "=" $4 }' "$scratch/touched" |
        must xargs -r apt-cache -c "$conf" -o Dir::State::status="$status" show >"$scratch/new"
    for deb in $3; do
        case $deb in /*) dpkg-deb -f "$deb" | grep .; echo ;; esac
    done | cat - "$scratch/new" >"$scratch/both"
    mv "$scratch/both" "$scratch/new"
    # Write the status file that dpkg would leave, and add up the sizes on the way.
    must awk -v native="$(dpkg --print-architecture)" -v list="$scratch/touched" -v new="$scratch/new" -v out="$scratch/status-$#" '
        function field(name,    n) {
            for (n = 1; n <= NF; n++) if (index($n, name ": ") == 1) return substr($n, length(name) + 3)
        }
        BEGIN {
            while ((getline line <list) > 0) { split(line, part, "\t"); touched[part[2]] }
            RS = ""; FS = "\n"
        }
        {
            arch = field("Architecture")
            name = field("Package") (arch == "all" || arch == native ? "" : ":" arch)
            if (FILENAME == new) {
                if (seen[name]++) next
                download += field("Size"); disk += field("Installed-Size")
                gsub(/\nStatus: [^\n]*/, "")
                print $0 "\nStatus: install ok installed\n" >out
            } else if (!(name in touched)) print $0 "\n" >out
            else if (field("Status") !~ /config-files|not-installed/) replaced += field("Installed-Size")
        }
        END { printf "size\t%.0f\t%.0f\t%.0f\n", download, (disk - replaced) * 1024, replaced * 1024 }' "$status" "$scratch/new"
    status=$scratch/status-$#
    shift 3
done
