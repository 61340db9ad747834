"""The real code for a round of updates, on the simulated fleet of year.py: a whole year, and two single failures."""

import os
from collections import Counter

import pytest

from dlbox.rollout.goals import LONGEST_ROUND_SECONDS
from dlbox.rollout.member import State, UpdateStatus
from dlbox.rollout.round import Options, Round
from year import DAY, HOUR, YEAR, World

pytestmark = pytest.mark.matrix


def was_free_throughout(host, start, end):
    is_open = not host.window or all(host.window.is_open(host.local(at)) for at in (*range(start, end, 600), end))
    return (
        is_open
        and start >= host.dead_until
        and not any(one.meets(start, end) for one in (host.jobs, host.holds, host.outages))
    )


@pytest.mark.parametrize("seed", os.environ.get("DLBOX_YEAR_SEEDS", "1").split())
def test_a_year_of_jobs_holds_windows_bad_updates_dead_hosts_and_killed_controllers(seed):
    world, chances, passed_over = World(seed, 200), 0, {}
    while world.now < YEAR + 45 * DAY:
        world.is_calm, start = world.now > YEAR, world.now
        before = {host: host.version for host in world.hosts}
        proven = {
            host.kind: host.version for host in sorted(world.hosts, key=before.get) if host.version not in world.bad
        }
        this = world.cron()
        # Whoever is idle in their window gets what their kind has proved, unless a failure has stopped the round.
        for host in world.hosts if this and not any(this.stopped_by()) else ():
            if host.version != before[host]:
                passed_over.pop(host, None)
                chances += 1
            elif host.version < proven[host.kind] and was_free_throughout(host, start, world.now):
                # One that was switched off when the round began can no longer get its version, and joins the next.
                assert (
                    "for the next round" in this.hosts[host.name].words
                    or not host.record.goal
                    or not this.ledger.is_proven(host.record.goal)
                )
                assert start - passed_over.setdefault(host, start) < 3 * LONGEST_ROUND_SECONDS, host.name
        world.now = (world.now // (5 * HOUR) + 1) * 5 * HOUR

    reboots = [(host, *reboot) for host in world.hosts for reboot in host.reboots]
    for host, when, _, _ in reboots:
        assert not host.jobs.has(when) and not host.holds.has(when)
        assert not host.window or host.window.is_open(host.local(when))
    got_bad = {(host.kind, version, host) for host, _, version, _ in reboots if version in world.bad}
    assert all(is_canary for _, _, version, is_canary in reboots if version in world.bad)
    assert set(Counter(one[:2] for one in got_bad).values()) == {1}
    assert {host.version for host in world.hosts} == {18}
    assert chances > 1000 and world.kills > 30 and len(got_bad) > 20


def calm_world(count):
    """Hosts of two kinds that are always free, with one good update waiting."""
    world = World(0, count)
    world.is_calm, world.bad, world.now = True, {}, 20 * DAY
    for number, host in enumerate(world.hosts):
        host.kind, host.window = f"kind {number % 2}", None
        host.jobs.edges, host.holds.edges, host.outages.edges = [], [], []
    world.by_name = {host.name: host for host in world.hosts}
    return world


def test_a_run_that_waits_learns_of_another_admins_dead_canary():
    world = calm_world(6)
    world.bad[1] = "kills"
    for number, host in enumerate(world.hosts):
        host.kind, host.jobs.edges = "alike", [0, world.now + (HOUR if number else 30)]

    def admin(notebook):
        return Round(world.visit, notebook, world, lambda _: None, Options(f"run {world.now}"))

    def let_the_other_admin_in(seconds):
        del world.sleep
        world.sleep(seconds)
        admin(world.admins[1]).run(0)

    world.sleep = let_the_other_admin_in
    admin(world.admins[0]).run(DAY)
    assert [len(host.reboots) for host in world.hosts] == [1, 0, 0, 0, 0, 0]


def test_a_host_that_goes_on_failing_stops_only_its_own_kind():
    world = calm_world(6)
    broken = world.hosts[0]
    broken.update = lambda target, *_, **__: UpdateStatus(State.FAILED, "dead", "kind 0", target, has_failed=True)
    for _ in range(3):
        Round(world.visit, world.admins[0], world, lambda _: None, Options(f"run {world.now}")).run(0)
    assert [host.version for host in world.hosts] == [0, 1, 0, 1, 0, 1]
