#!/bin/sh
# Every run that the host remembers. For the one named in `detailed`, also each path and package as it was and is now.
: "${detailed?}"
. lib/fingerprint.sh
[ ! -e "$DL_LOGS/changes.jsonl" ] || must tail -n 5000 "$DL_LOGS/changes.jsonl" | must sed 's/^/logged\t/'
echo
[ -d "$DL_JOURNAL" ] || exit 0
must cd "$DL_JOURNAL" || exit
text_of() { [ ! -e "$1" ] || must cat "$1"; }
paths() {
    for item in $(must find "$1" -mindepth 1 -maxdepth 1 -type d -printf '%f\n' | must sort -n); do
        item=$1/$item path=$(text_of "$item/path") kind=$(text_of "$item/kind") lost='' now=''
        [ "$kind" = parent ] || now=$(must fingerprint "$path")
        if [ "$kind" = moved ] && [ ! -e "$item/done" ]; then
            : # the move itself is what failed
        elif [ "$kind" = moved ] && to=$(text_of "$item/to") && [ ! -e "$to" ] && [ ! -L "$to" ]; then
            lost=$to
        elif [ -L "$item/copy" ] && to=$(must readlink "$item/copy") && [ ! -e "$to" ]; then
            case $to in "$DL_HOME"/*) lost=$to ;; esac
        fi
        printf 'item\t%s\t%s\t%s\t%s\t' "$kind" "$path" "$(text_of "$item/before")" "$(text_of "$item/after")"
        printf '%s\t%s\n' "$now" "$lost"
    done
}
packages() {
    for list in touched before after automatic automatic-after; do
        [ -e "$1/packages.$list" ] || continue
        printf 'list\t%s\n' $list
        must sed "s/^/$list\t/" "$1/packages.$list"
    done
    text_of "$1/packages.debs" | while read -r deb; do
        if [ -s "$deb" ]; then printf 'deb\t%s\n' "$deb"; else printf 'lost-deb\t%s\n' "$deb"; fi
    done
}
[ -z "$detailed" ] ||
    must dpkg-query -Wf 'now\t${db:Status-Status} ${Package}:${Architecture} ${Version}\t${Pre-Depends}, ${Depends}\n'
# A power cut can damage the index, so the folders say which runs there are, and the index only their order.
search -aoE '[0-9]{8}T[0-9]{6}Z-[0-9a-f]+' runs | while read -r run; do printf 'indexed\t%s\n' "$run"; done
for run in [0-9]*Z-*; do
    [ ! -e "$run/undone" ] || printf 'undone\t%s\n' "$run"
    [ ! -e "$run/closed" ] || printf 'closed\t%s\n' "$run"
    number=1
    while entry=$run/$number && [ -d "$entry" ]; do
        status='' record='' undone='' effect=''
        read -r status <"$entry/status"
        IFS= read -r record <"$entry/change.json"
        [ ! -e "$entry/undone" ] || undone=yes
        for part in "$entry"/*/kind "$entry/packages.touched"; do [ ! -s "$part" ] || effect=yes; done
        printf 'entry\t%s\t%s\t%s\t%s\t%s\t%s\n' "$run" $number "$status" "$undone" "$effect" "$record"
        if [ "$run" = "$detailed" ] && [ -z "$undone" ]; then
            paths "$entry" </dev/null
            [ ! -e "$entry/packages.before" ] || packages "$entry" </dev/null
        fi
        number=$((number + 1))
    done
done
