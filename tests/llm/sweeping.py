"""Small sweeps against the loopback server, and what they leave in their folder."""

from contextlib import suppress
from functools import cache

from toolmaze.errors import Unfinished
from toolmaze.store import RunFolder, Spent
from toolmaze.suites import generate
from toolmaze.sweep.config import config_of
from toolmaze.sweep.execute import execute
from toolmaze.sweep.prepare import prepared


@cache
def tasks(count=2, modes="P0"):
    return generate("short", tasks_per_level=count, levels="C1", modes=modes)


def sweep(model, out, scenarios=None, **settings):
    with prepared(
        config_of(model, **{"preflight": False} | settings), scenarios or tasks(), out=out
    ) as ready:
        execute(ready, out)
    return RunFolder(out)


def sweep_until_stopped(model, out, scenarios=None, **settings):
    with suppress(Unfinished):
        sweep(model, out, scenarios, **settings)
    return RunFolder(out)


def ledger(out):
    return Spent._make(map(sum, zip(Spent(), *RunFolder(out).spent().values(), strict=True)))


def outcomes(out):
    return sorted(episode.outcome for episode in RunFolder(out).episodes())


def all_text(out):
    return "".join(path.read_text() for path in out.iterdir())
