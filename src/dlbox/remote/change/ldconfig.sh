#!/bin/sh
# Refresh the loader's cache.
ldconfig
