#!/bin/bash
# A branch only moves forward, and git itself refuses any move that would overwrite a local change. What was last
# asked for is noted in the clone, so that the owner may go on from it, or to a branch of their own.
: "${mode?}" "${folder?}" "${ref?}" "${url?}" "${server?}" "${user?}" "${password?}"
. lib/git.sh
git_login "$server" "$user" "$password"
[ "$mode" != check ] || [ -e "$folder/.git" ]
# A clone's configuration is for all to read, so a login that it has is taken out.
origin=$(git -C "$folder" config --local remote.origin.url 2>/dev/null || true)
if [ -n "$server" ] && [ -e "$folder/.git" ] && [ "$origin" = "${url/:\/\//://$user@}" ]; then
    [ "$mode" != check ]
    git -C "$folder" config remote.origin.url "$url"
fi
# An annotated tag's own commit is listed last. A commit id is not listed, and stands for itself.
listed=$(git ls-remote --symref -- "$url" "$ref" "$ref^{}")
named() { awk -v a="$1" '$1 != "ref:" && ($2 == a || $2 == a "^{}") { id = $1 } END { print id }' <<<"$listed"; }
if [ "$ref" = HEAD ]; then branch=$(named HEAD); else branch=$(named "refs/heads/$ref"); fi
target=${branch:-$(named "refs/tags/$ref")}
target=${target:-$ref}
if [ "$mode" = check ]; then
    [ "$(git -C "$folder" config dlbox.reached)" = "$ref $target" ]
    status=$(git -C "$folder" submodule status --recursive)
    if grep -q '^-' <<<"$status"; then exit 1; fi
    exit 0
fi

kept() { echo 'error: local work is in the way, and was kept. Put it on a branch, or stash or rebase it.'; exit 1; }
if [ ! -e "$folder/.git" ]; then
    if [ -n "$(ls -A "$folder" 2>/dev/null)" ]; then echo "error: $folder holds files and is no clone"; exit 1; fi
    rm -rf "$folder.dlbox-new"
    git clone -q -- "$url" "$folder.dlbox-new"
    mv -T "$folder.dlbox-new" "$folder"
fi
cd "$folder" || exit
last=$(git config dlbox.reached || echo HEAD)
git cat-file -e "$target" 2>/dev/null || git fetch -q -- "$url" "$target" || git fetch -q -- "$url" "$ref"
git update-ref "refs/dlbox/$target" "$target"
followed=$ref here=$(git branch --show-current)
[ "$ref" != HEAD ] || followed=$(sed -n 's#^ref: refs/heads/\(.*\)\tHEAD$#\1#p' <<<"$listed")
# The default branch may have had another name when it was cloned.
[ "$ref" != HEAD ] || [ "origin/$here" != "$(git symbolic-ref -q --short refs/remotes/origin/HEAD)" ] || followed=$here
if [ -n "$branch" ] && [ -n "$followed" ] && [ "$ref" = "${last% *}" ] && [ "$here" != "$followed" ]; then
    # The owner is on a branch of their own, which stays as it is. The one that is followed moves if it can.
    git fetch -q . "$target:refs/heads/$followed" || true
    git config dlbox.reached "$ref $target"
    echo "$folder is on ${here:-a commit of its own}, which was left as it is."
    exit 0
fi
if [ -z "$branch" ] || { [ "$ref" != HEAD ] && [ "$ref" != "${last% *}" ]; }; then
    # Commits on no branch would be lost by leaving them.
    [ -z "$(git rev-list -1 HEAD --not --branches --tags --remotes --glob=refs/dlbox)" ] || kept
    [ -z "$branch" ] || git show-ref -q --verify "refs/heads/$ref" || git branch "$ref" "$target"
    git checkout -q --no-overwrite-ignore "$([ -n "$branch" ] && echo "$ref" || echo "$target")" -- || kept
fi
[ -z "$branch" ] || git merge --ff-only --no-overwrite-ignore "$target" || kept
git submodule sync -q --recursive
# A checkout would drop commits made in a submodule.
own=$(git submodule -q foreach --recursive 'git rev-list -1 HEAD --not --tags --remotes')
git submodule update --init --recursive ${own:+--merge} ||
    { echo 'error: a submodule could not be updated. Any local work in it was kept.'; exit 1; }
git config dlbox.reached "$ref $target"
