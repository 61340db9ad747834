#!/bin/sh
# Point a framework's link at a staged venv. The old one stays: a job may run from it, and people add packages.
link=$1 staged=$DL_VENVS/.staged-$2
remember_new "$(readlink "$staged")"
point "$link" "$(readlink "$staged")"
rm "$staged"
