#!/bin/sh
# What a GPU container needs of the host, from files alone: asking an engine can take many seconds.
. lib/cdi.sh
. lib/dockerd.sh
. lib/reload.sh
[ ! -e /snap/bin/docker ] && [ ! -e /snap/docker/current ] || printf 'other\ta snap\n'
[ ! -e /usr/local/bin/dockerd ] || printf 'other\tinstalled by hand, as /usr/local/bin/dockerd\n'
for file in /run/user/*/docker.sock /run/user/*/docker.pid; do
    [ ! -e "$file" ] || printf 'other\trootless, for %s\n' "$(stat -c %U "$file")"
done
if command -v dockerd >/dev/null; then
    # systemd starts a failing daemon again and again, so one that has not yet written its PID file proves nothing.
    state=''
    if [ -d /run/systemd/system ] && ! { [ -e /run/docker.pid ] && dockerd_pid >/dev/null; }; then
        state=$(must timeout 10 systemctl show -p ActiveState -p NRestarts -p Result docker.service | sort | tr '\n' ' ')
    fi
    case $state in
        '' | *=active\ * | *=inactive\ *=success* | *NRestarts=0\ *=success*) ! dockerd_pid >/dev/null || echo daemon ;;
        *) printf 'failed\t%s\t%s\n' "$state" "$(dockerd_last_words)" ;;
    esac
fi
cdi_specs | while IFS= read -r line; do printf 'spec\t%s\n' "$line"; done

if [ -e "$DL_DOCKER_CONF" ]; then
    search -oE '[^"]*nvidia-container-runtime' "$DL_DOCKER_CONF" | while read -r runtime; do
        command -v "$runtime" >/dev/null || printf 'bad\t%s\tthe runtime %s is not installed\n' "$DL_DOCKER_CONF" "$runtime"
    done
    if grep -qE '"default-runtime" *: *"nvidia"' "$DL_DOCKER_CONF" && ! grep -qE '"nvidia" *:' "$DL_DOCKER_CONF" &&
        ! dockerd_settings | grep -qe --add-runtime; then
        printf 'bad\t%s\tthe default runtime is nvidia, and no runtime of that name is defined\n' "$DL_DOCKER_CONF"
    fi
fi
command -v nvidia-ctk >/dev/null || exit 0
echo toolkit
config=/etc/nvidia-container-runtime/config.toml
[ ! -e $config ] || must sed -nE 's/^\s*(ldconfig|root|no-cgroups)\s*=\s*"?@?([^"#[:space:]]+).*/\1 \2/p' $config | while read -r name value; do
    case $name-$value in
        no-cgroups-true) [ ! -e /run/docker.pid ] || printf "bad\t%s\tno-cgroups = true keeps the cards from root's Docker\n" $config ;;
        *-/*) [ -e "$value" ] || printf 'bad\t%s\t%s is %s, which is not there\n' $config "$name" "$value" ;;
    esac
done
lacks_link() {
    targets=$(readlink /dev/char/*; echo .)
    for device in /dev/nvidiactl /dev/nvidia[0-9]* /dev/nvidia-uvm; do
        [ ! -e "$device" ] || case $targets in *"${device#/dev}"[!0-9a-z-]*) ;; *) return 0 ;; esac
    done
    return 1
}
if ! command -v docker >/dev/null || [ ! -e /dev/nvidiactl ]; then exit 0; fi
if lacks_link; then echo no-device-links; fi
# With version 2 of cgroups, Docker leaves them to systemd unless it is told otherwise.
case $(cat "$DL_DOCKER_CONF"; dockerd_settings) in
    *cgroupdriver=systemd*) echo systemd-cgroups ;;
    # A container that is still running from before keeps the driver that it started with.
    *cgroupdriver=*) [ -z "$(fragile_containers)" ] || echo systemd-cgroups ;;
    *) [ -d /run/systemd/system ] && [ -e /sys/fs/cgroup/cgroup.controllers ] && echo systemd-cgroups ;;
esac
