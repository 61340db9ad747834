"""Return a host to the packages that it had, if an apt transaction fails. It all happens in one script on the host."""

# It follows `Transaction`'s own set-up, and uses its `apt` and its scratch folder.
_SAVE = r"""
touched=$(apt -s | awk '/^(Inst|Remv|Purg) / { print $2 }')
state() {
    [ -z "$touched" ] || dpkg-query -Wf '${db:Status-Status} ${Package}:${Architecture} ${Version}\n' $touched \
        2>/dev/null | grep -v '^not-installed' | sort -u
}
present() { awk '$1 != "config-files" { print $2 "=" $3 }' "$@"; }
# An archive has only the newest version, so what is installed is packed up again from the disk.
repack() {
    tree=$scratch/tree; rm -rf "$tree"; mkdir -p "$tree/DEBIAN"
    dpkg-query -L "$1" >"$scratch/list" || return
    # Folders that hold something are left to tar: /lib is a folder in a package, and a link on the disk.
    awk '/^\// { paths[++count] = $0; parent = $0; while (sub(/\/[^\/]*$/, "", parent)) holds[parent] }
        END { for (n = 1; n <= count; n++) if (!(paths[n] in holds) && paths[n] != "/.") print "." paths[n] }' \
        "$scratch/list" >"$scratch/leaves"
    tar -cf "$scratch/tree.tar" -C / --no-recursion --ignore-failed-read -T "$scratch/leaves" &&
        tar -xpf "$scratch/tree.tar" -C "$tree" && rm "$scratch/tree.tar" || return
    awk '/^(locally diverted|diverted by .*) to: / { print last; sub(/^[^:]*: /, ""); print } { last = $0 }' \
        "$scratch/list" | while read -r path && read -r real; do cp -aT "$real" "$tree$path"; done
    for file in $(dpkg-query --control-path "$1"); do cp -p "$file" "$tree/DEBIAN/${file##*.}"; done
    dpkg-query -Wf '${Conffiles}\n' "$1" | while read -r path _; do
        if [ -f "$tree$path" ]; then echo "$path"; fi
    done >"$tree/DEBIAN/conffiles"
    dpkg-query -s "$1" | awk '/^[^ ]/ { own = /^(Status|Conffiles|Config-Version|Triggers-[A-Za-z]*):/ } !own' \
        >"$tree/DEBIAN/control"
    dpkg-deb -Zgzip -z1 --build "$tree" "$2"
}
state >"$scratch/before"; apt-mark showauto >"$scratch/auto"; kept=/var/cache/apt/archives; debs=
for package in $(present "$scratch/before"); do
    name=${package%%:*} version=${package#*=} arch=${package#*:}
    deb=$kept/${name}_$(echo "$version" | sed 's/:/%3a/')_${arch%=*}.deb
    backup_folder "$deb"; debs="$debs $backups$deb"
    cp "$deb" "$backups$deb" 2>/dev/null || repack "${package%=*}" "$backups$deb" ||
        { echo "error: no copy could be kept of $name $version. No package was changed."; exit 1; }
done
rm -rf "$scratch/tree"
"""
_RESTORE = r"""
state >"$scratch/after"
if cmp -s "$scratch/before" "$scratch/after"; then echo 'No package was changed.'; exit 1; fi
force=--force-depends,conflicts,breaks,overwrite,confdef,confold,remove-reinstreq
new= known=
for package in $(present "$scratch/after"); do
    case $(grep -F " ${package%=*} " "$scratch/before" || true) in
        '') new="$new ${package%=*}" ;;
        config-files*) known="$known ${package%=*}" ;;
    esac
done
{
    [ -z "$new" ] || dpkg $force --purge $new
    [ -z "$known" ] || dpkg $force --remove $known
    [ -z "$debs" ] || dpkg $force --install $debs
    dpkg --force-confdef --force-confold --configure -a
    automatic=$(present "$scratch/before" | sed 's/:.*//' | grep -Fxf "$scratch/auto") && apt-mark auto $automatic
} >"$scratch/undo" 2>&1
cat "$scratch/undo" >>LOG
if differs=$(state | diff "$scratch/before" - | sed -n 's/^[<>] //p' | tr '\n' ';' | grep .); then
    echo "Not everything could be put back. Before and now: $differs"
else
    echo 'The host has the packages that it had before.'
fi
exit 1
"""


def undoable(script: str, log: str) -> str:
    """What dpkg says while it undoes goes to `log`, so that the failure itself stays the last thing in the step's."""
    return f"{_SAVE}set +e\n(set -e\n{script}\n)\n[ $? != 0 ] || exit 0\n{_RESTORE.replace('LOG', log)}"
