#!/bin/sh
# Point a framework's link at a staged venv. The old one stays: a job may run from it, and people add packages.
: "${link?}" "${inputs?}"
staged=$DL_VENVS/.staged-$inputs
. lib/card-holders.sh
. lib/later.sh
holders=$(card_holders) || later 'it cannot be seen who is using the cards'
for pid in $holders; do
    if timeout 5 grep -qsF -e "$link/" -e "$(realpath "${link%/*}")/${link##*/}/" "/proc/$pid/cmdline" "/proc/$pid/environ"; then
        later "a job has just been started through $link"
    fi
done
if [ -L "$staged" ]; then remember_new "$(readlink "$staged")"; else staged=$DL_VENVS/.reused-$inputs; fi
point "$link" "$(readlink "$staged")"
rm "$staged"
