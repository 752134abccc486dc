"""What a case is, and how it is checked and timed."""

import math
import multiprocessing
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Call = Callable[[], Any]
Check = Callable[[Any, Any], None]  # of our answer and a peer's

BATCH = 0.003  # seconds: a short call is repeated for this long, so that the clock's own cost is lost
LONG = 1.0  # seconds: a shorter first call may be mostly warming up, so it is always repeated


def close(atol: float = 1e-9, read: Callable[[Any], Any] = np.asarray) -> Check:
    return lambda ours, theirs: np.testing.assert_allclose(read(ours), theirs, rtol=1e-9, atol=atol)


def same_labels(share: float = 1) -> Check:
    """A peer that works in float32, or has its own fit, agrees on only a share of the rows."""

    def check(ours: Any, theirs: Any) -> None:
        agreement = np.mean(np.ravel(ours) == np.ravel(theirs))
        assert agreement >= share, f"only {agreement:.4f} of the labels agree"

    return check


class Race(NamedTuple):
    """Our call, and by name the peers that might be the fastest way to the same answer."""

    ours: Call
    peers: dict[str, Call]
    check: Check = close()
    if_stopped: Call | None = None  # given this, hopeless peers are stopped; it is the check for when all are


class Case(NamedTuple):
    """A public call on one input. Nothing is built until `race` is called."""

    family: str  # its row of the map
    call: str
    input: str
    race: Callable[[], Race]
    large: bool  # from about 1,000 rows, or as much work
    quick: bool = True


class Result(NamedTuple):
    case: Case
    ours: float  # seconds
    peers: dict[str, float]
    stopped: bool = False  # so that the ratio is only a lower bound

    @property
    def peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        """Our speed over the fastest peer's."""
        return self.peers[self.peer] / self.ours


class Effort(NamedTuple):
    rounds: int
    budget: float  # seconds: a call that has taken this long in all sits out the remaining rounds


class _Timer:
    """A call's first answer, and its best time so far."""

    def __init__(self, call: Call) -> None:
        self.call = call
        start = time.perf_counter()
        self.answer = call()
        self.best = time.perf_counter() - start
        self.spent = self.best if self.best > LONG else 0.0

    def again(self) -> None:
        repeat = math.ceil(BATCH / self.best)
        start = time.perf_counter()
        for _ in range(repeat):
            self.call()
        taken = time.perf_counter() - start
        self.spent += taken
        self.best = min(self.best, taken / repeat)


def _take_turns(timers: list[_Timer], effort: Effort) -> None:
    """So that a noisy spell falls on them all."""
    for _ in range(effort.rounds):
        for timer in timers:
            if timer.spent < effort.budget:
                timer.again()


def seconds(*calls: Call, rounds: int = 5) -> list[float]:
    """Each call's best time."""
    timers = [_Timer(call) for call in calls]
    _take_turns(timers, Effort(rounds - 1, math.inf))
    return [timer.best for timer in timers]


def measure(case: Case, effort: Effort) -> Result:
    race = case.race()
    ours = _Timer(race.ours)
    if race.if_stopped:
        return _measure_stoppable(case, race, ours, effort)
    peers = {name: _Timer(call) for name, call in race.peers.items()}
    for peer in peers.values():
        race.check(ours.answer, peer.answer)
    _take_turns([ours, *peers.values()], effort)
    return Result(case, ours.best, {name: peer.best for name, peer in peers.items()})


def _measure_stoppable(case: Case, race: Race, ours: _Timer, effort: Effort) -> Result:
    """A peer is stopped once it has lost to another, or has taken both 1.5 s and 2.5 times our time."""
    _take_turns([ours], effort)
    limit = max(1.5, 2.5 * ours.best)
    times: dict[str, float] = {}
    for name, call in race.peers.items():
        if finished := _unless_slower(call, min(times.values(), default=limit), effort):
            times[name], answer = finished
            race.check(ours.answer, answer)
    if times:
        return Result(case, ours.best, times)
    race.if_stopped()
    return Result(case, ours.best, dict.fromkeys(race.peers, limit), stopped=True)


def _unless_slower(call: Call, limit: float, effort: Effort) -> tuple[float, Any] | None:
    """A call's time and answer, from a process that is stopped if the first call outlasts the limit."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def work() -> None:
        timer = _Timer(call)
        sender.send("in time")
        _take_turns([timer], effort)
        sender.send((timer.best, timer.answer))

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    sender.close()  # so that a peer that fails is an error here, and is not taken for a slow one
    try:
        if not receiver.poll(limit + 0.2):  # a new process starts cold
            return None
        receiver.recv()
        return receiver.recv()
    finally:
        process.kill()
        process.join()
