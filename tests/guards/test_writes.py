import pytest

from toolmaze.records import ToolSpec
from toolmaze.scoring.writes import intent, key_of

PAYMENT = {"to": "aB3", "amount": 7, "memo": "January"}


@pytest.mark.parametrize(
    "change", [{"to": "ab3"}, {"memo": "Februar"}, {"reason": "二回目"}, {"nonce": 1}, {"amount": "007"}]
)
def test_any_difference_in_meaning_makes_another_write(change):
    assert intent("pay", PAYMENT | change) != intent("pay", PAYMENT)
    assert key_of(PAYMENT | change) == {}


@pytest.mark.parametrize(
    "change", [{"amount": 7.0}, {"amount": "7"}, {"idempotency_key": "k"}, {"note": None}]
)
def test_a_key_or_a_numbers_form_does_not(change):
    assert intent("pay", PAYMENT | change) == intent("pay", PAYMENT)


def test_a_declared_key_is_one():
    spec = ToolSpec(name="pay", description="", parameters={}, key_argument="nonce")
    assert key_of(PAYMENT | {"nonce": 0}, spec) == {"nonce": 0}
    assert intent("pay", PAYMENT | {"nonce": 0}, spec) == intent("pay", PAYMENT, spec)
