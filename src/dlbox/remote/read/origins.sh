#!/bin/sh
# Who publishes each list that apt has fetched.
cd /var/lib/apt/lists || exit 0
search -Hm1 '^Origin:' ./*_dists_*Release
