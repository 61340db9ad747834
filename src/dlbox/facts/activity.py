"""Who else is changing a host right now, and which boot this is."""

from dlbox import paths
from dlbox.facts.base import Probe, Readings, known
from dlbox.facts.driver import OPEN_FILES
from dlbox.machine import Activity

# A run owns a host for as long as the process that it named lives. The start time guards against a reused PID.
OWNER_FUNCTIONS = rf"""
started() {{ read -r stat <"/proc/$1/stat" && set -- ${{stat##*) }} && [ "$1" != Z ] && since=${{20}}; }}
owned() {{ read -r run pid began <{paths.OWNER} && started "$pid" && [ "$since" = "$began" ]; }}
"""
ACTIVITY = Probe(
    "activity",
    rf"""{OWNER_FUNCTIONS}
read -r value </proc/sys/kernel/random/boot_id; printf 'boot\t%s\n' "$value"
run=; owned && printf 'pid\t%s\n' "$pid"; printf 'run\t%s\n' "$run"
[ ! -e {paths.LOCK} ] || flock -sn {paths.LOCK} true || echo changing
""",
)


def activity(readings: Readings) -> Activity:
    values = {row[0]: row[1] for row in readings.rows(ACTIVITY, 2)}
    lockers = (f"{known(name)} ({pid})" for pid, name, file in readings.rows(OPEN_FILES, 3) if "/dpkg/" in file)
    return Activity(
        boot_id=known(values.get("boot")),
        last_run=known(values.get("run")),
        run_pid=known(values.get("pid")),
        changing="changing" in values,
        dpkg=next(lockers, None),
    )
