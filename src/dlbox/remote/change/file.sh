#!/bin/sh
# Write a file. An edit to someone's own file goes through a link to it.
path=$1 mode=$2 content=$3 is_edit=$4
[ -z "$is_edit" ] || [ ! -f "$path" ] || path=$(realpath "$path")
printf %s "$content" | base64 -d | put "$path" "$mode"
