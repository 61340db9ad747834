#!/bin/sh
# What another script prints, and then "yes" if it succeeded.
(eval "$1")
status=$?
[ $status != 0 ] || printf '\nyes\n'
