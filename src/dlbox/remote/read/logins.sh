#!/bin/sh
# What the system's login scripts and each person's put on PATH and LD_LIBRARY_PATH, and the libraries that lie there.
: "${home_reader?}"
. lib/homes.sh
find_homes
each_home read_homes
