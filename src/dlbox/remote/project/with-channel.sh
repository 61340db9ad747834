#!/bin/bash
# Run a script whose micromamba uses one channel. A password in it stays off the command line, and since micromamba
# writes URLs into its cache and its records, only the owner may then enter the project's state.
: "${mode?}" "${state?}" "${channel?}" "${script?}"
export CONDA_CHANNELS="$channel"
case $channel in *@* | */t/*) [ "$mode" != apply ] || install -dm 700 "$state" ;; esac
eval "$script"
