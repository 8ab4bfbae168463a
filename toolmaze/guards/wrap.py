"""The guards outside the benchmark: around users' own tool functions and litellm calls."""

import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import wraps
from time import sleep
from typing import Any

from toolmaze.errors import UserError
from toolmaze.functions.results import Function, as_function, is_async
from toolmaze.functions.signatures import is_langchain_tool, spec_of
from toolmaze.guards.assemble import assemble
from toolmaze.guards.catalog import Catalog
from toolmaze.guards.contracts import Contracts
from toolmaze.guards.critic import Ask, review
from toolmaze.guards.invocation import Invocation
from toolmaze.guards.langchain import guarded_langchain_tool
from toolmaze.guards.steps import Guard, drive, drive_async
from toolmaze.records import Json, Objection, ToolSpec


def _guarded(name: str, functions: dict[str, Function], guards: Sequence[Guard]) -> Function:
    function, signature = functions[name], inspect.signature(functions[name])

    def invocation(args: Any, kwargs: Any) -> Invocation:
        given = signature.bind(*args, **kwargs)
        arguments = dict(given.arguments)
        extra = next((key for key, one in signature.parameters.items() if one.kind is one.VAR_KEYWORD), "")
        arguments.update(arguments.pop(extra, {}))

        def own(changes: Json) -> Any:
            for key, value in changes.items():
                place = given.arguments.setdefault(extra, {}) if key not in signature.parameters else None
                (given.arguments if place is None else place)[key] = value
            return function(*given.args, **given.kwargs)

        return Invocation(functions, guards, name, arguments, own)

    def guarded(*args: Any, **kwargs: Any) -> Any:
        return invocation(args, kwargs).run(sleep)

    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        return await invocation(args, kwargs).run_async()

    return wraps(function)(guarded_async if is_async(function) else guarded)


def guard_tools(
    guards: str | Sequence[str],
    *,
    reads: Collection[Any] = (),
    actions: Collection[Any] = (),
    request: str = "",
    specs: Iterable[ToolSpec] = (),
    contracts: Contracts | None = None,
    repeatable: Collection[Any] = (),
) -> dict[str, Any]:
    """Functions or LangChain tools under guard, by name. They share one conversation's state.

    Guards may repeat `reads` and call them on their own, but never `actions`. `request` is all that the
    agent was told. A function is described by its annotations, unless one of `specs` has its name.
    `repeatable` are those of the Actions that do no harm if they run twice.
    """
    names = [guards] if isinstance(guards, str) else list(guards)
    if "critic" in names:
        raise UserError("The critic reviews a model's replies, not tools. Use with_critic for it.")
    if not request and (needy := {"ground", "curate"} & set(names)):
        raise UserError(f"{min(needy)} compares calls with what the user asked. Give request=.")
    given = {spec.name: spec for spec in specs}
    tools: dict[str, Any] = {}
    described = []
    for place, tool in enumerate((*reads, *actions)):
        spec = spec_of(tool)
        if spec.name in tools:
            raise UserError(f"Two tools are named {spec.name}. Give each once, under a name of its own.")
        tools[spec.name] = tool
        described.append(given.pop(spec.name, spec).model_copy(update={"read_only": place < len(reads)}))
    if given:
        raise UserError(f"The spec {min(given)} matches no function. Give it the name of one.")
    catalog = Catalog(described, repeatable=[spec_of(tool).name for tool in repeatable])
    chain = assemble(names, request, catalog, contracts or Contracts())
    functions = {name: as_function(tool) for name, tool in tools.items()}
    return {
        name: guarded_langchain_tool(tool, functions, chain)
        if is_langchain_tool(tool)
        else _guarded(name, functions, chain)
        for name, tool in tools.items()
    }


def _message_of(response: Any) -> Json | None:
    choice = response.choices[0]
    return None if choice.finish_reason == "length" else dict(choice.message.model_dump(exclude_none=True))


def with_critic(
    completion: Function, *, on_objection: Callable[[Objection], object] = lambda _: None, **critic: Any
) -> Function:
    """`litellm.completion` or `acompletion`, with each reply reviewed before it is returned.

    `critic` holds the reviewer's request parameters. Without `model` there, the agent's model reviews itself.
    """

    def prepare(model: str, messages: Sequence[Any], options: Json) -> tuple[Any, Any]:
        if options.get("stream"):
            raise UserError("The critic needs a whole reply to review. Leave out stream=True.")
        # Another model may be at another provider, which must never be sent this one's key.
        route = () if "model" in critic else ("api_base", "base_url", "api_key", "api_version")
        reviewer = {"model": model, **{key: options[key] for key in route if key in options}, **critic}
        plain = [one if isinstance(one, dict) else one.model_dump(exclude_none=True) for one in messages]

        def ask(step: Ask) -> Any:
            settings = reviewer if step.of_critic else {"model": model, **options}
            return completion(messages=list(step.messages), **settings)

        return review(plain, options.get("tools") or (), _message_of, on_objection), ask

    def reviewed(model: str, messages: Sequence[Any], **options: Any) -> Any:
        return drive(*prepare(model, messages, options))

    async def reviewed_async(model: str, messages: Sequence[Any], **options: Any) -> Any:
        return await drive_async(*prepare(model, messages, options))

    return reviewed_async if is_async(completion) else reviewed
