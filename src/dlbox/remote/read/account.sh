#!/bin/sh
# A user's line of the password database. With no name, it is that of whoever logged in. Status 2 means no such user.
: "${user?}"
getent passwd -- "${user:-${SUDO_USER:-root}}" || [ $? = 2 ] || failed 'getent could not look the user up'
