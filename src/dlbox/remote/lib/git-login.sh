#!/bin/sh
# `git_login SERVER USER PASSWORD` has git ask this environment for a login, so that none is on a command line or in a
# clone's configuration. With no password, the owner's own helpers are asked first. With no server it does nothing.
git_login() {
    [ -n "$1" ] || return 0
    git_logins=$((${git_logins:-0} + 1))
    export "DLBOX_GIT_USER_$git_logins=$2" "DLBOX_GIT_PASSWORD_$git_logins=$3"
    give="echo password=; printenv DLBOX_GIT_PASSWORD_$git_logins"
    give="echo username=; printenv DLBOX_GIT_USER_$git_logins; $give"
    if [ -n "$3" ]; then
        setting="credential.$1.helper="
    else
        setting="credential.$1.username=$(printf %s "$2" | sed "s/'/'\\\\''/g")"
    fi
    helper="credential.$1.helper=!f() { $give; }; f | paste -d \"\\0\" - -; :"
    export GIT_CONFIG_PARAMETERS="${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }'$setting' '$helper'"
}
