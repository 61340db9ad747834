#!/bin/bash
# Replace a file in one step.
path=$1 mode=$2 content=$3 draft=${1%/*}/.${1##*/}.dlbox~
mkdir -p "${path%/*}"
(umask 077; base64 -d <<<"$content" >"$draft")
chmod "$mode" "$draft"
sync "$draft"
mv -fT "$draft" "$path"
