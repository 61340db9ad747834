#!/bin/sh
# Note that the controller has seen these undos end. Until then, the same command goes on with the same run.
for run; do
    if [ -d "$DL_JOURNAL/$run" ]; then : >"$DL_JOURNAL/$run/closed"; sync "$DL_JOURNAL/$run"; fi
done
