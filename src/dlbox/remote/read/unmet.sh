#!/bin/sh
# What apt says of the installed packages' dependencies, from dpkg's records alone.
. lib/memo.sh
unmet() {
    apt-get check -o Debug::NoLocking=1 -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
        -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts=- \
        -o Dir::Etc::preferences=/dev/null -o Dir::Etc::preferencesparts=/dev/null
    # Status 100 is its answer that something is unmet.
    case $? in 0 | 100) ;; *) failed 'apt-get could not check the packages' ;; esac
}
[ ! -e /var/lib/dpkg/status ] || memo unmet /var/lib/dpkg/status
