#!/bin/sh
# Run scripts one after another.
for script; do (eval "$script"); done
