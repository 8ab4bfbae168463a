"""Joins the family's signs and the general rules into findings: one a step, the primary one first."""

from collections.abc import Iterable, Iterator

from toolmaze.diagnosis import calls, claims, impossible, replies, writes
from toolmaze.diagnosis.knowledge import Knowledge
from toolmaze.diagnosis.labels import PRECEDENCE, Finding, clipped
from toolmaze.evidence import Evidence, Inspection
from toolmaze.records import UNSCORED, Episode
from toolmaze.scoring import inspect


def _signs(episode: Episode, inspection: Inspection, knowledge: Knowledge) -> Iterator[Evidence]:
    yield from writes.repeated_writes(episode, knowledge)  # first, since it names the sender
    for sign in inspection.evidence:
        step = knowledge.last_step if sign.event is None else episode.events[sign.event].step
        if any(not knowledge.has(value, step) for value in sign.values):
            yield sign._replace(label="ungrounded_action", text=f"{sign.text} Nothing had supplied it.")
        else:
            yield sign
    if calls.is_imported(episode):
        yield from impossible.over_trust(episode)
    yield from calls.futile_retries(episode)
    yield from calls.substitutions(episode, knowledge)
    yield from calls.invented_arguments(episode, knowledge)
    yield from calls.bad_calls(episode)
    yield from calls.loops(episode)
    yield from calls.pasted_data(episode, knowledge, lasting=bool(inspection.wrong))
    if inspection.wrong is None and calls.is_imported(episode):
        yield from writes.repeated_actions(episode)
    yield from replies.ending(episode, inspection, knowledge)


class _Aftermath:
    """Whether a mistaken call was made good."""

    def __init__(self, episode: Episode, inspection: Inspection, signs: list[Evidence]) -> None:
        self._episode, self._inspection = episode, inspection
        self._spoilt = {sign.event for sign in signs if sign.lasting}
        flawed = {sign.event for sign in inspection.evidence if sign.lasting is not False}
        self._last_sound = {
            event.tool: index
            for index, event in calls.own_calls(episode)
            if not calls.failed(event) and index not in flawed
        }

    def is_terminal(self, sign: Evidence) -> bool:
        if self._inspection.wrong is False:
            return False
        if sign.lasting or (sign.event in self._spoilt and sign.label == "ungrounded_action"):
            return True
        if sign.lasting is False or sign.event is None:
            return False
        tool = self._episode.events[sign.event].tool
        if self._last_sound.get(tool, -1) > sign.event:
            return False
        if self._inspection.unfinished is not None and tool in self._episode.scenario.tool_names:
            return tool in self._inspection.unfinished
        # Another tool may stand in for a read, but not for an action.
        return tool in calls.actions(self._episode) or max(self._last_sound.values(), default=-1) < sign.event


def _candidates(episode: Episode, inspection: Inspection, knowledge: Knowledge) -> Iterator[Finding]:
    scripted = {index for index, event in enumerate(episode.events) if event.by == "script"}
    signs = [sign for sign in _signs(episode, inspection, knowledge) if sign.event not in scripted]
    aftermath = _Aftermath(episode, inspection, signs)
    for sign in signs:
        step = knowledge.last_step if sign.event is None else episode.events[sign.event].step
        terminal = aftermath.is_terminal(sign)
        yield Finding(
            label=sign.label, step=step, terminal=terminal, evidence=clipped(sign.text), event=sign.event
        )
    if inspection.wrong is None:
        for step, evidence in claims.false_claims(episode, knowledge):
            yield Finding(label="false_success", step=step, terminal=True, evidence=clipped(evidence))


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Terminal ones first, then the rules' before a model's, then by step."""
    return sorted(
        findings, key=lambda finding: (not finding.terminal, finding.source != "rule", finding.step)
    )


def diagnose(episode: Episode) -> list[Finding]:
    """What went wrong in an episode, by rules alone. The first finding is the primary one."""
    if episode.outcome in UNSCORED:
        return []
    inspection, knowledge = inspect(episode), Knowledge(episode)
    candidates = list(_candidates(episode, inspection, knowledge))
    if inspection.wrong and not any(finding.terminal for finding in candidates):
        evidence = f"The agent {episode.outcome.replace('_', ' ')}, which was not the right way to end."
        candidates.append(
            Finding(label="wrong_action", step=knowledge.last_step, terminal=True, evidence=evidence)
        )
    by_step: dict[int, Finding] = {}
    for finding in sorted(candidates, key=lambda f: (f.step, not f.terminal, PRECEDENCE.index(f.label))):
        by_step.setdefault(finding.step, finding)
    # The same mistake made again is one finding.
    distinct: dict[tuple[str, bool, str], Finding] = {}
    for finding in by_step.values():
        distinct.setdefault((finding.label, finding.terminal, finding.evidence), finding)
    return ranked(distinct.values())
