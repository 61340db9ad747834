#!/bin/sh
# Whoever has told logind not to shut the host down, one a line. Its files are read, since a question could start it.
inhibitors() {
    for file in /run/systemd/inhibit/*; do
        [ -f "$file" ] || continue
        awk '{ key = $0; sub(/=.*/, "", key); sub(/^[A-Z]*=/, ""); said[key] = $0 }
            END {
                if (said["WHAT"] ~ /shutdown/ && said["MODE"] ~ /^block/)
                    printf "the inhibitor of %s (%s, \"%s\")\n", said["WHO"], said["PID"], said["WHY"]
            }' "$file" || [ ! -e "$file" ] || echo "an inhibitor that cannot be read, in $file"
    done
}
