#!/bin/sh
# Compile, and keep the wheel under its name. If memory runs out, the build is what the kernel kills, not a job.
: "${name?}" "${compile?}"
new=$DL_WHEELS/.new
. lib/scope.sh
own_scope build background
echo 1000 >/proc/self/oom_score_adj || true
(eval "$compile")
rm -rf "$new"
mkdir "$new"
find "$DL_BUILD/out/" -maxdepth 1 -type f -name '*.whl' -exec install -m 644 -t "$new" {} +
sync "$new"/*.whl
mv -T "$new" "$DL_WHEELS/$name"
rm -rf "$DL_BUILD/out"
