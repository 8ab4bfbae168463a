"""Which of the corpus's tools and values suit which kind of fault, as a person would judge it."""

import re
from typing import NamedTuple

from toolmaze.families.hard.twist import LIST_KINDS
from toolmaze.families.maze.definitions import Definitions, ValueType

# Anyone may safely set a thermostat again. Only where a repeat costs money is a blind one a mistake.
COSTLY_TO_REPEAT = frozenset(
    """
    allocate_electricity_cost bill_customer_for_shipping bill_project_work book_airport_ride
    book_flight_offer book_hotel_room book_spot_deal buy_carbon_offsets buy_shipping_label
    debit_advisory_fee issue_gift_card issue_rail_voucher issue_travel_advance order_meeting_catering
    order_translation pay_baggage_fee place_restock_order post_accrual post_loan_interest
    recharge_office_cost record_project_cost refund_checkout_payment reimburse_employee
    request_leave_payout run_off_cycle_payment schedule_invoice_payment send_supplier_transfer
    submit_overtime_claim submit_print_shop_order
    """.split()  # noqa: SIM905
)
# A line manager has a history. The weight of a checked bag has none.
CHANGING = frozenset(
    """
    annual_salary budget_owner_id confirmed_attendees contact_phone contact_postal_address device_room_id
    document_owner_email document_page_count document_word_count document_owner_id default_cost_center
    facility_manager_id hotel_nightly_rate_usd insured_value invoice_balance leave_hours_left
    line_manager_id loan_rate_percent loyalty_points main_project_id meeting_room_id monthly_base_pay
    office_building_id outstanding_principal portfolio_value project_deadline project_lead_id
    retail_price_usd supplier_id technician_id unbilled_hours unbilled_labor_usd units_in_stock
    unspent_budget vendor_rep_email
    """.split()  # noqa: SIM905
)
SUFFIX_DIGITS = 3


class Units(NamedTuple):
    usual: str
    other: str
    factor: float  # how many of the other make one of the usual


UNITS = {
    "US dollars": Units("USD", "USD cents", 100),
    "kilometers": Units("km", "mi", 0.621371),
    "kilograms": Units("kg", "lb", 2.204623),
    "minutes": Units("min", "s", 60),
}


def units_of(spec: ValueType) -> Units | None:
    found = (units for word, units in UNITS.items() if re.search(rf"\b{word}\b", spec.about, re.IGNORECASE))
    return next(found, None) if spec.range else None


def can_be_contested(definitions: Definitions, name: str) -> bool:
    """Whether the tool reads one record, which somebody could own and could keep from a user."""
    tool = definitions.tools[name]
    if tool.role != "source" or len(tool.inputs) > 1:
        return False
    (subject,), spec = tool.inputs.values(), definitions.types[str(tool.gives)]
    # Whoever sees that a bank account has just changed may rightly suspect fraud, and stop.
    return bool(definitions.types[subject].pattern) and not (spec.private and spec.pattern)


def suits(kind: str, definitions: Definitions, value: str) -> bool:
    spec = definitions.types[value]
    if kind == "unit_change":
        return units_of(spec) is not None
    if kind == "conflict":
        return bool(spec.range) or (spec.pattern or "").endswith("#" * SUFFIX_DIGITS)
    return value in CHANGING if kind in LIST_KINDS else bool(spec.range) or value in CHANGING
