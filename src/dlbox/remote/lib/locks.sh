#!/bin/sh
# Whoever can open a lock's file can hold it, so only root may.
private_lock() { (umask 077; : >>"$1") && chmod 600 "$1"; }
