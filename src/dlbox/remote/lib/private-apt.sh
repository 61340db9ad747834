#!/bin/sh
# apt with a state of its own, so that asking it changes nothing on the host.
. lib/apt.sh
mkdir "$scratch/cache"
cat >>"$conf" <<END
Dir::Cache "$scratch/cache"; Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache ""; Acquire::Languages "none";
Dir::Log "$scratch/cache"; Dir::Log::Planner ""; Dir::Log::Solver "";
END
for hook in Pre-Invoke Post-Invoke Post-Invoke-Success; do echo "#clear APT::Update::$hook;"; done >>"$conf"

# Fetch the lists that the host would have if its sources, keys and proxy were as staged. Prints apt's complaints.
# Lists that a round has fixed are used as they are.
private_update() {
    sources=$scratch/etc/apt/sources.list
    mkdir -p "$sources.d" "$scratch/lists/partial"
    cp -L /etc/apt/sources.list "$sources"
    cp -L /etc/apt/sources.list.d/* "$sources.d"
    [ -n "${DLBOX_APT_LISTS:-}" ] || cp -p /var/lib/apt/lists/*_* "$scratch/lists"
    stage "$1"
    for key in "$scratch"/usr/share/keyrings/*; do
        [ ! -e "$key" ] || sed -i "s|${key#"$scratch"}|$key|" "$sources.d"/*
    done
    cat - "$scratch"/etc/apt/apt.conf.d/* >>"$conf" <<END
Dir::Etc::SourceList "$sources"; Dir::Etc::SourceParts "$sources.d"; Dir::State::Lists "${DLBOX_APT_LISTS:-$scratch/lists}";
END
    {
        # Status 100 comes with apt's own complaints.
        [ -n "${DLBOX_APT_LISTS:-}" ] || timeout 600 apt-get -c "$conf" -qq --allow-releaseinfo-change update ||
            { set -- $?; [ "$1" = 100 ] || failed "apt-get update ended with status $1"; }
        # An update does not read the pins, and every install does.
        apt-cache -c "$conf" -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=- policy apt 2>&1 | grep '^E: '
    } 2>&1 | must sed -n "s|$scratch||g; s/^[EW]: /problem\t/p"
}
