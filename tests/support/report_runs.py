"""Episodes for the report's tests. Their "models" are scripts of known skill, so no server is needed."""

from toolmaze.environment import reference_agent, scripted_episode
from toolmaze.guards import tool_guards
from toolmaze.records import MODEL_AGENT, ModelSettings, Usage, seeded

HOSTILE = (
    "</script><script>window.pwned = 1</script><img src=x onerror='window.pwned = 1'>"
    '<a href="javascript:window.pwned=1">"$1 and $2 {{ 7 * 7 }} <!--'
)


def _behaviour(scenario, name, skill, repeat):
    draw = seeded(name, scenario.task_id, repeat)
    if draw.random() > skill**0.5:
        return draw.choice(["idle", "quitter", "twice"])
    return "careful" if draw.random() < skill / 2 else draw.choice(["replan", "retry", "naive", "naive"])


def as_model(scenario, name, skill=0.6, *, agent=None, guards=(), repeat=0, **trial):
    """An episode that is stored as a model's. `skill` is from 0 to 1."""
    agent = agent or reference_agent(_behaviour(scenario, name, skill, repeat), scenario)
    episode = scripted_episode(scenario, agent, tool_guards(guards, scenario.request, scenario.tools))
    settings = {"agent": MODEL_AGENT, "model": ModelSettings(name=name), "guards": guards, "repeat": repeat}
    calls = sum(message["role"] == "assistant" for message in episode.messages)
    usage = Usage(
        model_calls=calls,
        prompt_tokens=900 * calls,
        completion_tokens=40 * calls,
        cost_usd=0.003 * calls,
        paid_usd=0.002 * calls,
    )
    return episode.model_copy(
        update={"trial": episode.trial.model_copy(update=settings | trial), "usage": usage}
    )


def acting(agent, name, scenarios, **trial):
    """A reference agent's episodes, as those of the model `name`."""
    return [as_model(s, name, agent=reference_agent(agent, s), **trial) for s in scenarios]


def hostile(toolbox):
    toolbox.call(HOSTILE, {HOSTILE: HOSTILE})
    return HOSTILE
