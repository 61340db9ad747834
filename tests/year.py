"""
A simulated fleet with a clock of its own, on which the real `Round` of updates runs.

Whether a host is free is judged by dlbox's own `who_uses` and `Window`. Each host logs its reboots, so that a test can
check them without relying on the round's records.
"""

import random
from bisect import bisect_right
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from dlbox.checks.in_use import Free, Whole, who_uses
from dlbox.errors import HostError
from dlbox.records.people import Hold, Holds
from dlbox.records.usage import Holders, Job, Usage
from dlbox.rollout.member import State, UpdateStatus
from dlbox.rollout.records import HostRecord, Target
from dlbox.rollout.round import Options, Round
from dlbox.settings.window import as_window

HOUR, DAY = 3600, 86400
YEAR = 365 * DAY
UPDATE_SECONDS = 600
WINDOWS = [None, None, *map(as_window, ("Sat 06:00-12:00", "weekdays 22:00-05:00", "weekends"))]


class Killed(Exception):
    """The controller has been killed."""


class Spans:
    """Random stretches of time that do not overlap."""

    def __init__(self, dice, usual_length, usual_gap):
        self.edges, now = [], 0
        while (now := now + dice.expovariate(1 / usual_gap)) < YEAR:
            self.edges += [now, now := now + min(dice.expovariate(1 / usual_length), 14 * DAY)]

    def has(self, moment):
        return bisect_right(self.edges, moment) % 2 == 1

    def meets(self, start, end):
        return self.has(start) or bisect_right(self.edges, start) != bisect_right(self.edges, end)

    def end_after(self, moment):
        return self.edges[bisect_right(self.edges, moment)] if self.has(moment) else moment


class Host:
    """What a round sees of one host. Its jobs, holds and outages are drawn for the whole year at the start."""

    def __init__(self, world, number):
        dice = world.dice
        self.world, self.name, self.kind = world, f"ws{number}", f"kind {number % 8}"
        self.jobs = Spans(dice, dice.choice([2 * HOUR, DAY, 6 * DAY]), dice.choice([6 * HOUR, 2 * DAY]))
        self.holds, self.outages = Spans(dice, 3 * DAY, 60 * DAY), Spans(dice, 3 * DAY, 150 * DAY)
        self.window, self.zone = dice.choice(WINDOWS), timezone(timedelta(hours=dice.choice([-8, 0, 9])))
        self.version, self.kept, self.seen, self.record, self.dead_until = 0, None, None, HostRecord(), 0
        # When it was rebooted, into which version, and whether as a canary.
        self.reboots = []

    def local(self, moment):
        return datetime.fromtimestamp(moment, self.zone)

    def answers(self):
        return self.world.now >= self.dead_until and not self.outages.has(self.world.now)

    def is_free(self, _status=None):
        now = self.world.now
        held = (Hold("a", "kim", "", self.local(now)),) if self.holds.has(now) else ()
        usage = Usage(Holders((Job(1, "train"),) if self.jobs.has(now) else ()), holds=Holds(in_force=held))
        return isinstance(who_uses(Whole.HOST, usage), Free) and (
            not self.window or self.window.is_open(self.local(now))
        )

    def read_record(self):
        return self.record

    def write_record(self, record):
        self.record, self.kept = record, self.kept if record.goal else None

    def _status(self, version):
        has_it, is_bad = self.version == version, self.version in self.world.bad
        status = UpdateStatus(State.DONE, "", self.kind, Target(str(version)), has_it, False, has_it, has_failed=is_bad)
        if has_it and not is_bad:
            return replace(status, is_busy=self.jobs.has(self.world.now))
        if self.is_free():
            return replace(status, state=State.READY, has_work=True)
        wait = self.holds.end_after(self.world.now) - self.world.now
        return replace(status, state=State.WAITING, has_work=True, is_busy=True, seconds_to_earliest=wait)

    def survey(self, *, is_fixed):
        self.seen = self.kept if is_fixed else self.world.newest()
        return self._status(self.seen)

    def fix_target(self):
        self.kept = self.seen

    def update(self, target, runs, *, is_canary):
        world, version = self.world, int(target.driver)
        assert version == self.kept
        if (status := self._status(version)).state is not State.READY:
            return status
        if self.version != version:
            self.before, self.version = self.version, version
            self.reboots.append((world.now, version, is_canary))
        world.perhaps_kill(0.02)
        if world.bad.get(version) == "kills":
            # Somebody puts the old version back at the console.
            self.dead_until, self.version = world.now + 4 * DAY, self.before
            return replace(status, state=State.FAILED, changed=True, runs=("run",))
        if version in world.bad:
            return replace(status, state=State.FAILED, changed=True, has_failed=True, has_target=True, runs=("run",))
        return replace(self._status(version), changed=True)

    def take_back(self, runs):
        if self.world.dice.random() < 0.3:
            raise HostError("It is not safe.")
        self.version = self.before

    def set_drain(self, is_drained):
        raise AssertionError("no host here runs Slurm")

    def show_notice(self, status):
        pass


class Notebook:
    """In memory, the notes that one admin's controller keeps between runs."""

    trials = ()

    def read(self):
        return list(self.trials)

    def write(self, trials):
        self.trials = list(trials)


class World:
    """A version comes out every 20 days. Some fail their proof, and some kill the host. The last is good."""

    def __init__(self, seed, count):
        self.dice, self.now, self.is_calm = random.Random(seed), 0, False
        self.bad = {version: self.dice.choice(["fails", "kills"]) for version in self.dice.sample(range(1, 18), 5)}
        self.hosts = [Host(self, number) for number in range(count)]
        self.admins, self.kills = [Notebook(), Notebook()], 0

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def newest(self):
        return min(18, int(self.now // (20 * DAY)))

    def perhaps_kill(self, chance):
        if not self.is_calm and self.dice.random() < chance:
            self.kills += 1
            raise Killed

    def visit(self, action, failure, names=None):
        answers, reboots = {}, 0
        for host in self.hosts if names is None else [self.by_name[name] for name in names]:
            self.perhaps_kill(0.00005)
            count = len(host.reboots)
            try:
                answers[host.name] = action(host) if host.answers() else failure("It does not answer.")
            except HostError as error:
                answers[host.name] = failure(str(error))
            reboots += len(host.reboots) - count
        self.now += UPDATE_SECONDS if reboots else 0
        return answers

    def cron(self):
        """One admin's run. It gives the round, or None if that was killed."""
        if self.dice.random() < 0.05:
            self.dice.choice(self.hosts).name += "-renamed"
        self.by_name = {host.name: host for host in self.hosts}
        try:
            this = Round(
                self.visit, self.dice.choice(self.admins), self, lambda _: None, Options(f"run {self.now}", 10)
            )
            this.run(0)
        except Killed:
            return None
        return this
