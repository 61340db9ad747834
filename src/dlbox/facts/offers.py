"""Ask a host's repositories what they offer, with a private copy of apt's state so that nothing changes."""

import base64
import shlex
from collections.abc import Mapping, Sequence

from dlbox import paths, versions
from dlbox.facts.base import Probe, Readings, integer
from dlbox.facts.packages import leads_on, qualified
from dlbox.machine import Offer

_NAMES = r"nvidia|^nsight-compute|^cuda-(toolkit|drivers)|^libcud|^libnv|^libxnv|^linux-|^g(cc|[+][+])-[0-9]+$"
# Each list's offers, one a line. Of the thousands of packages for single kernels, only those for the host's count.
_LISTS = rf"""
kernels=$(ls /boot | sed -n 's/^vmlinuz-//p'); installed=$(dpkg-query -Wf '${{Package}}\n' | grep -E '{_NAMES}')
apt-get -c apt.conf indextargets --format '$(FILENAME) $(REPO_URI) $(ORIGIN) $(LABEL)' 'Created-By: Packages' |
while read -r list uri origin; do
    case $origin in *'NVIDIA CUDA') source=nvidia ;; LP-PPA*) source=ppa ;; *) source=distro ;; esac
    case $list$origin in *-proposed*) continue ;; *-backports_*|*Backports*) source=backports ;; esac
    /usr/lib/apt/apt-helper cat-file "$list" |
    grep -E '^(Package|Version|Architecture|Section|Depends|Filename|Size|Description): |^$' |
    awk -v source=$source -v uri="$uri" -v kernels="$(echo $kernels)" -v installed=" $(echo $installed) " '
        function wanted(name,    count, releases) {{
            if (name !~ /{_NAMES}/) return 0
            if (name !~ /^linux-.*[0-9]+[.][0-9]+[.][0-9]+/) return 1
            for (count = split(kernels, releases, " "); count; count--) if (index(name, "-" releases[count])) return 1
        }}
        function flush() {{
            if (!index(installed, " " name " ")) url = ""
            if (name) print source, name, version, hollow, arch, size, url, source == "nvidia" ? "" : depends
            name = hollow = depends = ""
        }}
        BEGIN {{ OFS = "\t" }}
        /^Package/ {{ if (wanted($2)) name = $2 }}
        /^Version/ {{ version = $2 }}
        /^Architecture/ {{ arch = $2 }}
        /^Size/ {{ size = $2 }}
        /^Filename/ {{ url = uri $2 }}
        /^Depends/ {{ depends = substr($0, 10) }}
        /^Description.*[Tt]ransitional/ {{ hollow = 1 }}
        /^Section.*oldlibs/ {{ if (name ~ /nvidia/) hollow = 1 }}
        /^$/ {{ flush() }}
        END {{ flush() }}'
done
"""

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
{_LISTS}""",
        extra_seconds=660,
    )


def known_offers_probe() -> Probe:
    """What the lists that the host's apt last fetched have to offer. No server is asked."""
    no_cache = 'Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache "";'
    return Probe("offers", f"{_SCRATCH}echo '{no_cache}' >apt.conf\n{_LISTS}", extra_seconds=60)


def parse_offers(readings: Readings, probe: Probe) -> tuple[list[Offer], list[str]]:
    """The offers, oldest version first, and apt's complaints."""
    offers, problems = [], []
    for source, name, version, hollow, arch, size, url, depends in readings.rows(probe, 8):
        if source == "problem":
            problems.append(name)
        else:
            transitional = bool(hollow) or leads_on(name, depends)
            offers.append(Offer(qualified(name, arch), version, source, transitional, depends, url, integer(size) or 0))
    return sorted(offers, key=lambda offer: versions.package(offer.version)), problems


def ages_probe(urls: Sequence[str]) -> Probe:
    """apt's lists have no dates. A download gets the date that the file has on the server."""
    return Probe(
        "ages",
        rf"""{_SCRATCH}
for url in {shlex.join(urls)}; do
    /usr/lib/apt/apt-helper -o Acquire::http::Timeout=15 download-file "$url" "$scratch/deb" >/dev/null &&
        printf '%s\t%s\n' $((($(date +%s) - $(stat -Lc %Y deb)) / 86400)) "$url"
    rm -f deb
done
""",
        extra_seconds=120,
    )


def parse_ages(readings: Readings, probe: Probe) -> dict[str, int]:
    """In days, by URL."""
    return {url: days for age, url in readings.rows(probe, 2) if (days := integer(age)) is not None}
