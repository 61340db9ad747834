#!/bin/sh
# What a GPU container needs of the host, from files alone: asking an engine can take many seconds.
. lib/cdi.sh
[ ! -e /snap/bin/docker ] && [ ! -e /snap/docker/current ] || printf 'other\ta snap\n'
[ ! -e /usr/local/bin/dockerd ] || printf 'other\tinstalled by hand, as /usr/local/bin/dockerd\n'
for file in /run/user/*/docker.sock /run/user/*/docker.pid; do
    [ ! -e "$file" ] || printf 'other\trootless, for %s\n' "$(stat -c %U "$file")"
done
timeout 5 sh -c 'exec stat -c "other	rootless, for %U" /home/*/.config/systemd/user/docker.service /home/*/bin/dockerd'
[ ! -e /run/docker.pid ] || echo daemon
cdi_specs | while IFS= read -r line; do printf 'spec\t%s\n' "$line"; done

if [ -e "$DL_DOCKER_CONF" ]; then
    grep -oE '[^"]*nvidia-container-runtime' "$DL_DOCKER_CONF" | while read -r runtime; do
        command -v "$runtime" >/dev/null || printf 'bad\t%s\tthe runtime %s is not installed\n' "$DL_DOCKER_CONF" "$runtime"
    done
fi
command -v nvidia-ctk >/dev/null || exit
echo toolkit
config=/etc/nvidia-container-runtime/config.toml
sed -nE 's/^\s*(ldconfig|root|no-cgroups)\s*=\s*"?@?([^"#[:space:]]+).*/\1 \2/p' $config | while read -r name value; do
    case $name-$value in
        no-cgroups-true) [ ! -e /run/docker.pid ] || printf "bad\t%s\tno-cgroups = true keeps the cards from root's Docker\n" $config ;;
        *-/*) [ -e "$value" ] || printf 'bad\t%s\t%s is %s, which is not there\n' $config "$name" "$value" ;;
    esac
done
# With version 2 of cgroups, Docker leaves them to systemd unless it is told otherwise.
if command -v docker >/dev/null && [ -e /dev/nvidiactl ] && [ ! -e /dev/char/195:255 ]; then
    case $(cat "$DL_DOCKER_CONF") in
        *cgroupdriver=systemd*) echo no-device-links ;;
        *cgroupdriver=*) ;;
        *) [ -d /run/systemd/system ] && [ -e /sys/fs/cgroup/cgroup.controllers ] && echo no-device-links ;;
    esac
fi
