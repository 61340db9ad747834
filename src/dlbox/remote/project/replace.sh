#!/bin/bash
# Replace the first match of a pattern on each line. `written` is a pattern of the replacement, and `text` is that itself.
: "${mode?}" "${path?}" "${pattern?}" "${command?}" "${text?}" "${written?}"
# Where the pattern matches a part of its own replacement, a line that has the replacement is done.
if [ "$(sed -e "$command" <<<"$text")" != "$text" ]; then command="/$written/!$command"; fi
# A line's CR and the file's byte order mark are taken off, and put back afterwards.
patched() {
    sed -e 'h; s/\r$//; 1s/^\xef\xbb\xbf//' -e "$command" -e 'x; /\r$/{x; s/$/\r/; x}; 1{/^\xef\xbb\xbf/{x; s/^/\xef\xbb\xbf/; x}}; x'
}
export LC_ALL=C
# shellcheck disable=SC2094 # cmp only reads
is_patched() { [ -r "$1" ] && patched <"$1" | cmp -s - "$1"; }
if [ "$mode" = check ]; then is_patched "$path"; exit; fi
file=$(realpath -e -- "$path")
cp -p -- "$file" "$file.dlbox-new"
patched <"$file" >"$file.dlbox-new"
if ! is_patched "$file.dlbox-new"; then
    rm "$file.dlbox-new"
    echo "error: $pattern still matches after the replacement, so each run would change the file again. It was left as it is."
    exit 1
fi
mv -- "$file.dlbox-new" "$file"
