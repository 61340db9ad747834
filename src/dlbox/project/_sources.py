"""A project's repositories and data files."""

from collections.abc import Iterator
from shlex import quote

from dlbox.deploys import _base, _packages
from dlbox.operations.shell import Change, HostError
from dlbox.project._place import Place
from dlbox.text import without_passwords

GIT = 'export GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0 GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh -o BatchMode=yes}"\n'


def clone(place: Place, url: str, into: str, ref: str | None) -> Iterator[Change]:
    """
    A branch only moves forward, and git itself refuses any move that would overwrite a local change. What was last
    asked for is noted in the clone, so that the owner may go on from it, or to a branch of their own.
    """
    session, folder, remote = place.session, quote(place.path(into)), quote(url)
    yield from _packages.require(session, session.stack, "git")
    # An annotated tag's own commit is listed last. A commit id is not listed, and stands for itself.
    locate = f"""{GIT}ref={quote(ref or "HEAD")}
listed=$(git ls-remote -- {remote} "$ref" "$ref^{{}}")
named() {{ awk -v a="$1" '$2 == a || $2 == a "^{{}}" {{ id = $1 }} END {{ print id }}' <<<"$listed"; }}
if [ "$ref" = HEAD ]; then branch=$(named HEAD); else branch=$(named "refs/heads/$ref"); fi
target=${{branch:-$(named "refs/tags/$ref")}}; target=${{target:-$ref}}
"""
    yield from place.ensure(
        f"bring {place.path(into)} up to date with {without_passwords(url)}",
        f"""cd {folder}; [ -e .git ]\n{locate}
[ "$(git config dlbox.reached)" = "$ref $target" ]
status=$(git submodule status --recursive); if grep -q '^-' <<<"$status"; then false; fi""",
        f"""{locate}
kept() {{ echo 'error: local work is in the way, and was kept. Put it on a branch, or stash or rebase it.'; exit 1; }}
if [ ! -e {folder}/.git ]; then
    if [ -n "$(ls -A {folder} 2>/dev/null)" ]; then echo error: {folder} holds files and is no clone; exit 1; fi
    rm -rf {folder}.dlbox-new; git clone -q -- {remote} {folder}.dlbox-new; mv -T {folder}.dlbox-new {folder}
fi
cd {folder}; last=$(git config dlbox.reached || echo HEAD)
git cat-file -e "$target" 2>/dev/null || git fetch -q -- {remote} "$target" || git fetch -q -- {remote} "$ref"
git update-ref "refs/dlbox/$target" "$target"
if [ -z "$branch" ] || {{ [ "$ref" != HEAD ] && [ "$ref" != "${{last% *}}" ]; }}; then
    # Commits on no branch would be lost by leaving them.
    [ -z "$(git rev-list -1 HEAD --not --branches --tags --remotes --glob=refs/dlbox)" ] || kept
    [ -z "$branch" ] || git show-ref -q --verify "refs/heads/$ref" || git branch "$ref" "$target"
    git checkout -q --no-overwrite-ignore "$([ -n "$branch" ] && echo "$ref" || echo "$target")" -- || kept
fi
[ -z "$branch" ] || git merge --ff-only --no-overwrite-ignore "$target" || kept
git submodule sync -q --recursive
# A checkout would drop commits made in a submodule.
own=$(git submodule -q foreach --recursive 'git rev-list -1 HEAD --not --tags --remotes')
git submodule update --init --recursive ${{own:+--merge}} ||
    {{ echo 'error: a submodule could not be updated. Any local work in it was kept.'; exit 1; }}
git config dlbox.reached "$ref $target"
""",
    )


def download(place: Place, url: str, to: str, sha256: str, unpack: bool) -> Iterator[Change]:
    checksum, target = sha256.strip().lower(), quote(place.path(to))
    if len(checksum) != 64 or checksum.strip("0123456789abcdef"):
        raise HostError(f"The checksum for {to} must be 64 hexadecimal digits.")
    # Hashing gigabytes on every run would be slow, so a file that has not changed since its check is believed.
    receipt = quote(f"{place.state}/downloads/{checksum}")
    identity = f"stat -c {'%n' if unpack else '%n-%s-%Y'} {target}"
    finish = (
        f'mkdir "$part.d"; tar -xf "$part" -C "$part.d"; mv -T "$part.d" {target}; rm "$part"'
        if unpack
        else f'mv -T "$part" {target}'
    )
    kept = "false" if unpack else f"sha256sum <{target} | grep -q ^{checksum}"
    for change in place.ensure(
        f"download {place.path(to)}",
        f'seen=$({identity}); grep -qxF "$seen" {receipt}',
        f"""
mkdir -p "$(dirname {target})" "$(dirname {receipt})"; part={target}.{checksum[:8]}.part; rm -rf "$part.d"
if [ -e {target} ]; then
    {kept} || {{ echo error: {target} is not this download. It was kept: move it away to fetch it again.; exit 1; }}
else
    for attempt in 1 2 3 4 5; do
        status=0
        printf 'url = "%s"' {quote(url)} | curl -K - -fsSL --speed-time 120 -C - -o "$part" || status=$?
        # 33 is a server that cannot resume, and 22 one that refuses.
        case $status in 33) rm "$part" ;; 0|22) break ;; esac
    done
    if ! sha256sum <"$part" | grep -q ^{checksum}; then
        if [ $status != 0 ]; then echo 'error: the download is incomplete. The next run resumes it.'; exit 1; fi
        rm "$part"; echo 'error: the download does not have the checksum {checksum}'; exit 1
    fi
    {finish}
fi
{identity} >>{receipt}
""",
    ):
        yield from _base.ensure(place.session, "curl")
        yield change
