#!/bin/sh
# Install uv alone, for a project's owner to use.
. lib/uv.sh
