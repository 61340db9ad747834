#!/bin/sh
# Every package, with the virtual ones that it provides.
dpkg-query -Wf '${db:Status-Abbrev}\t${Package}\t${Provides}\n'
