#!/bin/sh
# Whatever may be using the paths that are given as arguments. Each use is a line: "use", its kind, who it belongs to,
# and the path that it names. Then come the real paths behind those, and the device and inode of every folder above
# them, since one folder can have many names.
# With no `home_reader`, only the processes are looked at.
: "${home_reader?}"
. lib/homes.sh
. lib/environments.sh

# A process in a container names its files as it sees them, so those are reached through its own root.
process_uses() {
    for process; do
        read -r name <"$process/comm" || continue
        root=''
        if [ -e "$process/root" ]; then
            [ "$process/root" -ef / ] || root=$process/root
        # In a container even root may be kept from the first process, which is its init.
        elif [ "$process" != /proc/1 ] && stat -L "$process/root" 2>&1 | grep -q 'Permission denied' && [ -e "$process" ]; then
            failed 'Permission denied'
        fi
        printf 'process\t%s\t%s\t%s\n' "${process#/proc/}" "$root" "$name"
        links="$links $process/exe $process/cwd $process/fd" maps="$maps $process/maps"
        if [ -n "$root" ]; then maps="$maps $process/mountinfo"; else words="$words $process/cmdline $process/environ"; fi
    done >&4
    # shellcheck disable=SC2086 # lists of words
    {
        find $links /proc/self -maxdepth 1 \( -lname '/*' -o -path /proc/self \) -printf '%p:%l\n'
        grep -saH / $maps /proc/self/maps /dev/null
        grep -saHz / $words /proc/self/cmdline /dev/null | tr '\0\n' '\n '
    }
}
tabulate_process_uses() {
    process_uses "$@" 4>&1 | must awk '
        function use(kind, path) {
            sub(/ [(]deleted[)]$/, "", path); gsub(/\t/, " ", path)
            if (!seen[pid, kind, path]++) print "use\t" kind "\t" pid "\t" root[pid] path
        }
        /^process\t/ { split($0, field, "\t"); root[field[2]] = field[3]; print; next }
        # A process may end meanwhile, so only its line about /proc/self shows that a program got through.
        /^\/proc\/self[:\/]/ { if (!ended[substr($0, 1, index($0, ":"))]++) programs++; next }
        {
            split($0, field, /[\/:]/); pid = field[3]; file = field[4]; text = substr($0, index($0, ":") + 1)
            if (file == "maps") { text = substr(text, index(text, " /") + 1); sub(/\/[^\/]*$/, "/.", text); use("open", text) }
            else if (file == "mountinfo") { if ($4 != "/") use("open", $5) }
            else if (file != "cmdline" && file != "environ") use("open", text)
            else {
                kind = file == "cmdline" ? "command" : "variable"
                if (kind == "command" && text ~ /^[^\/ :=-][^ :=]*$/) use(kind, "/proc/" pid "/cwd/" text)
                for (count = split(text, part, /[:=]/); count; count--) if (part[count] ~ /^\/./) use(kind, part[count])
                for (count = split(text, part, /[:=; "\047]|-[IL]/); count; count--) if (part[count] ~ /^\/./) use(kind, part[count])
            }
        }
        END { exit programs != 3 }'
}
home_uses() { describe_folders "$@"; read_homes "$@"; }
other_uses() {
    for folder in "$DL_HOME" /usr/local/bin "$DL_CUDA"-*; do
        [ ! -d "$folder" ] || must find -H "$folder" -maxdepth 3 \( -path "$DL_VENVS" -o -name .dlbox-backups \) -prune -o \
            -path "$DL_LEASES" -prune -o -type l -printf 'use\tlink\t%p\t%p\n'
    done
    printf 'use\tlink\t%s\t%s\n' "$DL_CUDA" "$DL_CUDA"
    mount_points | while IFS= read -r place; do printf 'use\tmount\t%s\t%s\n' "$place" "$place"; done
    [ ! -f "$DL_FSTAB" ] || while read -r source place _; do
        case $source$place in '#'*) ;; *) printf 'fstab\t'; unescaped "$place" ;; esac
    done <"$DL_FSTAB"
}
identify() {
    names=$(for path; do
        printf 'real\t%s\t%s\n' "$path" "$path"
        case $path in /proc/*/root/*) continue ;; esac
        [ ! -L "$path" ] || printf 'real\t%s\t%s\n' "$path" "$(must realpath -m -- "$path")"
        # A link may only pass through a folder, as one to a venv's python does on its way to /usr/bin.
        hop=$path
        for _ in 1 2 3 4 5 6 7 8; do
            cd -P "${hop%/*}/" || break
            printf 'real\t%s\t%s\n' "$path" "$PWD"
            [ -L "$hop" ] || break
            hop=$(must readlink -- "$hop")
            case $hop in /*) ;; *) hop=$PWD/$hop ;; esac
        done
    done)
    above=$(printf '%s\n' "$names" | must awk -F '\t' '{ do if (!seen[$3]++) print $3; while (sub(/\/[^\/]*$/, "", $3) && $3) }')
    printf '%s\n' "$names"
    printf '%s\n' "$above" | xargs -d '\n' stat --printf 'itself\t%n\t%d:%i\n' --
    printf '%s\n' "$above" | xargs -d '\n' stat -L --printf 'target\t%n\t%d:%i\n' --
}
# `with_lines TEXT COMMAND...` gives each line of the text to the command as one more argument.
# shellcheck disable=SC2086 # a list of lines
with_lines() { lines=$1; shift; old_separators=$IFS IFS='
'; set -f; set -- "$@" $lines; set +f; IFS=$old_separators; "$@"; }
known_users() { must getent passwd; stat -c %u /proc/[0-9]* /run/user/* | sort -u | xargs getent passwd; }
mount_points() { while read -r _ place _; do unescaped "$place"; done </proc/self/mounts; }

uses=$(
    separately tabulate_process_uses /proc/[0-9]* | must sed 's/^unknown/unknown-process/'
    [ -n "$home_reader" ] || exit 0
    other_uses
    export ALL_PATHS=yes
    {
        find_homes
        # People who are logged in, whom a directory server knows, and those for whom dlbox has set up a project.
        known=$(within 10 known_users) || printf 'unknown\tthe list of users\ttimed-out\n'
        case $known in *"$FAILED"*) printf 'unknown\tthe list of users\tgetent failed\n' ;; esac
        add_homes <<END
$known
END
        for home in $(search -aoh '/[^" ]*/[.]local/share/dlbox/projects/' "$DL_LOGS/changes.jsonl"); do add_home "${home%/.local/*}"; done
        each_home home_uses
        printf '%s' "$homes" | sed -n 's/^./home\t&/p'
    } | must sed 's/^unknown/unknown-home/'
    for path; do
        for lease in "$DL_LEASES/${path##*/}".*; do [ ! -L "$lease" ] || printf '%s\n' "$lease"; done
    done | { with_lines "$(cat)" separately read_leases; } | must sed 's/^unknown/unknown-lease/'
)
# An environment that is no longer where its lease leads may have been moved, and has then to be searched for.
places=$(printf '%s\n' "$uses" | must awk -F '\t' '
    $1 == "use" && $2 == "environment" { base[$3] = $4 }
    $1 == "lease" { venv = $2; sub(/[.][^.]*[.][^.]*$/, "", venv); if (!index(base[$3], "/" venv "/")) print $4 "\n" $5 }')
if [ -n "$places" ] && with_lines "$(mount_points)" within 5 stat -f >/dev/null; then
    uses="$uses
$(with_lines "$places" within 120 search_environments)"
fi
printf '%s\n' "$uses"
named=$(printf '%s\n' "$uses" | must awk -F '\t' '{ path = $1 == "use" ? $4 : $1 == "names" ? $3 : "" }
    path ~ /^\// && length(path) < 1000 && !seen[path]++ { print path }')
with_lines "$named" separately identify "$@"
