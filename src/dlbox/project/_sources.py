"""A project's repositories and data files."""

from collections.abc import Iterator
from shlex import quote

from dlbox.deploys import _base, _packages
from dlbox.operations.shell import Change, HostError
from dlbox.project._place import Place
from dlbox.text import without_passwords

GIT = 'export GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0 GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh -o BatchMode=yes}"\n'


def clone(place: Place, url: str, into: str, ref: str | None) -> Iterator[Change]:
    """It only ever moves forward, and git itself refuses any move that would overwrite a local change."""
    session, folder, name = place.session, quote(place.path(into)), quote(ref or "HEAD")
    yield from _packages.require(session, session.stack, "git")
    # An annotated tag's own commit is listed last. A commit id is not listed, and stands for itself.
    locate = f"""{GIT}
listed=$(git ls-remote -- {quote(url)} {name} {name}'^{{}}')
target=$(grep -E '\\s(HEAD$|refs/(heads|tags)/)' <<<"$listed" | tail -n 1 | cut -f 1); target=${{target:-{name}}}
"""
    follows = """grep -qE '\\s(HEAD$|refs/heads/)' <<<"$listed" """
    reached = f"""{{
    if {follows}; then git merge-base --is-ancestor "$target" HEAD
    else [ "$(git rev-parse HEAD)" = "$(git rev-parse "$target^{{commit}}")" ]; fi
}}"""
    yield from place.ensure(
        f"bring {place.path(into)} up to date with {without_passwords(url)}",
        f"""cd {folder}; [ -e .git ]\n{locate}{reached}
status=$(git submodule status --recursive); if grep -q '^-' <<<"$status"; then false; fi
[ ! -e "$(git rev-parse --git-dir)/dlbox-updating" ]""",
        f"""{locate}
if [ ! -e {folder}/.git ]; then
    if [ -n "$(ls -A {folder} 2>/dev/null)" ]; then echo error: {folder} holds files and is no clone; exit 1; fi
    rm -rf {folder}.dlbox-new; git clone -q -- {quote(url)} {folder}.dlbox-new
    (cd {folder}.dlbox-new; [ {name} = HEAD ] || git checkout -q {name} --)
    mv -T {folder}.dlbox-new {folder}
fi
cd {folder}; updating=$(git rev-parse --git-dir)/dlbox-updating
if ! {reached} 2>/dev/null; then
    git fetch -q --tags -- {quote(url)} "$target" || git fetch -q --tags -- {quote(url)} {name}
    if {follows}; then move='merge --ff-only'; else move=checkout; fi
    git $move --no-overwrite-ignore "$target" ||
        {{ echo 'error: local work is in the way, and was kept. Commit, stash or rebase it.'; exit 1; }}
fi
touch "$updating"
git submodule sync -q --recursive
# With --merge, commits made in a submodule are kept too.
git submodule update --init --recursive --merge ||
    {{ echo 'error: a submodule could not be updated. Any local work in it was kept.'; exit 1; }}
rm "$updating"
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
        printf 'url = "%s"' {quote(url)} | curl -K - -fsSL --speed-time 120 -C - -o "$part" && break
        # 33 is a server that cannot resume, and 22 one that refuses.
        case $? in 33) rm "$part" ;; 22) break ;; esac
    done
    if ! sha256sum <"$part" | grep -q ^{checksum}; then
        [ $attempt = 5 ] || rm -f "$part"
        echo 'error: the download is incomplete, or does not have the checksum {checksum}'; exit 1
    fi
    {finish}
fi
{identity} >>{receipt}
""",
    ):
        yield from _base.ensure(place.session, "curl")
        yield change
