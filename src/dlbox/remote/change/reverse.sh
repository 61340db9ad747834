#!/bin/sh
# Put back each path of an entry of the journal, the last first, and mark the entry as undone. All of that is
# journalled in its turn.
# `kept` has the folders that stay, since a user's own environment stands on them.
: "${entry?}" "${kept?}"
[ -s "$entry/change.json" ] || { echo "error: $entry is no longer in the journal"; exit 1; }
for old in $(find "$entry" -mindepth 1 -maxdepth 1 -type d -printf '%f\n' | sort -rn); do
    old=$entry/$old
    [ -s "$old/path" ] || continue
    target=$(cat "$old/path")
    case $(cat "$old/kind") in
        parent) rmdir "$target" 2>/dev/null || true ;;
        moved)
            # A move between disks that was cut off has left only part of a copy.
            if [ ! -e "$old/done" ] && [ -e "$target" ]; then continue; fi
            from=$(cat "$old/to")
            [ -e "$from" ] || [ -L "$from" ] || continue
            if [ -e "$target" ] || [ -L "$target" ]; then discard "$target"; fi
            make_folder "${target%/*}"
            move "$from" "$target"
            ;;
        replaced)
            if [ -L "$old/copy" ]; then
                point "$target" "$(readlink "$old/copy")"
                chown -h "$(stat -c %u:%g "$old/copy")" "$target"
            elif [ -f "$old/copy" ]; then
                put "$target" 600 <"$old/copy"
                chown --reference="$old/copy" "$target"
                chmod --reference="$old/copy" "$target"
            elif [ "$(cat "$old/before" || true)" = absent ]; then
                printf '%s\n' "$kept" | grep -qxF "$target" || remove "$target"
            fi
            ;;
    esac
done
echo "$RUN" | put "$entry/undone" 600
