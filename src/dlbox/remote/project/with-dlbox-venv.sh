#!/bin/bash
# Run a script that can call `dlbox_venv`, with the lab's mirrors. A password in them stays off the command line, and
# since micromamba writes URLs into its cache and its records, only the owner may then enter the project's state.
: "${state?}" "${program?}" "${channel?}" "${torch_mirror?}" "${script?}"
export CONDA_CHANNELS="${channel:-conda-forge}" DLBOX_CONDA_CHANNEL="$channel" DLBOX_TORCH_MIRROR="$torch_mirror"
export DLBOX_MAMBA_ROOT="$state/mamba"
own=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$own"' EXIT
base64 -d <<<"$program" >"$own/dlbox-venv"
dlbox_venv() { /usr/bin/python3 -IB "$own/dlbox-venv" --no-check "$@"; }
keep_state_private() { case $channel in *@* | */t/*) install -dm 700 "$state" ;; esac; }
eval "$script"
