#!/bin/bash
# Replace a file in one step.
: "${path?}" "${mode?}" "${content?}"
draft=${path%/*}/.${path##*/}.dlbox~
mkdir -p "${path%/*}"
(umask 077; base64 -d <<<"$content" >"$draft")
chmod "$mode" "$draft"
sync "$draft"
mv -fT "$draft" "$path"
