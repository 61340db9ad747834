#!/bin/sh
# What the host's own lists of security updates offer of the kernel's metapackages and the driver's library, and since
# when. No server is asked.
. lib/memo.sh
[ -e "$DL_DRIVER_PIN" ] && [ -d /var/lib/apt/lists ] || exit 0
security_offers() {
    for list in "$1"/*-security_*_binary-a[mr][dm]64_Packages*; do
        case $list in *_universe_* | *.diff_Index | *'*'*) continue ;; esac
        published=$(search -hm1 '^Date: ' "${list%%-security_*}"-security_*Release | cut -c 7- | head -n 1)
        listed=$(must date -d "${published:-now}" +%s)
        must /usr/lib/apt/apt-helper cat-file "$list" | must awk -v OFS='\t' -v listed="$listed" '
            function flush() { if (name ~ /^(linux-image-[a-z]|linux-modules-nvidia-|libnvidia-compute|libcuda1)/ &&
                name !~ /[0-9]+[.][0-9]+[.][0-9]+/) print "offer", name, version, listed, depends; name = depends = "" }
            /^Package: / { name = $2 }
            /^Version: / { version = $2 }
            /^Depends: / { depends = substr($0, 10) }
            /^$/ { flush() }
            END { flush() }'
    done
}
memo security_offers /var/lib/apt/lists
printf 'now\t%s\n' "$(must date +%s)"
[ ! -e "$DL_HELD_SINCE" ] || while read -r name version since; do
    printf 'since\t%s\t%s\t%s\n' "$name" "$version" "$since"
done <"$DL_HELD_SINCE" || exit
