#!/bin/sh
# Run a command through a sudo that wants a password, with a script on its standard input. The password goes through
# the same pipe, so it is in no file and on no command line. The other arguments are sudo's.
: "${password?}" "${script?}"
printf '%s\n%s\n' "$password" "$script" | sudo -H -S -k -p '' "$@"
