#!/bin/sh
# A user's line of the password database. With no name, it is that of whoever logged in.
getent passwd -- "${1:-${SUDO_USER:-root}}"
