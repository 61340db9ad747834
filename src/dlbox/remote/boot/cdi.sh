#!/bin/sh
# Write each CDI specification again that names a file of an earlier driver. The old one stays beside it.
. lib/cdi.sh
cdi_specs | while read -r spec gone; do
    [ -n "$gone" ] || continue
    new=$(mktemp -d)/${spec##*/}
    nvidia-ctk cdi generate --output="$new"
    cp -p "$spec" "$spec.before-dlbox"
    cat "$new" >"$spec"
    rm -r "${new%/*}"
done
