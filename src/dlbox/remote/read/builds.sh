#!/bin/sh
# The state of TensorFlow's build.
. lib/room.sh
. lib/locks.sh
if is_locked "$DL_BUILD_LOCK"; then
    echo running
else
    # The first error of each kind in the last part of the log. An earlier part may hold one that was overcome.
    [ ! -e "$DL_BUILD_LOG" ] || must awk '/^== / { split("", seen); count = 0 }
        function first(kind) { if (!seen[kind]++) found[++count] = substr($0, 1, 2000) }
        /Error downloading/ { first("download"); next }
        /Killed|No space left|terminated abruptly/ { first("host"); next }
        /^ERROR/ { first("bazel"); next }
        /(^|: )(fatal )?error( |:)|nvcc fatal|not found$|^[A-Za-z]*Error/ { first("tool") }
        END { for (n = 1; n <= count; n++) print "error\t" found[n] }' "$DL_BUILD_LOG"
fi
first_line() { [ ! -e "$2" ] || printf '%s\t%s\n' "$1" "$(must head -n 1 "$2")"; }
first_line started "$DL_BUILD/started"
first_line source "$DL_BUILD/source/.dlbox-inputs"
# TensorFlow's has a comment on its second line.
first_line bazel "$DL_BUILD/source/.bazelversion"
for wheel in "$DL_WHEELS"/*/*.whl; do [ -f "$wheel" ] && printf 'wheel\t%s\n' "$wheel"; done
printf 'free\t%s\n' "$(free_kib "$DL_BUILD")"
[ -d "$DL_BUILD/bazel" ] && echo cache
printf 'last\t%s\n' "$(tail -c 2000 "$DL_BUILD_LOG" | grep . | tail -n 1)"
