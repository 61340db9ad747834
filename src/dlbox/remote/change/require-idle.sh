#!/bin/sh
# Go no further if a process has opened a card since the host was read: a download, or the wait for a lock, leaves time
# for a job to start. `harmless` has the PIDs that were seen then, and `monitors` the programs that only watch.
: "${harmless?}" "${monitors?}"
. lib/card-holders.sh
. lib/later.sh
holders=$(card_holders) || later 'it cannot be seen who is using the cards'
for pid in $holders; do
    read -r name 2>/dev/null <"/proc/$pid/comm" || continue
    case " $harmless " in *" $pid "*) continue ;; esac
    case " $monitors " in *" $name "*) continue ;; esac
    changed "who is using the cards"
done
