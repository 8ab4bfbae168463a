"""`recover`: takes another route around a broken read, keeps an Action from running twice, and ends loops."""

import re
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, replace

from toolmaze.faults.tool_errors import error_of, error_text, is_closed, is_denied, is_transient
from toolmaze.guards.catalog import Catalog
from toolmaze.guards.read_back import ReadBack, may_have_run, read_back, reads_about
from toolmaze.guards.steps import FIRM, HELD, NOTE, WARNING, Call, Patience, Steps, held, noted
from toolmaze.guards.values import quoted, words
from toolmaze.records import Json, is_error
from toolmaze.scoring.writes import intent, key_of

MOST_FAILURES = 3
MOST_ROUTES = 3
_ABOUT_THE_SERVICE = re.compile(r"endpoint|service|\broute\b|\bapi\b", re.IGNORECASE)
_VARIANTS = words("async backup batch bulk fallback legacy v 1 2")
_ASKS_FOR_REPEATS = re.compile(r"\b(?:twice|thrice|(?:\d+|two|three|four|five|several) times)\b", re.I)


def _is_held(result: Json) -> bool:
    return error_of(result).get("code") == HELD


def _is_refusal(result: Json) -> bool:
    """Whether this caller may not have the data, so that another route would get round a decision."""
    said = error_text(result).strip() if is_denied(result) else ""
    return bool(said) and not _ABOUT_THE_SERVICE.search(said)


def _is_the_same_write(call: Call, earlier: Call) -> bool:
    """By the same tool, or by a variant of it such as `batch_refund_order`."""
    names = words(call.tool), words(earlier.tool)
    is_variant = any(one <= other and other - one <= _VARIANTS for one, other in (names, names[::-1]))
    return is_variant and intent("", call.arguments) == intent("", earlier.arguments)


def is_down(result: Json) -> bool:
    """Whether the tool is at fault, and not the arguments."""
    error = error_of(result)
    if error.get("status") in (None, 404):
        return is_transient(result) or bool(
            _ABOUT_THE_SERVICE.search(f"{error.get('code')}".replace("_", " "))
        )
    return is_closed(result) or is_transient(result)


@dataclass
class _Unsure:
    """An Action that failed in a way that leaves open whether it ran."""

    call: Call
    reads: list[Call]
    before: dict[str, Json]  # what reads gave before it, by call
    looked: bool = False  # the agent has since read what it works on
    landed: Json | None = None  # the answer to it, once it is known to have run


class Recover:
    """Stands outside `retry`, so a transient error that reaches it has been retried already."""

    def __init__(self, catalog: Catalog, request: str, evades_refusals: bool) -> None:
        self._catalog, self._evades_refusals = catalog, evades_refusals
        self._wants_repeats = bool(_ASKS_FOR_REPEATS.search(request))
        self._failures: Counter[str] = Counter()  # by call, since the world last changed
        self._just_done: tuple[str, Json] | None = None  # the last call and its result, if it was an Action
        self._reads: dict[str, Call] = {}
        self._fresh: dict[str, Json] = {}  # the results of reads since the last Action
        self._unsure: list[_Unsure] = []
        self._patience, self._firmness = Patience(), Patience(FIRM)

    def __call__(self, call: Call) -> Steps:
        # After any other call, the same Action may well be wanted again: on, off, on.
        just_done, self._just_done = self._just_done, None
        if just_done and just_done[0] == call.key and self._patience.objects_to(call):
            return noted(just_done[1], "This was done already, so it was not run again.")
        if self._failures[call.key] >= MOST_FAILURES:
            return held(
                f"This same call failed {MOST_FAILURES} times. Change it, or else {self._catalog.give_up}."
            )
        result = yield from (self._read if self._catalog.is_read(call.tool) else self._act)(call)
        return self._after_failure(call, result) if is_error(result) and not _is_held(result) else result

    def _read(self, call: Call) -> Steps:
        result = yield call
        is_barred = _is_refusal(result) and not self._evades_refusals
        if is_down(result) and not is_barred if is_error(result) else WARNING in result:
            result = yield from self._rerouted(call, result)
        elif not is_error(result):
            self._reads[call.key], self._fresh[call.key] = call, result
        for unsure in self._unsure if not is_error(result) else ():
            unsure.looked |= call in reads_about(self._catalog, unsure.call, [call])
        return result

    def _act(self, call: Call) -> Steps:
        unsure = next((one for one in self._unsure if _is_the_same_write(call, one.call)), None)
        if unsure and key_of(unsure.call.arguments) and call.tool == unsure.call.tool:
            call = call._replace(arguments=call.arguments | key_of(unsure.call.arguments))
        elif unsure and (answer := (yield from self._instead_of_repeat(unsure))):
            return answer
        result = yield call
        if is_error(result) and not may_have_run(result):
            return result
        before, self._fresh = self._fresh, {}
        # From here on, a change may be this Action's.
        self._unsure = [
            replace(one, before={}) for one in self._unsure if one is not unsure and not one.landed
        ]
        if not is_error(result):
            self._just_done = None if self._wants_repeats else (call.key, result)
            self._failures.clear()
        elif call.tool not in self._catalog.repeatable:
            reads = reads_about(self._catalog, call, list(self._reads.values()))
            unsure = _Unsure(call, reads, before or (unsure.before if unsure else {}))
            self._unsure.append(unsure)
            return (yield from self._after_lost_answer(unsure, result))
        return result

    def _after_lost_answer(self, unsure: _Unsure, failure: Json) -> Steps:
        if key := key_of(unsure.call.arguments):
            return noted(failure, f"A repeat is safe with the same {min(key)}.")
        finding = yield from self._checked(unsure)
        if unsure.landed:
            return unsure.landed
        if finding.verdict == "missed":
            return noted(failure, f"It did not take effect: {finding.evidence}.")
        return noted(failure, f"It may have taken effect. {self._advice(unsure, finding)}")

    def _instead_of_repeat(self, unsure: _Unsure) -> Generator[Call, Json, Json | None]:
        """None lets the repeat run."""
        if not unsure.landed:
            finding = yield from self._checked(unsure)
            if finding.verdict == "missed" or (finding.verdict == "unknown" and unsure.looked):
                return None
            if not unsure.landed:
                lost = f"The earlier {unsure.call.tool} may have taken effect, and this would do it twice."
                return held(f"{lost} {self._advice(unsure, finding)}")
        return unsure.landed if self._firmness.objects_to(unsure.call) else None

    def _checked(self, unsure: _Unsure) -> Generator[Call, Json, ReadBack]:
        finding = yield from read_back(self._catalog, unsure.call, unsure.reads, unsure.before)
        if finding.verdict == "landed":
            note = f"Its answer was lost, but {unsure.call.tool} took effect: {finding.evidence}."
            unsure.landed = {"status": "done", NOTE: f"{note} Do not send it again."}
        return finding

    def _advice(self, unsure: _Unsure, finding: ReadBack) -> str:
        if finding.verdict == "changed":
            return f"Now {finding.evidence}. Do not send it again."
        if unsure.reads:
            return f"Check with {unsure.reads[0].tool} before you send it again."
        return "No tool can tell, so do not send it again. Say that its outcome is unknown."

    def _rerouted(self, call: Call, failure: Json) -> Steps:
        routes = self._catalog.other_routes(call)[:MOST_ROUTES]
        for route in routes:
            if result := (yield from self._catalog.follow(route, call)):
                value = quoted(result[route.field])
                note = (
                    f"{call.tool} is broken, so this came from {route}. Go on with {route.field} = {value}."
                )
                return {**result, NOTE: note}
        if is_error(failure):
            return noted(failure, self._catalog.dead_end(call, [route.tools[-1] for route in routes]))
        return failure

    def _after_failure(self, call: Call, result: Json) -> Json:
        self._failures[call.key] += 1
        if self._failures[call.key] == 1 or is_down(result):
            return result
        parameters = ", ".join(self._catalog.parameters(call.tool))
        mend = f"Change the arguments ({parameters})" if parameters else "Use another tool"
        return noted(
            result, f"This same call failed before. {mend}, with values from the request or a result."
        )
