#!/bin/sh
# What apt says of the installed packages' dependencies, from dpkg's records alone.
. lib/memo.sh
unmet() {
    timeout 20 apt-get check -o Debug::NoLocking=1 -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
        -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts=- \
        -o Dir::Etc::preferences=/dev/null -o Dir::Etc::preferencesparts=/dev/null
    [ $? != 124 ]
}
memo unmet /var/lib/dpkg/status
