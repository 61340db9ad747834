#!/bin/sh
# Run the benchmark as the user who logged in, in a login shell, so that it meets the libraries that their programs
# would. Keep its result under the next number.
: "${program?}"
set -- --run "$RUN" "$@"
[ -x /usr/bin/python3 ] || { echo 'error: the benchmark needs /usr/bin/python3: apt install python3'; exit 1; }
mkdir -p "$DL_RESULTS"
last=$(printf '%s\n' "$DL_RESULTS"/* | sed -nE 's#.*/([0-9]{6})-[0-9]+T[0-9]+Z[.]json$#\1#p' | tail -n 1 | sed 's/^0*//')
result=$DL_RESULTS/$(printf %06d $((${last:-0} + 1)))-$(date -u +%Y%m%dT%H%M%SZ).json
# The empty file stays if the benchmark crashes or takes the host down, so that an older pass no longer counts.
: >"$result"
sync "$result" "$DL_RESULTS"
rm -rf "$DL_STATE"/running-*
folder=$(mktemp -d "$DL_STATE/running-XXXX")
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"
printf %s "$program" | base64 -d | tar -xzC "$folder" --no-same-owner
user=${SUDO_USER:-root}
install -d -o "$user" "$folder/work"
start='cd "$1" && export TMPDIR="$1/work" && shift && : >work/started &&
    exec /usr/bin/python3 -B -s -m dlbox.benchmark --output work/result.json "$@"'
su -l -s /bin/bash -c "$start" -- "$user" benchmark "$folder" "$@" || [ ! -e "$folder/work/started" ]
if [ ! -e "$folder/work/started" ]; then
    echo "The login scripts of $user start another shell, or exit. Only the system's are read."
    runuser -u "$user" -- /bin/bash -c ". /etc/profile; $start" benchmark "$folder" "$@"
fi
runuser -u "$user" -- cat "$folder/work/result.json" >"$folder/result"
sync "$folder/result"
mv "$folder/result" "$result"
