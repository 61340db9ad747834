#!/bin/sh
# A small mixed fleet of disposable hosts: its plan, a preview, who is on which card, and its page. Nothing is installed
# on them, and they are deleted at the end. `make demo` runs this.
set -eu
PATH=$PWD/.venv/bin:$PATH
inventory=inventories/demo.py
show() { printf '\n\033[1m$ %s\033[0m\n' "$*"; "$@"; }

trap 'dlbox sandbox rm demo-titan demo-ada demo-clash' EXIT
for host in titan:titanv-1060 ada:rtx4090 clash:pascal-blackwell; do
    dlbox sandbox start "demo-${host%:*}" --hardware "${host#*:}" >/dev/null
done
# A job is whatever holds a card's device file.
dlbox sandbox ssh demo-titan \
    'sudo touch /dev/nvidia0; cp /bin/sleep train; setsid ./train 3600 </dev/nvidia0 >/dev/null 2>&1 &'

# One of the three has cards that no single driver runs, so some of these exit 1.
show dlbox plan $inventory || true
printf '\n\033[1m$ pyinfra %s deploys/dl_box.py --dry --limit @sandbox/demo-ada\033[0m\n' $inventory
pyinfra $inventory deploys/dl_box.py --dry --limit @sandbox/demo-ada 2>&1 | sed -n '/--> Preview/,/--> Summary/p' |
    awk '/^ +add / { if (++added == 4) print "            ..."; if (added >= 4) next } !/^ +add / { added = 0 } !/Summary/'
show dlbox status $inventory
show dlbox report $inventory -o fleet.html || [ -s fleet.html ]
printf '\nOpen fleet.html in a browser. "make deploy" provisions such a host with the real packages.\n'
