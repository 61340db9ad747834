#!/bin/sh
# Move $FILE to the path `wheel`, run a script, and then remove that path's folder. A venv records the path that it was
# installed from, which tells later runs which build it holds.
: "${wheel?}" "${script?}"
trap 'rm -rf "${wheel%/*}"' EXIT
mkdir -p "${wheel%/*}"
mv "$FILE" "$wheel"
(eval "$script")
