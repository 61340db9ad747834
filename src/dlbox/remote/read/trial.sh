#!/bin/sh
# Start CUDA as an ordinary user: whoever logged in, or else the host's first person. If that fails, the files of the
# driver's packages are checked too, which takes a few seconds.
: "${program?}"
. lib/bounded.sh
. lib/logins.sh
. lib/verify.sh
if [ -e /sys/simulated ] || [ ! -x /usr/bin/python3 ]; then exit 0; fi
[ -e /sys/module/nvidia ] || [ -e /proc/driver/nvidia/version ] || command -v nvidia-smi >/dev/null || exit 0
user=${SUDO_USER:-root}
[ "$user" != root ] ||
    user=$(must awk -F : '$3 >= 1000 && $3 < 60000 && $7 !~ /nologin|false/ { print $1; exit }' /etc/passwd)
user=${user:-nobody}
# With the folders that the system's own scripts give to every login.
folders=$(login_settings / /etc/environment /etc/profile /etc/profile.d/*.sh /etc/bash.bashrc |
    must awk -F '\t' '$2 == "LD_LIBRARY_PATH" && $4 ~ /^\// { printf "%s:", $4 }')$LD_LIBRARY_PATH
set -- env -i ${folders:+"LD_LIBRARY_PATH=${folders%:}"} /usr/bin/python3 -ISBc "$program"
cd / || exit
if [ "$(id -u)" = 0 ]; then
    set -- setpriv --reuid "$user" --regid "$(must id -g "$user")" --init-groups "$@"
else
    user=$(id -nu)
fi
said=$(bounded 20 "$@")
printf 'user\t%s\n%s\n' "$user" "$said"
case $said in *cards*) ;; *) changed_files ;; esac
