#!/bin/sh
# Every run that the host remembers, oldest first, and for one of them each path and package as it was and is now.
. lib/fingerprint.sh
tail -n 5000 "$DL_LOGS/changes.jsonl" | sed 's/^/logged\t/'
echo

paths() {
    for item in $(find "$1" -mindepth 1 -maxdepth 1 -type d -printf '%f\n' | sort -n); do
        item=$1/$item path=$(cat "$item/path") kind=$(cat "$item/kind") lost='' now=''
        [ "$kind" = parent ] || now=$(fingerprint "$path")
        if [ "$kind" = moved ] && [ ! -e "$item/done" ]; then
            : # the move itself is what failed
        elif [ "$kind" = moved ] && to=$(cat "$item/to") && [ ! -e "$to" ] && [ ! -L "$to" ]; then
            lost=$to
        elif to=$(readlink "$item/copy") && [ ! -e "$to" ]; then
            case $to in "$DL_HOME"/*) lost=$to ;; esac
        fi
        user=''
        case $now in folder*)
            user=$(echo "$path/" | timeout 10 grep -lFf - /proc/[0-9]*/maps /proc/[0-9]*/cmdline | cut -d / -f 3 | head -n 1) ;;
        esac
        printf 'item\t%s\t%s\t%s\t%s\t' "$kind" "$path" "$(cat "$item/before")" "$(cat "$item/after")"
        printf '%s\t%s\t%s\n' "$now" "$lost" "$user"
    done
}

packages() {
    sed 's/^/before\t/' "$1/packages.before"
    # shellcheck disable=SC2016 # dpkg fills these in
    now=$(xargs -r dpkg-query -Wf '${db:Status-Status} ${Package}:${Architecture} ${Version}\n' <"$1/packages.touched" |
        grep -v '^not-installed')
    echo "$now" | sed -n 's/^./now\t&/p'
    # Of a transaction that never ended, whatever it has left counts as its own.
    { cat "$1/packages.after" || echo "$now"; } | sed -n 's/^./after\t&/p'
    while read -r deb; do
        if [ -e "$deb" ]; then printf 'deb\t%s\n' "$deb"; else printf 'lost-deb\t%s\n' "$deb"; fi
    done <"$1/packages.debs"
    {
        grep -Fxf "$1/packages.touched" "$1/packages.automatic"
        grep -vFxf "$1/packages.automatic-after" "$1/packages.automatic"
    } | sort -u | sed 's/^/automatic\t/'
}

while read -r run; do
    [ ! -e "$DL_JOURNAL/$run/undone" ] || printf 'undone\t%s\n' "$run"
    number=1
    while entry=$DL_JOURNAL/$run/$number && [ -d "$entry" ]; do
        status='' record='' undone='' effect=''
        read -r status <"$entry/status"
        IFS= read -r record <"$entry/change.json"
        [ ! -e "$entry/undone" ] || undone=yes
        for part in "$entry"/*/kind "$entry/packages.touched"; do [ ! -s "$part" ] || effect=yes; done
        printf 'entry\t%s\t%s\t%s\t%s\t%s\t%s\n' "$run" $number "$status" "$undone" "$effect" "$record"
        if [ "$run" = "$1" ] && [ -z "$undone" ]; then
            paths "$entry" </dev/null
            [ ! -e "$entry/packages.before" ] || packages "$entry" </dev/null
        fi
        number=$((number + 1))
    done
done <"$DL_JOURNAL/runs"
