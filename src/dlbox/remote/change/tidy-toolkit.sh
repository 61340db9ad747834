#!/bin/sh
# Remove the dangling links and the empty folders that these purged toolkits have left.
# ldconfig makes links that no package owns, and dpkg then leaves a purged toolkit's folders for their sake.
for toolkit; do
    [ ! -d "$toolkit" ] || [ -e "$toolkit/bin/nvcc" ] || find "$toolkit" -xdev \( -xtype l -o -type d -empty \) -delete || true
done
