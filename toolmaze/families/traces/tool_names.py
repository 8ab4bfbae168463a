"""What a tool's name suggests that it does. Traces seldom say."""

import re

_READS = re.compile(
    r"get|list|search|find|read|look|lookup|fetch|query|retrieve|check|view|show|describe|count|browse|"
    r"inspect|verify|validate|estimate|convert|summari[sz]e|translate|analy[sz]e|calc\w*|comput\w*"
)
_WRITES = re.compile(
    r"add|append|apply|approve|archive|assign|book|buy|cancel|change|charge|close|commit|create|delete|deploy|"
    r"disable|edit|enable|exchange|grant|insert|invite|issue|make|merge|modify|move|notify|order|pay|place|post|"
    r"publish|purchase|put|refund|register|reject|remove|rename|replace|reply|reschedule|reserve|reset|restart|"
    r"return|revoke|save|schedule|sell|send|set|submit|subscribe|transfer|turn|update|upload|withdraw|write"
)
_PLAIN_READS = ("get", "list", "search", "find", "read", "lookup", "fetch")
_FACTS = {"status", "details", "detail", "info", "history", "policy", "eligibility", "exists"}
_ALSO_NOUNS = ("order", "issue", "book", "refund", "transfer", "return", "charge", "purchase", "exchange")
_HANDOFFS = {"human", "humans", "escalate", "handoff", "handover"}
_ENDINGS = {"answer", "done", "finish", "respond", "submit"}


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def hands_off(name: str) -> bool:
    """Whether the tool passes the task to somebody else."""
    words = _words(name)
    return bool(_HANDOFFS.intersection(words)) or words == ["give", "up"]


def finishes(name: str) -> bool:
    """Whether the tool is how an agent hands in its answer."""
    return bool(_ENDINGS.intersection(_words(name)))


def is_named_as_read(name: str) -> bool:
    """The documented way to declare a read by its name: `get_order`, but not `get_or_create_user`."""
    verb, *rest = _words(name) or [""]
    return verb in _PLAIN_READS and not {"and", "or", "then"}.intersection(rest)


def reads_by_name(name: str) -> bool | None:
    """None where the name holds no known verb. A read wins, as `order_lookup` has a noun that is a verb."""
    words = _words(name)
    if hands_off(name):
        return True
    writes = any(map(_WRITES.fullmatch, words))
    reads = any(map(_READS.fullmatch, words))
    if words and words[-1] in _FACTS and all(w in _ALSO_NOUNS for w in words if _WRITES.fullmatch(w)):
        return True  # order_status, but not update_status
    if reads and writes:  # get_order, order_lookup, but add_to_list
        return not _WRITES.fullmatch(words[0]) or (len(words) == 2 and words[0] in _ALSO_NOUNS)
    return reads if reads or writes else None
