#!/bin/sh
# Go no further if someone has placed a hold since the host was read, or if the window has closed. `seen` has the names
# of the holds that were there then, and `closes` the end of the window, if one applies.
: "${seen?}" "${closes?}"
. lib/later.sh
[ -z "$closes" ] || [ "$(date +%s)" -lt "$closes" ] || changed 'the time that is left in its window'
for hold in "$DL_HOLDS"/[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]; do
    [ -L "$hold" ] && [ -e "$DL_HOLD_LIMIT" ] || continue
    case " $seen " in *" ${hold##*/} "*) ;; *) changed 'who holds it' ;; esac
done
