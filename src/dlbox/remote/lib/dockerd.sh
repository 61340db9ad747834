#!/bin/sh
# What can be learnt of Docker's daemon without talking to it. Its socket stays open while it is stopped, and the
# first question then starts it.

# The PID of the system's daemon, or failure. One that is rootless, or inside a container, does not count.
dockerd_pid() {
    grep -lsx dockerd /proc/[0-9]*/comm | while read -r file; do
        process=${file%/comm}
        if [ "$process/ns/pid" -ef /proc/self/ns/pid ] && [ "$process/ns/user" -ef /proc/self/ns/user ]; then
            echo "${process#/proc/}"
        fi
    done | grep -m 1 .
}

# The lines from which the daemon gets its flags: those of its unit, its drop-ins and their files of variables.
# It is for reads only.
dockerd_settings() {
    set -- /lib/systemd/system/docker.service /etc/systemd/system/docker.service /lib/systemd/system/docker.service.d/*.conf \
        /run/systemd/system/docker.service.d/*.conf /etc/systemd/system/docker.service.d/*.conf
    search -hE '^[[:space:]]*EnvironmentFile *=' "$@" | must sed 's/^[^=]*= *-\?//' | while read -r file; do
        search -hvE '^[[:space:]]*#' "$file"
    done
    search -hvE '^[[:space:]]*[#;]' "$@"
}

# The last thing that the daemon has said in this boot, other than its progress.
dockerd_last_words() {
    timeout 10 journalctl -q -b -o cat -n 100 _SYSTEMD_UNIT=docker.service | grep -vE 'level=(info|debug)' | grep . | tail -n 1
}
