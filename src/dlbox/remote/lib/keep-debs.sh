#!/bin/sh
# Only root may enter it: a package's files may hold passwords.
work=${scratch:?}/etc

# An archive has only the newest version, so what is installed is packed up again from the disk.
repack() {
    tree=$work/tree
    rm -rf "$tree"
    mkdir -p "$tree/DEBIAN"
    dpkg-query -L "$1" >"$work/list" || return
    # Folders that hold something are left to tar: /lib is a folder in a package, and a link on the disk.
    awk '/^\// { paths[++count] = $0; parent = $0; while (sub(/\/[^\/]*$/, "", parent)) holds[parent] }
        END { for (n = 1; n <= count; n++) if (!(paths[n] in holds) && paths[n] != "/.") print "." paths[n] }' \
        "$work/list" >"$work/leaves"
    tar -cf "$tree.tar" -C / --no-recursion --ignore-failed-read -T "$work/leaves" &&
        tar -xpf "$tree.tar" -C "$tree" && rm "$tree.tar" || return
    awk '/^(locally diverted|diverted by .*) to: / { print last; sub(/^[^:]*: /, ""); print } { last = $0 }' \
        "$work/list" | while read -r path && read -r real; do cp -aT "$real" "$tree$path"; done
    dpkg-query --control-path "$1" | while read -r file; do cp -p "$file" "$tree/DEBIAN/${file##*.}"; done
    dpkg-query -Wf '${Conffiles}\n' "$1" | while read -r path sum _; do
        [ -f "$tree$path" ] || continue
        echo "$path"
        # Once this deb is installed, dpkg takes an edited file for the package's own, and would replace it unasked.
        if [ "$(md5sum <"$path" | cut -c -32)" != "$sum" ]; then backup_folder "$path"; cp -pL "$path" "$BACKUP$path"; fi
    done >"$tree/DEBIAN/conffiles"
    dpkg-query -s "$1" | awk '/^[^ ]/ { own = /^(Status|Conffiles|Config-Version|Triggers-[A-Za-z]*):/ } !own' \
        >"$tree/DEBIAN/control"
    dpkg-deb -Zgzip -z1 --build "$tree" "$2" && rm -rf "$tree"
}

# "STATUS NAME:ARCHITECTURE VERSION" for each package that this entry of the journal is about.
package_states() {
    states=$(dpkg-query -Wf '${db:Status-Status} ${Package}:${Architecture} ${Version}\n') || return
    printf '%s\n' "$states" | awk -v list="$ENTRY/packages.touched" '
        BEGIN { while ((getline name <list) > 0) touched[name] }
        { name = $2; sub(/:.*/, "", name) }
        $1 != "not-installed" && (name in touched || $2 in touched)' | sort -u
}

automatic_packages() {
    awk -v native="$(dpkg --print-architecture)" '/^Package/ { name = $2 }
        /^Architecture/ { if ($2 != native) name = name ":" $2 }
        /^Auto-Installed: 1/ { print name }' /var/lib/apt/extended_states 2>/dev/null || true
}

# Journal the packages named on standard input, and if asked, keep a deb of each one that is installed.
keep_debs() {
    cat >"$ENTRY/packages.touched"
    package_states >"$ENTRY/packages.before"
    automatic_packages >"$ENTRY/packages.automatic"
    : >"$ENTRY/packages.debs"
    [ -z "$1" ] || while read -r state package version; do
        case $state in config-files | half-installed) continue ;; esac
        deb=/var/cache/apt/archives/${package%:*}_$(echo "$version" | sed 's/:/%3a/')_${package#*:}.deb
        backup_folder "$deb"
        if ! cp "$deb" "$BACKUP$deb" 2>/dev/null && ! repack "$package" "$BACKUP$deb" </dev/null; then
            xargs -r rm -f "$BACKUP$deb" <"$ENTRY/packages.debs"
            rm -f "$BACKUP$deb"
            : >"$ENTRY/packages.debs"
            echo "error: no copy could be kept of $package $version. No package was changed."
            return 1
        fi
        sync_backup "$BACKUP$deb"
        echo "$BACKUP$deb" >>"$ENTRY/packages.debs"
    done <"$ENTRY/packages.before"
    sync "$ENTRY"/packages.* "$ENTRY"
}

# Return the packages to what an entry of the journal says that they were. Fails, naming those that are not.
# shellcheck disable=SC2086 # the lists are of words
restore_packages() {
    force=--force-depends,conflicts,breaks,overwrite,confdef,confold,remove-reinstreq
    new='' known=''
    # The running kernel is never removed. Its module for a newer driver is.
    read -r running </proc/sys/kernel/osrelease
    stays=" linux-(image(-unsigned)?|modules(-extra|-[a-mo-z][a-z0-9]*)?|headers|(hwe-[0-9.]+-)?headers)-${running%-*}(-${running##*-})?:"
    for package in $(package_states | grep -vE "$stays" | awk '$1 != "config-files" { print $2 }'); do
        case $(grep -F " $package " "$1/packages.before" || true) in
            '') new="$new $package" ;;
            config-files*) known="$known $package" ;;
        esac
    done
    {
        [ -z "$new$known" ] || dpkg $force --remove $new $known
        xargs -r dpkg $force --install <"$1/packages.debs"
        dpkg --force-confdef --force-confold --configure -a
        purge_harmlessly $new
        awk -v own=":($(dpkg --print-architecture)|all)$" '$1 != "config-files" { sub(own, "", $2); print $2 }' \
            "$1/packages.before" >"$work/names"
        grep -Fxf "$1/packages.automatic" "$work/names" | xargs -r apt-mark auto
        grep -vFxf "$1/packages.automatic" "$work/names" | xargs -r apt-mark manual
    } >>"$DL_LOGS/rollback.log" 2>&1
    # A removed package keeps its configuration unless a purge is harmless, and that is no difference.
    if differs=$(package_states | diff "$1/packages.before" - | grep -vE "$stays|^. config-files " |
        sed -n 's/^[<>] //p' | tr '\n' ';' | grep .); then
        echo "Not everything could be put back. Before and now: $differs"
        return 1
    fi
}

# Purge packages that have been removed. A purge may delete data, such as Docker's images or a database, so any
# package with a script for it keeps its configuration, unless it is part of the stack. An edited file is kept.
purge_harmlessly() {
    harmless=''
    for name; do
        # To dpkg, a name without an architecture also means a 32-bit twin that someone else has installed.
        case $name in *:*) wanted=$name ;; *) wanted="$name:$(dpkg --print-architecture) $name:all" ;; esac
        # shellcheck disable=SC2086 # a list of words
        package=$(dpkg-query -Wf '${db:Status-Status} ${Package}:${Architecture}\n' $wanted 2>/dev/null |
            sed -n 's/^config-files //p')
        [ -n "$package" ] || continue
        script=$(dpkg-query --control-path "$package" postrm)
        case $package in
            *docker* | *container*) [ -z "$script" ] || continue ;;
            nvidia-* | libnvidia-* | *-nvidia* | cuda-* | libcuda[0-9]* | libcudnn[0-9]* | dkms:* | glx-* | update-glx:*) ;;
            linux-image-* | linux-modules-* | linux-headers-*) ;;
            *) [ -z "$script" ] || continue ;;
        esac
        harmless="$harmless $package"
    done
    [ -n "$harmless" ] || return 0
    # shellcheck disable=SC2086 # a list of words
    dpkg-query -Wf '${Conffiles}\n' $harmless 2>/dev/null | while read -r path sum _; do
        if [ -f "$path" ] && [ "$(md5sum <"$path" | cut -c -32)" != "$sum" ]; then discard "$path"; fi
    done
    # shellcheck disable=SC2086 # a list of words
    dpkg --purge $harmless
}
