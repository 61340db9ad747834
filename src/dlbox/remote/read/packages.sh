#!/bin/sh
# Every package with its state and the virtual ones that it provides. One whose name matches `detailed`, or that is
# on hold or unfinished, also has its maintainer and its dependencies.
: "${detailed?}"
[ -d /var/lib/dpkg ] || exit 0
must dpkg-query -Wf '${db:Status-Abbrev}\t${Architecture}\t${Package}\t${Version}\t${Provides}\t${Maintainer}\t${Depends}\n' |
    must awk -F '\t' -v OFS='\t' -v detailed="$detailed" '
        $1 ~ /^h|^.[^inc]|^..R/ || $3 ~ detailed { print; next }
        { gsub(/ [(][^)]*[)]/, "", $5); print $1, $2, $3, $4, $5 }'
set -- /var/lib/dpkg/updates/[0-9]*
[ ! -e "$1" ] || echo journal
