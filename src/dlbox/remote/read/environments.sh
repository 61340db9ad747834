#!/bin/sh
# The venvs in each person's home: "dead" or the Python that it runs on, its owner, and its folder.
: "${home_reader?}"
. lib/homes.sh
find_homes
each_home read_homes
