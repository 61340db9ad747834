"""Return a host to the packages that it had, if an apt transaction fails. It all happens in one script on the host."""

# It follows `Transaction`'s own set-up, and uses its `apt` and its scratch folder.
_SAVE = r"""
touched=$(apt -s | awk '/^(Inst|Remv|Purg) / { print $2 }')
state() {
    [ -z "$touched" ] || dpkg-query -Wf '${db:Status-Status} ${Package}:${Architecture} ${Version}\n' $touched \
        2>/dev/null | grep -v '^not-installed' | sort -u
}
present() { awk '$1 != "config-files" { print $2 "=" $3 }' "$@"; }
state >"$scratch/before"; apt-mark showauto >"$scratch/auto"; mkdir "$scratch/old"; lost=
for package in $(present "$scratch/before"); do
    name=${package%%:*} version=${package#*=} arch=${package#*:}
    cached=/var/cache/apt/archives/${name}_$(echo "$version" | sed 's/:/%3a/')_${arch%=*}.deb
    (cd "$scratch/old"; cp "$cached" . || apt-get -qq download "$package" || dpkg-repack "${package%=*}") \
        >/dev/null 2>&1 || lost="$lost $name=$version"
done
"""
_RESTORE = r"""
state >"$scratch/after"
if cmp -s "$scratch/before" "$scratch/after"; then echo 'No package was changed.'; exit 1; fi
if echo "$lost" | grep -qE 'nvidia|cuda'; then
    echo "The old driver cannot be put back: no repository or cache has$lost. The new packages stay, half set up."
    exit 1
fi
force='--force-depends --force-conflicts --force-breaks --force-confdef --force-confold --force-remove-reinstreq'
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
    set -- "$scratch"/old/*.deb; [ ! -e "$1" ] || dpkg $force --install "$@"
    dpkg --force-confdef --force-confold --configure -a
    automatic=$(present "$scratch/before" | sed 's/:.*//' | grep -Fxf "$scratch/auto") && apt-mark auto $automatic
} >"$scratch/undo" 2>&1
cat "$scratch/undo" >>LOG
if differs=$(state | diff "$scratch/before" - | sed -n 's/^[<>] //p' | tr '\n' ';' | grep .); then
    echo "Not everything could be put back. Before and now: $differs${lost:+ No copy could be had of$lost.}"
else
    echo 'The host has the packages that it had before.'
fi
exit 1
"""


def undoable(script: str, log: str) -> str:
    """What dpkg says while it undoes goes to `log`, so that the failure itself stays the last thing in the step's."""
    return f"{_SAVE}set +e\n(set -e\n{script}\n)\n[ $? != 0 ] || exit 0\n{_RESTORE.replace('LOG', log)}"
