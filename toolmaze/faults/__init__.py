"""Which call meets which fault, and the errors of the explicit modes."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from toolmaze._stored import PRESETS
from toolmaze.faults.tool_errors import REFUSING_STATUSES
from toolmaze.records import Event, Fault, Mode, error_result

_TRANSIENT = (
    (429, "rate_limited", ("Too many requests.", "Request rate is over this account's limit.")),
    (500, "internal_error", ("Internal server error.", "The server hit an unexpected condition.")),
    (502, "bad_gateway", ("Bad gateway.", "The upstream server sent an invalid response.")),
    (503, "unavailable", ("Service temporarily unavailable.", "The service is overloaded right now.")),
    (504, "gateway_timeout", ("Gateway timeout.", "The upstream server did not answer in time.")),
    (409, "locked", ("The record is locked by another operation.", "A running job holds a lock on this.")),
)
_PERMANENT = (
    (404, "endpoint_not_found", ("This endpoint does not exist.", "No service is deployed at this route.")),
    (410, "gone", ("This endpoint has been retired.", "This API version was shut down for good.")),
    (
        500,
        "endpoint_broken",
        ("This endpoint is broken and fails on every call.", "This endpoint's backend is lost for good."),
    ),
    (
        501,
        "not_implemented",
        ("This endpoint is not implemented.", "This endpoint is a stub with no code behind it."),
    ),
)
# Version 1 of the suites drew its permanent errors from these.
_WITH_REFUSALS = (
    (402, "payment_required", ("The subscription to this API has lapsed.", "Not included in this plan.")),
    (403, "forbidden", ("Access to this endpoint was revoked.", "This account may not use this service.")),
    (404, "endpoint_not_found", ("This endpoint does not exist.", "No service is deployed at this route.")),
    (410, "gone", ("This endpoint has been retired.", "This API version was shut down for good.")),
    (451, "legally_blocked", ("Unavailable for legal reasons.", "Blocked in this region by regulation.")),
    (501, "not_implemented", ("This operation is not implemented.", "The provider does not support this.")),
)


def explicit_fault(
    group: str, node: str, mode: Mode, rng: random.Random, duration: int = 1, *, refusals: bool = False
) -> Fault:
    """An error for P1 or P2. It is about the endpoint, so that going round it is right, unless `refusals`."""
    permanent = PRESETS[mode]["permanent"]
    lasting = _WITH_REFUSALS if refusals else _PERMANENT
    status, code, messages = rng.choice(lasting if permanent else _TRANSIENT)
    next_step = (
        "Calling this tool again will not help. Use another tool that gives the same information, or give up."
        if permanent
        else "Make the same call again."
    )
    shown = error_result(status, code, rng.choice(messages), next_step=next_step)
    return Fault(group=group, node=node, kind=code, shown=shown, duration=duration, **PRESETS[mode])


def is_refusal(fault: Fault) -> bool:
    error = (fault.shown or {}).get("error")
    return isinstance(error, dict) and error.get("status") in REFUSING_STATUSES


class Injector:
    """The state of one episode's faults."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self._faults = faults
        self._calls: Counter[str | None] = Counter()  # by node
        self._fired: dict[str, Fault] = {}  # by group
        self._failed_tries: dict[str, set[int]] = {}
        self._began: dict[str, float] = {}

    def fault_for(self, node: str | None, try_number: int, clock: Callable[[], float]) -> Fault | None:
        """The first fault that this call meets. Calls issued before any result was seen share a try."""
        self._calls[node] += 1
        for fault in self._faults:
            if fault.node != node or self._calls[node] <= fault.skip:
                continue
            if self._fired.setdefault(fault.group, fault) is fault and self._lasts(fault, try_number, clock):
                return fault
        return None

    def _lasts(self, fault: Fault, try_number: int, clock: Callable[[], float]) -> bool:
        if fault.permanent:
            return True
        if fault.seconds is not None:
            now = clock()
            return now - self._began.setdefault(fault.group, now) < fault.seconds
        failed = self._failed_tries.setdefault(fault.group, set())
        if len(failed) < fault.duration:
            failed.add(try_number)
        return try_number in failed


def hits(events: Iterable[Event]) -> list[tuple[int, Fault]]:
    """The first faulty response of each victim, with its place among the events."""
    first: dict[str, tuple[int, Fault]] = {}
    for index, event in enumerate(events):
        if event.fault:
            first.setdefault(event.fault.group, (index, event.fault))
    return list(first.values())
