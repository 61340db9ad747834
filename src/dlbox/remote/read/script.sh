#!/bin/sh
# What another script prints, and then its exit status.
: "${script?}"
(eval "$script")
printf '\nstatus %s\n' $?
