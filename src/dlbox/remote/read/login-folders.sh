#!/bin/sh
# The folders of the system's login scripts and of each person's, for bash, zsh and csh in turn.
. lib/logins.sh
homes=$(printf '%s\n' /root /home/*; awk -F : '$3 >= 1000 && $3 < 60000 && $6 !~ /^\/home\/[^\/]*$/ { print $6 }' /etc/passwd)
set --
for file in / /etc/environment /etc/profile /etc/profile.d/*.sh /etc/bash.bashrc \
    / /etc/zsh/zshenv /etc/zsh/zprofile /etc/zsh/zshrc / /etc/csh.cshrc /etc/csh.login; do
    if [ "$file" = / ] || [ -f "$file" ]; then set -- "$@" "$file"; fi
done
while IFS= read -r home; do
    for name in '' .bash_profile .profile .bashrc .bash_aliases '' .zshenv .zprofile .zshrc '' .tcshrc .cshrc .login; do
        if [ -z "$name" ] || [ -f "$home/$name" ]; then set -- "$@" "$home/$name"; fi
    done
done <<END
$homes
END
login_folders "$@"
