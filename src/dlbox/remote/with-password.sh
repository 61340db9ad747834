#!/bin/sh
# Run a command through a sudo that wants a password, with a script on its standard input. The password goes through
# the same pipe, so it is in no file and on no command line. The other arguments are sudo's.
# sudo would take the script's lines for further tries of a wrong password, which can lock the account. So a password
# that has not worked yet is first tried alone, with the arguments in `trial`.
: "${password?}" "${script?}" "${trial?}"
[ -z "$trial" ] || printf '%s\n' "$password" | eval "sudo -S -k -p '' $trial" >/dev/null || exit
printf '%s\n%s\n' "$password" "$script" | sudo -H -S -k -p '' "$@"
