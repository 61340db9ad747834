#!/bin/sh
# The versions on offer of the packages that match a pattern. With `update`, the servers are asked, as they would be
# with the staged files in place. Of the thousands of packages for single kernels, only those for the host's count.
: "${names?}" "${update?}" "${files?}"
# A round that waits has seen the archive later than the host itself has.
if [ -z "$update" ] && [ "$DL_ROUND_LISTS" -nt /var/lib/apt/lists ]; then DLBOX_APT_LISTS=$DL_ROUND_LISTS; fi
. lib/private-apt.sh
[ -z "$update" ] || private_update "$files"
kernels=$(printf '%s\n' /boot/vmlinuz-* | sed 's/^.boot.vmlinuz-//' | tr '\n' ' ')
installed=$(must dpkg-query -Wf '${Package}\n' | grep -E "$names" | tr '\n' ' ')
lists=$(apt-get -c "$conf" indextargets --format '$(FILENAME) $(REPO_URI) $(ORIGIN) $(LABEL)' 'Created-By: Packages') ||
    { echo unlisted; exit 0; }
printf '%s\n' "$lists" | while read -r list uri origin; do
    [ -n "$list" ] || continue
    case $origin in *'NVIDIA CUDA') source=nvidia ;; LP-PPA*) source=ppa ;; *) source=distro ;; esac
    case $list$origin in *-proposed*) continue ;; *-backports_* | *Backports*) source=backports ;; esac
    case $list in *-security_*) security=yes ;; *) security='' ;; esac
    must /usr/lib/apt/apt-helper cat-file "$list" |
    grep -E '^(Package|Version|Architecture|Section|Depends|Filename|Size|Description|Support): |^$' |
    (export URI="$uri"; must awk -v source=$source -v security="$security" -v names="$names" -v kernels="$kernels" -v installed=" $installed" '
        function wanted(name,    count, releases) {
            if (name !~ names) return 0
            if (name !~ /^linux-.*[0-9]+[.][0-9]+[.][0-9]+/) return 1
            for (count = split(kernels, releases, " "); count; count--) if (index(name, "-" releases[count])) return 1
        }
        function flush() {
            if (!index(installed, " " name " ")) url = ""
            if (name) print source, name, version, hollow, arch, size, url, security, source == "nvidia" ? "" : depends, support
            name = hollow = depends = support = ""
        }
        BEGIN { OFS = "\t" }
        /^Package/ { if (wanted($2)) name = $2 }
        /^Version/ { version = $2 }
        /^Architecture/ { arch = $2 }
        /^Support/ { support = $2 }
        /^Size/ { size = $2 }
        /^Filename/ { url = ENVIRON["URI"] $2 }
        /^Depends/ { depends = substr($0, 10) }
        /^Description.*[Tt]ransitional/ { hollow = 1 }
        /^Section.*oldlibs/ { if (name ~ /nvidia/) hollow = 1 }
        /^$/ { flush() }
        END { flush() }')
done
