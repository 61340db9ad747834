#!/bin/sh
# Each of NVIDIA's CDI specifications. One that names a file which is gone has that file beside it.
cdi_specs() {
    for spec in /etc/cdi/*.yaml /etc/cdi/*.json /run/cdi/*.yaml /run/cdi/*.json; do
        if [ ! -f "$spec" ] || ! grep -q 'kind.*nvidia.com/gpu' "$spec"; then continue; fi
        gone=$(grep -oE 'hostPath"?: *"?/(usr|lib)[^", ]*' "$spec" | while read -r entry; do
            [ -e "/${entry#*/}" ] || { echo "/${entry#*/}"; break; }
        done)
        printf '%s\t%s\n' "$spec" "$gone"
    done
}
