#!/bin/sh
# Note in the journal that a whole run has been undone.
echo "$RUN" | put "$DL_JOURNAL/$1/undone" 600
