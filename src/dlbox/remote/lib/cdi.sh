#!/bin/sh
# Each CDI specification of the kind that nvidia-ctk writes. One that names a file which is gone has that file beside it.
cdi_specs() {
    for spec in /etc/cdi/*.yaml /etc/cdi/*.json /run/cdi/*.yaml /run/cdi/*.json; do
        if [ ! -f "$spec" ] || ! grep -qE 'kind"?: *"?nvidia[.]com/gpu("|\s*$)' "$spec"; then continue; fi
        gone=$(grep -oE '\b(hostPath|path)"?: *"?/(usr|lib|run|var|etc|opt|dev/dri)[^", ]*' "$spec" | while read -r entry; do
            [ -e "/${entry#*/}" ] || { echo "/${entry#*/}"; break; }
        done)
        printf '%s\t%s\n' "$spec" "$gone"
    done
}
