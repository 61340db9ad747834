#!/bin/sh
# The only ways in which a change touches a path. Each first notes in the journal's $ENTRY what it replaces, and
# anything that dlbox did not write also goes to $BACKUP, under its own path. records/journal.py describes it.
. lib/fingerprint.sh
. lib/unescaped.sh

# Start the entry's next item, about a path, and name its folder in $item.
new_item() {
    item=1
    while [ -e "$ENTRY/$item" ]; do item=$((item + 1)); done
    item=$ENTRY/$item
    mkdir "$item"
    printf '%s\n' "$1" >"$item/kind"
    printf %s "$2" >"$item/path"
}
# What an undo needs must be on the disk before the path is touched.
sync_item() {
    set -- "$item" "$ENTRY"
    for part in "$item"/*; do [ -L "$part" ] || set -- "$@" "$part"; done
    sync "$@"
}
# Sync a file in the backups, and each folder that leads to it.
sync_backup() {
    while [ "${1%/*}" != "${DL_BACKUPS%/*}" ] && [ -n "${1%/*}" ]; do set -- "${1%/*}" "$@"; done
    sync "$@"
}

# Of a file, a link, or a path where there is nothing yet.
remember() {
    new_item replaced "$1"
    fingerprint "$1" >"$item/before"
    if [ -L "$1" ]; then
        cp -PT --preserve=ownership "$1" "$item/copy"
    elif [ -f "$1" ]; then
        cp -pT "$1" "$item/copy~"
        sync "$item/copy~"
        mv "$item/copy~" "$item/copy"
    fi
    sync_item
}

# Note what the change left at each of its paths, and drop those that it left as they were.
close_entry() {
    for item in "$ENTRY"/*/; do
        if [ ! -e "$item/kind" ] || [ "$(cat "$item/kind")" = parent ]; then continue; fi
        fingerprint "$(cat "$item/path")" >"$item/after"
        if [ -e "$item/watched" ] && cmp -s "$item/before" "$item/after"; then rm -r "$item"; fi
    done
}

# For a file or a link that another program, such as dpkg, may or may not change.
watch() {
    for watched; do
        if [ -L "$watched" ] || [ ! -d "$watched" ]; then remember "$watched"; : >"$item/watched"; fi
    done
}

make_folder() {
    [ ! -d "${1:-/}" ] || return 0
    make_folder "${1%/*}"
    new_item parent "$1"
    mkdir -p "$1"
}

backup_folder() { (umask 077; mkdir -p "$DL_BACKUPS"); mkdir -p "$BACKUP${1%/*}"; }

move() {
    real=$(realpath "${1%/*}/")/${1##*/}
    while read -r _ mounted _; do
        case $mounted in *\\*) mounted=$(unescaped "$mounted") ;; esac
        case $mounted/ in "$real"/*) echo "error: a filesystem is mounted in $1, so it is not moved"; return 1 ;; esac
    done </proc/self/mounts
    new_item moved "$1"
    printf %s "$2" >"$item/to"
    sync_item
    mv -T "$1" "$2"
    : >"$item/done"
}

# Move whatever is at a path into the backups. A folder stays on its own disk, since it may not fit on theirs.
discard() {
    backup_folder "$1"
    first_choice=$BACKUP$1
    if [ -d "$1" ] && [ ! -L "$1" ] && [ "$(stat -Lc '%d %m' "${1%/*}/")" != "$(stat -Lc '%d %m' "$BACKUP")" ]; then
        first_choice=${1%/*}/.dlbox-backups/$RUN/${1##*/}
        (umask 077; mkdir -p "${first_choice%/*}")
    fi
    place=$first_choice count=0
    while [ -e "$place" ] || [ -L "$place" ]; do count=$((count + 1)); place=$first_choice.~$count~; done
    move "$1" "$place"
}

remove() {
    if [ -L "$1" ] || { [ -f "$1" ] && grep -qF "$DL_MARK" "$1"; }; then
        remember "$1"
        rm "$1"
    elif [ -e "$1" ]; then
        discard "$1"
    fi
}

# `put PATH MODE` replaces a file with standard input, in one step, and keeps its owner.
put() {
    make_folder "${1%/*}"
    if [ -d "$1" ] && [ ! -L "$1" ]; then discard "$1"; fi
    remember "$1"
    if [ -f "$1" ] && ! grep -qF "$DL_MARK" "$1"; then
        backup_folder "$1"
        cp -pL --backup=numbered "$1" "$BACKUP$1"
    fi
    # No program reads a name that starts with a dot and ends in a tilde.
    draft=${1%/*}/.${1##*/}.dlbox~
    (umask 077; cat >"$draft") || { rm -f "$draft"; return 1; }
    if [ -f "$1" ] && [ ! -L "$1" ]; then chown --reference="$1" "$draft"; fi
    chmod "$2" "$draft"
    sync "$draft"
    mv -fT "$draft" "$1"
}

# `point LINK TARGET` sets a link in one step.
point() {
    make_folder "${1%/*}"
    if [ -e "$1" ] && [ ! -L "$1" ]; then discard "$1"; fi
    remember "$1"
    ln -sfT "$2" "${1%/*}/.dlbox~"
    mv -fT "${1%/*}/.dlbox~" "$1"
}

# `switch_in STAGED FOLDER` gives a finished folder its name.
switch_in() {
    make_folder "${2%/*}"
    if [ -e "$2" ] || [ -L "$2" ]; then discard "$2"; fi
    remember "$2"
    mv -T "$1" "$2"
}

# For a folder that was made in its place, before anything uses it.
remember_new() {
    new_item replaced "$1"
    echo absent >"$item/before"
    sync_item
}
