#!/bin/sh
# The state of TensorFlow's build.
. lib/room.sh
[ ! -e "$DL_BUILD_LOCK" ] || flock -sn "$DL_BUILD_LOCK" true || echo running
printf 'started\t%s\n' "$(cat "$DL_BUILD/started")"
printf 'source\t%s\n' "$(cat "$DL_BUILD/source/.dlbox-inputs")"
# Only the first line counts: TensorFlow's has a comment on the second.
printf 'bazel\t%s\n' "$(head -c 1000 "$DL_BUILD/source/.bazelversion" | head -n 1)"
for wheel in "$DL_WHEELS"/*/*.whl; do [ -f "$wheel" ] && printf 'wheel\t%s\n' "$wheel"; done
printf 'free\t%s\n' "$(free_kib "$DL_BUILD")"
[ -d "$DL_BUILD/bazel" ] && echo cache
printf 'last\t%s\n' "$(tail -c 2000 "$DL_BUILD_LOG" | grep . | tail -n 1)"
