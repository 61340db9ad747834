#!/bin/sh
# Who publishes each list that apt has fetched.
cd /var/lib/apt/lists && grep -Hm 1 '^Origin:' ./*_dists_*Release
