#!/bin/sh
# `git_login SERVER USER PASSWORD` has git ask this environment for a login, so that none is on a command line or in a
# clone's configuration. With no server it does nothing.
git_login() {
    [ -n "$1" ] || return 0
    export DLBOX_GIT_USER="$2" DLBOX_GIT_PASSWORD="$3"
    helper='!f() { echo username=; printenv DLBOX_GIT_USER; echo password=; printenv DLBOX_GIT_PASSWORD; }; f | paste -d "\0" - -; :'
    export GIT_CONFIG_PARAMETERS="'credential.$1.helper=' 'credential.$1.helper=$helper'"
}
