"""Ask a host's repositories what they offer, with a private copy of apt's state so that nothing changes."""

import base64
import shlex
from collections.abc import Mapping

from debian.debian_support import Version

from dlbox import paths
from dlbox.facts.base import Probe, Readings
from dlbox.machine import Offer

_NAMES = r"nvidia|^nsight-compute|^cuda-(toolkit|drivers)|^libcud|^libnv|^libxnv|^linux-headers-|^g(cc|[+][+])-[0-9]+$"
_PER_KERNEL_MODULES = r"^linux-(modules|objects|signatures)-.*[0-9]+[.][0-9]+[.][0-9]+-"

_SCRATCH = """\
scratch=$(mktemp -d) && cd "$scratch" || exit
trap 'rm -rf "$scratch"' EXIT
chmod 755 .; umask 022
"""


def _write(name: str, content: bytes) -> str:
    return f"echo {base64.b64encode(content).decode()} | base64 -d >{shlex.quote(name)}\n"


def proxy_conf(proxy: str | None) -> bytes:
    """apt's configuration that sends one download through a proxy."""
    return "".join(f'Acquire::{scheme}::Proxy "{proxy}";' for scheme in ("http", "https") if proxy).encode()


def download_probe(url: str, proxy: str | None) -> Probe:
    """A small file, fetched the way that the host's apt would. Prints it, or "error" and apt's words."""
    return Probe(
        "download",
        f"""{_SCRATCH}{_write("apt.conf", proxy_conf(proxy))}
if /usr/lib/apt/apt-helper -c apt.conf -o Acquire::Retries=1 -o Acquire::http::Timeout=15 \\
    -o Acquire::https::Timeout=15 download-file {shlex.quote(url)} "$scratch/file" >log 2>&1
then cat file; else printf 'error '; sed -n 's/^E: Failed to fetch [^ ]* *//p' log | head -n 1; fi
""",
        extra_seconds=60,
    )


def offers_probe(files: Mapping[str, bytes | None]) -> Probe:
    """What apt would offer if the host's files were changed as in `files`."""
    staged = ""
    for path, content in files.items():
        name = {paths.APT_PROXY: "proxy.conf", paths.REPO_KEYRING: "key.gpg"}.get(path, path.removeprefix("/etc/apt/"))
        staged += f"rm -f {shlex.quote(name)}\n" + (_write(name, content) if content is not None else "")
    return Probe(
        "offers",
        rf"""{_SCRATCH}
mkdir -p sources.list.d lists/partial cache
cp -L /etc/apt/sources.list .; cp -L /etc/apt/sources.list.d/* sources.list.d; cp -p /var/lib/apt/lists/*_* lists
{staged}
[ -e key.gpg ] && sed -i "s|{paths.REPO_KEYRING}|$scratch/key.gpg|" sources.list.d/*
cat - proxy.conf >apt.conf <<END
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::Etc::SourceList "$scratch/sources.list"; Dir::Etc::SourceParts "$scratch/sources.list.d";
Dir::State::Lists "$scratch/lists"; Dir::Cache "$scratch/cache"; Acquire::Languages "none";
Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache "";
END
timeout 600 apt-get -c apt.conf -qq --allow-releaseinfo-change update 2>&1 | sed -n 's/^[EW]: /problem\t/p'
apt-get -c apt.conf indextargets --format '$(FILENAME) $(ORIGIN) $(LABEL)' 'Created-By: Packages' |
while read -r list origin; do
    case $origin in *'NVIDIA CUDA') source=nvidia ;; LP-PPA*|*Backports*) continue ;; *) source=distro ;; esac
    case $list in *-backports_*|*-proposed_*|*_binary-i386_*) continue ;; esac
    /usr/lib/apt/apt-helper cat-file "$list" | grep -E '^(Package|Version|Description): |^$' | awk -v source=$source '
        function flush() {{ if (name) print source "\t" name "\t" version "\t" hollow; name = hollow = "" }}
        /^Package/ {{ if ($2 ~ /{_NAMES}/ && $2 !~ /{_PER_KERNEL_MODULES}/) name = $2 }}
        /^Version/ {{ version = $2 }}
        /^Description.*[Tt]ransitional/ {{ hollow = 1 }}
        /^$/ {{ flush() }}
        END {{ flush() }}'
done
""",
        extra_seconds=660,
    )


def parse_offers(readings: Readings, probe: Probe) -> tuple[list[Offer], list[str]]:
    """The offers, oldest version first, and apt's complaints."""
    offers, problems = [], []
    for source, name, version, hollow in readings.rows(probe, 4):
        if source == "problem":
            problems.append(name)
            continue
        try:
            offers.append((Version(version), Offer(name, version, source, bool(hollow))))
        except ValueError:
            continue
    return [offer for _, offer in sorted(offers, key=lambda pair: pair[0])], problems
