#!/bin/bash
# Hashing gigabytes on every run would be slow, so a file that has not changed since its check is believed.
: "${mode?}" "${target?}" "${checksum?}" "${unpack?}" "${receipt?}" "${url?}" "${apt_conf?}"
: "${netrc?}"
. lib/download.sh
identity() { if [ -n "$unpack" ]; then stat -c %n "$target"; else stat -c %n-%s-%Y "$target"; fi; }
matches() { sha256sum <"$1" | grep -q "^$checksum"; }
if [ "$mode" = check ]; then seen=$(identity); grep -qxF "$seen" "$receipt"; exit; fi

mkdir -p "${target%/*}" "${receipt%/*}"
part=$target.${checksum:0:8}.part
rm -rf "$part.d"
if [ -e "$target" ]; then
    if [ -n "$unpack" ] || ! matches "$target"; then
        echo "error: $target is not this download. It was kept: move it away to fetch it again."
        exit 1
    fi
elif ! download "$url" "$part" "$apt_conf"'Acquire::Retries "4";' "$netrc" && ! matches "$part"; then
    echo 'error: the download is incomplete. The next run resumes it.'
    exit 1
elif ! matches "$part"; then
    rm "$part"
    echo "error: the download does not have the checksum $checksum"
    exit 1
elif [ -n "$unpack" ]; then
    mkdir "$part.d"
    tar -xf "$part" -C "$part.d"
    mv -T "$part.d" "$target"
    rm "$part"
else
    mv -T "$part" "$target"
fi
identity >>"$receipt"
