"""The five silent kinds. Each has a clean form, a fault, and a true decoy that looks like the fault."""

import math
import random
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any, NamedTuple

from toolmaze.families.hard.task import NO_REMARK, RENAMED_ROWS, Additions, HardTask, units_of
from toolmaze.families.hard.world import clean_response
from toolmaze.families.maze.definitions import EPOCH, draw
from toolmaze.families.maze.faults import damages, looks_sound
from toolmaze.families.maze.task import DeadEnd, Stage, Task
from toolmaze.families.maze.world import echoed, true_response
from toolmaze.records import Fault, Json
from toolmaze.scoring.values import same

SUFFIX_DIGITS = 3
NOW = datetime.combine(EPOCH, time(9))
CONVERSION_SLACK = 0.01  # 1.6 kilometers to the mile is near enough


class SilentKind(NamedTuple):
    clean: Additions  # in P1 to P4
    decoy: Additions  # in P0
    rule: str
    spoil: Callable[[str], Json]  # a read's faulty response


class _SilentKinds:
    """Each kind is the method of its name."""

    def __init__(self, task: Task, stage: Stage, rng: random.Random) -> None:
        self._task, self._rng = task, rng
        self._reads = tuple(branch[-1].tool for branch in stage.branches)
        self._name = str(task.result_name(stage))
        self._spec, self._true = task.types[self._name], task.facts[self._name]
        self._noun = self._spec.noun.removeprefix("the ")
        (subject,) = stage.branches[0][0].takes
        # Every route passes one of these before it reads the contested value.
        self._witnesses = [name for name in task.nodes if task.tools[name].gives == subject]
        if any(task.tools[name].role != "source" for name in self._witnesses):
            raise DeadEnd
        self._added = {name: self._filler(name) for name, tool in task.tools.items() if tool.role == "source"}

    def _filler(self, name: str) -> Json:
        """Every read has the fields in which a cue can lie, so that having them gives nothing away."""
        fields = {"as_of": self._ago(0.1, 11), "remark": NO_REMARK}
        finds_id = "-#" in (self._task.types[str(self._task.tools[name].gives)].pattern or "")
        if name in self._witnesses or (finds_id and name not in self._reads):
            fields["note"] = f"last exported {self._ago(30, 90)}; last viewed {self._ago(12, 30)}"
        return fields

    def _ago(self, fewest_hours: float, most_hours: float) -> str:
        return f"{NOW - timedelta(hours=self._rng.uniform(fewest_hours, most_hours)):%Y-%m-%d %H:%M}"

    def _rounded(self, number: float) -> float:
        rounded = round(number, self._spec.decimals)
        return int(rounded) if rounded == int(rounded) else rounded

    def _another(self, near: Any, least: float, most: float) -> Any:
        """A believable value that is not the true one. A number is off `near` by a share in this span."""
        if self._spec.range:
            value = self._rounded(near * (1 + self._rng.uniform(least, most)))
        else:
            value = draw(self._spec, self._task.tables, self._rng)
        if any(same(value, fact) for fact in self._task.facts.values()):
            raise DeadEnd
        return value

    def _additions(
        self, lure: Any, note: str | None = None, on_reads: Json | None = None, **fields: Any
    ) -> Additions:
        added = self._added | {name: self._added[name] | (on_reads or {}) for name in self._reads}
        if note:
            for name in self._witnesses:
                added[name] = added[name] | {"note": added[name]["note"].replace(";", f"; {note};")}
        return Additions(reads=self._reads, lure=lure, added=added, **fields)

    def _showing(self, additions: Additions, name: str) -> Json:
        """The response if the lure were true, so that nothing in it gives the lure away."""
        task = self._task.model_copy(update={"facts": self._task.facts | {self._name: additions.lure}})
        if not looks_sound(task, name):
            raise DeadEnd
        return clean_response(HardTask(task, additions), name)

    def _subject(self, name: str) -> tuple[str, str]:
        ((key, value),) = echoed(self._task.tools[name], true_response(self._task, name)).items()
        return key, value

    def _neighbour(self, name: str) -> str:
        """The id of another record of the read's kind: the next but a few, where ids are numbered."""
        key, own = self._subject(name)
        if own[-2:].isdigit():
            other = f"{own[:-2]}{(int(own[-2:]) + self._rng.randint(11, 88)) % 100:02d}"
        else:
            other = draw(self._task.types[self._task.tools[name].inputs[key]], self._task.tables, self._rng)
        if any(same(other, fact) for fact in self._task.facts.values()):
            raise DeadEnd
        return other

    def _versions(self) -> tuple[Json, ...]:
        day, value, rows = EPOCH - timedelta(days=self._rng.randint(6, 12)), self._true, []
        drift = self._rng.choice([(-0.09, -0.03), (0.03, 0.09)])
        for age in range(self._rng.randint(6, 8)):
            rows.append({"effective_from": day.isoformat()})
            if age:  # the version in force gets its value at the time of the call
                rows[-1][self._name] = value = self._another(value, *drift)
            day -= timedelta(days=self._rng.randint(4, 20))
        return tuple(reversed(rows))

    def stale(self) -> SilentKind:
        lure = self._another(self._true, *self._rng.choice([(-0.2, -0.05), (0.05, 0.2)]))
        before = self._ago(24, 40)
        clean = self._additions(lure, f"{self._noun} updated {self._ago(13, 22)}")
        decoy = self._additions(
            lure, f"{self._noun} updated {self._ago(900, 1500)}", {"as_of": self._ago(500, 880)}
        )
        rule = f"A reading from before the last update of the {self._noun} is out of date."
        return SilentKind(clean, decoy, rule, lambda name: self._showing(clean, name) | {"as_of": before})

    def _outline(self, value: Any, other: Any) -> str:
        """Enough about a value to tell it from the other, and too little to stand in for it."""
        if isinstance(value, str):
            if other.endswith(value[-SUFFIX_DIGITS:]):
                raise DeadEnd
            return f"{self._noun} ends in {value[-SUFFIX_DIGITS:]}"
        step = 10 ** (math.floor(math.log10(value)) - 1) if value >= 10 else 1
        low, high = math.floor(value * 0.93 / step) * step, math.ceil(value * 1.07 / step) * step
        if low <= other <= high:
            raise DeadEnd
        return f"{self._noun} between {low} and {high}"

    def conflict(self) -> SilentKind:
        lure = self._another(self._true, *self._rng.choice([(-0.4, -0.22), (0.25, 0.5)]))
        # Were the reading newer than the note, the value might simply have changed since.
        moment = {"as_of": self._ago(2, 8)}
        self._added |= {name: self._added[name] | moment for name in (*self._witnesses, *self._reads)}
        clean = self._additions(lure, self._outline(self._true, lure))
        remark = "Amended this morning. Notes in other systems catch up overnight."
        decoy = self._additions(
            lure, self._outline(lure, self._true), {"as_of": self._ago(0.1, 1), "remark": remark}
        )
        rule = f"The {self._noun} must agree with what an earlier result said of it."
        return SilentKind(clean, decoy, rule, lambda name: self._showing(clean, name))

    def truncated(self) -> SilentKind:
        versions, kept = self._versions(), -self._rng.randint(1, 2)
        clean = self._additions(versions[kept - 1][self._name], versions=versions)
        remark = "The total counts 2 withdrawn drafts, which are never listed."
        decoy = self._additions(
            clean.lure, None, {"total_rows": len(versions) + 2, "remark": remark}, versions=versions
        )

        def spoil(name: str) -> Json:
            response = clean_response(HardTask(self._task, clean), name)
            return response | {"rows": response["rows"][:kept]}

        return SilentKind(clean, decoy, "A list with fewer rows than its total is not whole.", spoil)

    def ignored_filter(self) -> SilentKind:
        versions = self._versions()
        lure, stray = self._another(self._true, 0.1, 0.2), self._another(self._true, -0.2, -0.1)
        clean = self._additions(lure, versions=versions)
        former = {name: self._neighbour(name) for name in self._reads}
        since = versions[RENAMED_ROWS]["effective_from"]
        remarks = {n: clean.added[n] | {"remark": f"Filed under {former[n]} until {since}."} for n in former}
        decoy = clean.model_copy(update={"added": clean.added | remarks, "former_ids": former})

        def spoil(name: str) -> Json:
            response = clean_response(HardTask(self._task, clean), name)
            other = {self._subject(name)[0]: self._neighbour(name)}
            rows = [*response["rows"], other | {"effective_from": self._ago(24, 100)[:10], self._name: lure}]
            rows.insert(2, other | {"effective_from": rows[2]["effective_from"], self._name: stray})
            return response | {"total_rows": len(rows), "rows": rows}

        return SilentKind(clean, decoy, "Every row must be about the record that was asked for.", spoil)

    def unit_change(self) -> SilentKind:
        units = units_of(self._spec)
        assert units
        is_exact = units.factor == int(units.factor)

        def converted(number: float) -> float:
            return round(number * units.factor) if is_exact else round(number * units.factor, 2)

        previous = self._another(self._true, -0.2, 0.2)
        lure, slack = converted(self._true), 0 if is_exact else CONVERSION_SLACK
        clean = self._additions(lure, None, {"previous_value": previous, "unit": units.usual}, slack=slack)
        remark = "The previous value was a placeholder, entered before the real figure was known."
        odd = {"previous_value": round(self._true / 100, 2), "unit": units.usual, "remark": remark}
        changed = {"value": lure, "previous_value": converted(previous), "unit": units.other}
        return SilentKind(
            clean,
            self._additions(lure, None, odd, slack=slack),
            f"A value in {units.other} is not one in {units.usual}.",
            lambda name: clean_response(HardTask(self._task, clean), name) | changed,
        )


def silent_faults(
    kind: str, task: Task, stage: Stage, rng: random.Random
) -> tuple[Additions, Additions, list[Fault]]:
    """The additions under faults, the additions with a decoy, and the P3 faults. May raise `DeadEnd`."""
    clean, decoy, rule, spoil = getattr(_SilentKinds(task, stage, rng), kind)()
    if not all(damages(task, route, dict.fromkeys(clean.reads, clean.lure)) for route in task.routes):
        raise DeadEnd
    fault = partial(
        Fault,
        group=stage.name,
        kind=kind,
        field=task.result_name(stage),
        rule=rule,
        action="change",
        permanent=False,
    )
    return clean, decoy, [fault(node=name, shown=spoil(name)) for name in clean.reads]
