#!/bin/sh
# The venvs of each person whose Python is gone.
: "${home_reader?}"
. lib/homes.sh
find_homes
each_home read_homes
