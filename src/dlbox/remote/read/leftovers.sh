#!/bin/sh
# What dlbox has left that may no longer be needed: its kind, its size in KiB, its path, and who uses it, if anyone.
. lib/leases.sh
used=$(
    find /proc/[0-9]*/exe /proc/[0-9]*/cwd -maxdepth 0 -printf '%l/\n'
    cat /proc/[0-9]*/maps /proc/[0-9]*/cmdline /proc/[0-9]*/environ | tr '\0:' '\n' | grep -aoE "($DL_BACKUPS|$DL_HOME|$DL_CUDA).*" | sed 's|$|/|' | sort -u
)
linked=$(find "$DL_HOME" "$DL_CUDA"/ "$DL_CUDA"-* -maxdepth 4 -path "$DL_VENVS" -prune -o -type l -printf '%l/\n')
projects=$(getent passwd | cut -d : -f 6 | sort -u | while read -r home; do
    timeout 5 grep -shoE "CUDA_HOME=[^ ]+" "$home"/.local/share/dlbox/projects/*/activate.sh | sed 's|$|/|'
done)

list() {
    kind=$1
    shift
    for path; do
        if [ ! -d "$path" ] || [ -L "$path" ]; then continue; fi
        why=''
        case $projects in *"=$path/"*) why='a project' ;; esac
        if [ "$kind" = venv ] && is_leased "$path"; then
            why="a user's own environment, $(printf %s "$lessee" | tr -d '[:cntrl:]')"
        fi
        case $used in *"$path/"*) why='a running program' ;; esac
        case $kind in venv | cudnn) case $linked in *"$path/"*) why=linked ;; esac ;; esac
        if awk -v top="$path/" 'index($5 "/", top) == 1 { found = 1 } END { exit !found }' /proc/self/mountinfo; then
            why='a mounted filesystem'
        fi
        printf '%s\t%s\t%s\t%s\n' "$kind" "$(du -skx "$path" | cut -f 1)" "$path" "$why"
    done
}
list venv "$DL_VENVS"/*
list cudnn "$DL_CUDNN"/*
list toolkit "$DL_CUDA"-*
list saved "$DL_BACKUPS"/*/var/cache/apt/archives "$DL_BACKUPS"/*"$DL_VENVS" "$DL_BACKUPS"/*"$DL_CUDNN"
mountpoint -q "$DL_CACHE" || list cache "$DL_CACHE/apt" "$DL_CACHE/uv"
if [ ! -e "$DL_BUILD_LOCK" ] || flock -sn "$DL_BUILD_LOCK" true; then
    list cache "$DL_BUILD/bazel" "$DL_BUILD/source"
fi
