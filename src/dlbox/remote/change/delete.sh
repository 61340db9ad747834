#!/bin/sh
# Delete things for good. Another filesystem is never entered.
rm -rf --one-file-system -- "$@"
