"""Results as plain sentences, computed from the frames. A function with nothing to say gives no sentence."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from toolmaze.analysis.conditions import CONTEST
from toolmaze.analysis.counting import NOTHING_SHARED
from toolmaze.analysis.differences import CANNOT_TELL
from toolmaze.analysis.frames import TASK, is_scored, of_families
from toolmaze.analysis.ranking import on_shared, overall
from toolmaze.records import MODES
from toolmaze.report.study import Source
from toolmaze.text.english import counted, with_and

Row = Any  # one row of a frame, read by column name

_MOST_NAMES = 4
_PLAYERS = {"model": "model", "agent": "agent", "reference": "scripted reference agent"}
_RANKED_BY = {"composite": "the composite of success, recovery and its cost", "tsr": "success"}
_GUARDS = {
    "retry": "repeats a read that failed with a passing error",
    "recover": "retries a read, then takes another route, and holds back a repeated write",
    "monitor": "checks each result against what the tool should give, reads again, and warns",
    "second-source": "confirms the values behind an action by another route",
    "ground": "holds back a call with a name or id that nothing supplied",
    "curate": "withholds files and columns that distract from the request",
    "critic": "has a second model review each reply",
}
_SCRIPTED = {
    "oracle": "knows the fault, and recovers at the least cost",
    "careful": "notices wrong data, retries and reroutes: the fair ceiling",
    "replan": "retries and reroutes after an error, but believes all data",
    "retry": "retries an error three times, then gives up",
    "naive": "believes all data, and claims success at an error",
    "twice": "calls every tool twice",
    "distrust": "takes any odd value for a fault",
    "quitter": "gives up at once",
    "idle": "answers at once",
}


def rows(frame: pd.DataFrame) -> list[Row]:
    return frame.to_dict("records")


def listed(items: Iterable[str]) -> str:
    names = list(dict.fromkeys(items))
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1} others"]
    return with_and(names)


def _brackets(row: Row, column: str, digits: int, count: str | None = None) -> str:
    low, high = row.get(f"{column}_low"), row.get(f"{column}_high")
    parts = [] if pd.isna(low) else [f"{low:z.{digits}f} to {high:z.{digits}f}"]
    if count:
        parts.append(f"n={row[count]:,}")
    return f" ({', '.join(parts)})" if parts else ""


def percent(row: Row, column: str, count: str | None = None) -> str:
    """`count` is the column of the denominator."""
    if pd.isna(row[column]):
        return "an unknown share"
    return f"{row[column]:z.0f}%{_brackets(row, column, 0, count)}"


def points(row: Row, digits: int = 0) -> str:
    return f"{row['difference']:+z.{digits}f} points{_brackets(row, 'difference', digits)}"


def hedged(row: Row) -> str:
    """A tested difference, which says so if it is not clear."""
    if row["verdict"] in ("higher", "lower"):
        return points(row)
    if row["difference_low"] > 0 or row["difference_high"] < 0:
        return f"{points(row)}, which is not clear once the number of tests is allowed for"
    return f"{points(row)}, too little evidence to call it a difference"


def who(row: Row) -> str:
    """A condition's name, with its settings in brackets so that their commas do not break the sentence."""
    name, _, settings = str(row["condition"]).partition(", ")
    if row.get("player") == "reference":
        name = f"the scripted agent {name}"
    return f"{name} ({settings})" if settings else name


def opening(sentence: str) -> str:
    """A model's name keeps its letter case at the start of a sentence."""
    return f"T{sentence[1:]}" if sentence.startswith("the ") else sentence


def subjects(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of models and users' agents, or of the scripted agents where nobody else played."""
    played = frame[frame["player"] != "reference"]
    return played if len(played) else frame


def with_landmarks(table: pd.DataFrame) -> pd.DataFrame:
    """The rows for a figure: beside models, only the scripted agents that mark floor, middle and ceiling."""
    scripted = table["player"] == "reference"
    if scripted.all():
        return table
    return table[~scripted | table["condition"].str.match(r"(careful|replan|naive)(,|$)")]


def terms(results: pd.DataFrame) -> dict[str, str]:
    """What each guard and scripted agent in these rows does."""
    used = {name for names in results["guards"].dropna().unique() for name in names.split("+")}
    played = set(results.loc[results["player"] == "reference", "model"])
    meanings = {f"+{name}": f"a guard that {text}" for name, text in _GUARDS.items() if name in used}
    return meanings | {
        name: f"a script, not a model, that {_SCRIPTED[name]}" for name in _SCRIPTED if name in played
    }


def scope(source: Source) -> Iterator[str | None]:
    """Who played what, and all that keeps the run from being whole."""
    scored = source.results[is_scored(source.results)]
    if len(scored):
        players = scored["model_label"].fillna(scored["model"]).groupby(scored["player"]).nunique()
        cast = listed(counted(players[key], noun) for key, noun in _PLAYERS.items() if key in players)
        tasks = counted(len(scored.drop_duplicates([*TASK, "suite_version"])), "task")
        suites = f"{listed(scored['suite'])} {'suites' if scored['suite'].nunique() > 1 else 'suite'}"
        starts = sorted(set(subjects(scored)["start"]))
        start = {("fault",): ", started at the fault", ("beginning", "fault"): ", some started at the fault"}
        episodes = counted(len(scored), "scored episode") + start.get(tuple(starts), "")
        yield f"{cast} played {tasks} of the {suites}, in {episodes}."
        if list(players.index) == ["reference"]:
            yield "No model was scored: the scripted agents only mark the floor and the ceiling."
    else:
        yield "No episode has a score, so there are no rates."
    if warning := source.run.unfinished():
        yield warning
        yield "Rates rest on the scored episodes alone, and conditions are compared on those that they share."
    if warning := source.run.unknown():
        yield warning
        yield "Until then, the rates that need those scores are left empty."
    yield from source.run.stops()
    yield from source.warnings


def _totals(summary: pd.DataFrame, mode: str) -> pd.DataFrame:
    return summary[(summary["level"] == "all") & (summary["mode"] == mode) & (summary["scored"] > 0)]


def _rates(summary: pd.DataFrame, condition: str) -> str:
    own = summary[summary["condition"] == condition]
    clean, faulted = (rows(_totals(own, mode)) for mode in ("P0", "faulted"))
    parts = [
        f"{percent(row, 'tsr', 'scored')} of {'clean episodes' if faulted else 'episodes'}" for row in clean
    ]
    return listed([*parts, *(f"{percent(row, 'tsr', 'scored')} of episodes with a fault" for row in faulted)])


def _overlap(best: Row, others: list[Row], measure: str) -> str:
    close = [who(row) for row in others if row[f"{measure}_high"] >= best[f"{measure}_low"]]
    if not close:
        return ""
    whose = "all the others'" if len(close) == len(others) > 2 else f"that of {listed(close)}"
    return f", but its interval overlaps {whose}"


def _ranking(ranked: list[Row], shared: pd.DataFrame) -> Iterator[str]:
    best, *others = ranked
    measure = best["ranked_by"]
    modes = sorted(set(MODES) & set(shared.loc[shared["condition"] == best["condition"], "mode"]))
    where = "over all modes" if len(modes) == len(MODES) else f"in {listed(modes)}"
    score = f"by {_RANKED_BY[measure]}: {percent(best, measure)}"
    behind = [row for row in others if round(row[measure], 6) < round(best[measure], 6)]
    if not behind:
        yield f"The {len(ranked)} conditions are level {where}, {score}."
        return
    if tied := others[: len(others) - len(behind)]:
        where += f", level with {listed(map(who, tied))}"
    score += _overlap(best, behind, measure)
    yield f"Of {len(ranked)} conditions, {who(best)} does best {where}, {score}."
    yield f"It succeeds in {_rates(shared, best['condition'])}."
    yield f"The lowest is {who(others[-1])}, with {percent(others[-1], measure)}."


def success(source: Source) -> Iterator[str]:
    """It agrees with the leaderboard. A family with a section of its own is left to that."""
    summary = source.summary
    apart = source.results.loc[of_families(source.results, "has_own_section"), "condition"]
    summary = summary[~summary["condition"].isin(apart)]
    for _, rivals in subjects(overall(summary).dropna(subset="tsr")).groupby(CONTEST):
        ranked = rivals.dropna(subset="ranked_by")
        if len(ranked) > 1:
            yield from _ranking(rows(ranked), on_shared(summary))
            if extras := [f"{who(row)}: {row['left_out']}" for row in rows(ranked.dropna(subset="left_out"))]:
                yield f"That is on the scenarios that all have scored. Left out for {listed(extras)}."
            rivals = rivals.drop(ranked.index)
        for row in rows(rivals):
            yield opening(f"{who(row)} succeeds in {_rates(summary, row['condition'])}.")
            if row["left_out"] == NOTHING_SHARED:
                yield f"It is {NOTHING_SHARED}."


def recovery(source: Source) -> Iterator[str]:
    """Conditions are set against each other only on the scenarios that all have scored."""
    summary = source.summary
    shared = subjects(_totals(on_shared(summary), "faulted")).dropna(subset=["shared_scored", "prr"])
    for _, played in subjects(_totals(summary, "faulted")).groupby(CONTEST):
        rivals = shared[shared["condition"].isin(played["condition"])]
        alone = played.dropna(subset="prr")
        if len(rivals) > 1:
            yield from _recovery_of_rivals(rivals.sort_values("prr", ascending=False, kind="stable"))
            alone = alone[~alone["condition"].isin(rivals["condition"])]
        for row in rows(alone):
            yield opening(
                f"{who(row)} reaches the fault in {percent(row, 'exposure')} of the episodes that have one, "
                f"and recovers from {percent(row, 'prr', 'hits')} of the faults that it meets."
            )
        if never := rows(played[played["hits"].fillna(-1) == 0]):
            yield f"Recovery is undefined for {listed(map(who, never))}, which never reached a fault."
        if unknown := rows(played[played["prr"].isna() & (played["hits"].fillna(0) > 0)]):
            yield f"The recovery rate of {listed(map(who, unknown))} is unknown, as some scores are."


def _spread(values: pd.Series) -> str:
    low, high = f"{values.min():z.0f}%", f"{values.max():z.0f}%"
    return low if low == high else f"{low} to {high}"


def _recovery_of_rivals(met: pd.DataFrame) -> Iterator[str]:
    best, *others = rows(met)
    if round(met["prr"].min(), 6) < round(best["prr"], 6):
        yield (
            f"Recovery (PRR) is highest for {who(best)}: {percent(best, 'prr', 'hits')} of the faults that "
            f"it meets, against {_spread(met['prr'][1:])} for the rest{_overlap(best, others, 'prr')}."
        )
    elif best["prr"]:
        yield f"All {len(met)} conditions recover from {best['prr']:.0f}% of the faults that they meet."
    else:
        yield f"No condition recovers from any fault: {met['hits'].sum():,} were met in all."
    yield f"They reach the fault in {_spread(met['exposure'])} of the episodes that have one."


def differences(table: pd.DataFrame, compared: str) -> Iterator[str]:
    """From `analysis.compare`: how many differences are clear, and the largest of them."""
    tested = table.dropna(subset="verdict")
    clear = tested[tested["verdict"] != CANNOT_TELL].sort_values("difference", key=abs, ascending=False)
    if len(tested) > 1:
        verb = "show" if len(clear) > 1 else "shows"
        comparisons = f"{len(tested)} comparisons of {compared.lower()}"
        yield f"Of {comparisons}, {len(clear) or 'none'} {verb} a clear difference."
    for row in rows(clear if len(tested) > 1 else tested)[:1]:
        mode = {"all": "", "faulted": " under faults"}.get(row["mode"], f" in {row['mode']}")
        baseline = who({"condition": row["baseline"]})
        yield f"Against {baseline}{mode}, the success of {who(row)} is {hedged(row)}."


def _extra(row: Row, column: str, noun: str, digits: int) -> str:
    value, low, high = (row[column + end] for end in ("", "_low", "_high"))
    if pd.isna(low):
        return f"{value:+z,.{digits}f} {noun} (too few tasks for an interval)"
    unsure = ", so it could go either way" if low < 0 < high else ""
    return f"{value:+z,.{digits}f} {noun} ({low:+z,.{digits}f} to {high:+z,.{digits}f}{unsure})"


def guards(effects: pd.DataFrame) -> Iterator[str]:
    """From `analysis.guard_effects` in the modes P0 and `faulted`: the guards that gain most."""
    effects = effects.dropna(subset="difference")
    gains = subjects(effects).query("mode == 'faulted'")
    for row in rows(gains.nlargest(1, "difference")):
        guarded = f"{who(row | {'condition': row['baseline']})} with {row['guards'].replace('+', ' + ')}"
        if len(gains) > 1:
            yield f"The largest gain of {len(gains)} guarded conditions is for {guarded}."
        else:
            yield f"The one guarded condition is {guarded}."
        change = f"from {row['baseline_value']:.0f}% to {row['value']:.0f}%"
        yield f"Success under faults goes {change}: {hedged(row)}."
        extras = [("extra_tool_calls", "tool calls", 1), ("extra_tokens", "tokens", 0)]
        if price := listed(_extra(row, *extra) for extra in extras if pd.notna(row[extra[0]])):
            yield f"A faulted episode takes {price}."
        for clean in rows(effects[(effects["condition"] == row["condition"]) & (effects["mode"] == "P0")]):
            yield f"On clean tasks the change is {points(clean)}."
