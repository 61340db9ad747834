#!/bin/sh
# Note in the journal that a whole run has been undone.
: "${undone_run?}"
echo "$RUN" | put "$DL_JOURNAL/$undone_run/undone" 600
