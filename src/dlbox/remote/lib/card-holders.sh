#!/bin/sh
# The PID of each process that has a card open right now. It fails if the processes cannot be gone through.
card_holders() {
    find /proc/[0-9]*/fd /proc/self -maxdepth 1 \( -lname '/dev/nvidia[0-9]*' -o -lname '/dev/nvidia-uvm' \
        -o -lname '/dev/nvidia-uvm *' -o -path /proc/self \) -printf '%p\n' 2>/dev/null |
        awk -F / '$3 == "self" { whole = 1; next } !seen[$3]++ { print $3 } END { exit !whole }'
}
