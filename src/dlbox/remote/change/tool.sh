#!/bin/sh
# Put a program of dlbox's in its place: the given content, or else a copy of `source`.
: "${program?}" "${content?}" "${source?}"
make_folder "${program%/*}"
if [ -n "$source" ]; then put "$program" 755 <"$source"; else printf %s "$content" | base64 -d | put "$program" 644; fi
