#!/bin/sh
# Docker's flags from its settings and, if the daemon runs, what it has now. The two differ while a restart is put off.
. lib/dockerd.sh
pid=$(dockerd_pid)
{ dockerd_settings; [ -z "$pid" ] || tr '\0' ' ' <"/proc/$pid/cmdline"; } |
    grep -oE -e '--(add-runtime([= ]+.?nvidia=)?|exec-opt|cgroup-parent|config-file[= ]+[^ ]+)' | must sed 's/^--/flag\t/'
if grep -qs '^containerd-shim' /proc/[0-9]*/comm; then echo shim; fi
if command -v kubelet >/dev/null || command -v k3s >/dev/null; then echo kubernetes; fi
[ ! -d /run/systemd/system ] || [ ! -e /sys/fs/cgroup/cgroup.controllers ] || echo systemd-cgroups
[ -n "$pid" ] || exit 0
echo daemon
timeout 20 docker info --format 'runtimes {{range $name, $_ := .Runtimes}}{{$name}} {{end}}{{println}}cgroups {{.CgroupDriver}}' |
    sed 's/ /\t/'
running=$(timeout 20 docker ps -q) && printf 'running\t%s\n' "$(echo "$running" | tr '\n' ' ')"
# The daemon looks for the hook behind --gpus only when it starts.
if hook=$(command -v nvidia-container-runtime-hook) && [ -n "$(find -L "$hook" -cnewer /run/docker.pid)" ]; then
    echo predates-hook
fi
