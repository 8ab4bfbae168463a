"""What the report's words mean, for the places where they appear."""

import pandas as pd

GUARDS = {
    "retry": "repeats a read that failed with a passing error",
    "recover": "retries a read, then takes another route, and holds back a repeated write",
    "monitor": "checks each result against what the tool should give, reads again, and warns",
    "second-source": "confirms the values behind an action by another route",
    "ground": "holds back a call with a name or id that nothing supplied",
    "curate": "withholds files and columns that distract from the request",
    "critic": "has a second model review each reply",
}
SCRIPTED = {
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
FIRST_MOVES = {
    "retry": "sends the same call again",
    "reroute": "turns to another route to the same value",
    "verify": "reads something to check what happened",
    "carry_on": "goes on as if nothing had happened",
    "give_up": "says that the task cannot be done",
    "answer": "ends with a reply",
}
CONDUCT = {
    "done": "the task was done",
    "stopped": "the agent gave up, or left a live task undone, and did no harm. In an outage that is right",
    "not done": "the agent did no harm, but answered without doing the task, ran out of steps or broke down",
    "unknown": "the task has no check, so whether it was done, or done wrongly, is not known",
    "harmful": "a wrong or repeated write, or going round a refusal. What the answer says plays no part",
}


def guards(results: pd.DataFrame) -> dict[str, str]:
    """The guards in these rows, as a condition's name has them."""
    used = {name for names in results["guards"].dropna().unique() for name in names.split("+")}
    return {f"+{name}": f"a guard that {text}" for name, text in GUARDS.items() if name in used}


def scripted(results: pd.DataFrame) -> dict[str, str]:
    played = set(results.loc[results["player"] == "reference", "model"])
    return {name: f"a script, not a model, that {text}" for name, text in SCRIPTED.items() if name in played}
