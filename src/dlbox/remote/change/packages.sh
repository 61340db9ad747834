#!/bin/sh
# One apt transaction, from the cache. If it fails, the host is returned to the packages that it had, by this same
# script, so that a dead controller cannot leave it half way. An upgrade is left as far as it came.
# shellcheck disable=SC2086 # the lists are of words
: "${cache_name?}" "${pins?}" "${verb?}" "${packages?}" "${gcc?}" "${overwrite?}" "${automatic?}"
: "${manual?}" "${before?}" "${after?}" "${recovery?}" "${purge?}" "${keeps_debs?}"
cache=$DL_CACHE/apt/$cache_name
. lib/apt.sh
. lib/keep-debs.sh
. lib/reload.sh
use_pins "$pins"
apt_get -s $verb -- $packages >"$scratch/simulated" || { cat "$scratch/simulated"; exit 1; }
awk '/^(Inst|Remv|Purg) / { print $2 }' "$scratch/simulated" >"$scratch/moving"
if [ -n "$(fragile_containers)" ]; then
    reloading=$(reloading_packages "$cache"/*.deb $packages <"$scratch/moving" | head -n 1)
    [ -z "$reloading" ] || require_safe_reload "the package $reloading"
fi
keep_debs "$keeps_debs" <"$scratch/moving"
watch "$DL_CUDA" /etc/alternatives/cuda /var/lib/dpkg/alternatives/cuda

# Several hosts may share the cache, and apt locks the folder that it installs from: hence the links.
mkdir -p "$scratch/archives/partial" "$scratch/bin"
find "$cache" -maxdepth 1 -name '*.deb' -exec ln -s -t "$scratch/archives" {} +
[ -z "$gcc" ] || for name in cc gcc; do ln -s "/usr/bin/gcc-$gcc" "$scratch/bin/$name"; done
PATH=$scratch/bin:$PATH
set +e
(
    set -e
    (eval "$before")
    apt_get -o Dir::Cache::archives="$scratch/archives" ${overwrite:+-o Dpkg::Options::=--force-overwrite} \
        -o DPkg::Path="$scratch/bin:/usr/sbin:/usr/bin:/sbin:/bin" $verb -- $packages
    purge_harmlessly $purge
    (eval "$after")
    [ -z "$automatic" ] || apt-mark auto $automatic
    [ -z "$manual" ] || apt-mark manual $manual
    mountpoint -q "$DL_CACHE" || rm -rf "$cache"
)
status=$?
if [ $status != 0 ]; then
    find /var/lib/dkms -name make.log -mmin -60 -path '*/build/*' -exec grep -Hm 3 -iE '(^| )error[: ]' {} + 2>/dev/null
    if package_states | cmp -s "$ENTRY/packages.before" -; then
        echo 'No package was changed.'
    elif [ "$verb" = install ] && [ -n "$keeps_debs" ] && restore_packages "$ENTRY"; then
        echo 'The host has the packages that it had before.'
    fi
    (eval "$recovery")
    # dpkg alone has put the packages back, so apt has not run its hook, which chooses the next boot.
    [ ! -x "$DL_APT_HOOK" ] || "$DL_APT_HOOK"
fi
package_states >"$ENTRY/packages.after" || rm "$ENTRY/packages.after"
automatic_packages >"$ENTRY/packages.automatic-after"
exit $status
