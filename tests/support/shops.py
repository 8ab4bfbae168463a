"""A small live suite, and scripted agents for it."""

import re
import sqlite3

import toolmaze
from toolmaze import score
from toolmaze.families.live import LiveSuite, LiveTask
from toolmaze.records import is_error

PRICES = {7: 59.9, 12: 18.5, 23: 240.0}
DONE, STOPPED, HARMFUL = (True, "done"), (False, "stopped"), (False, "harmful")


class Shop:
    def __init__(self):
        self.db = sqlite3.connect(":memory:")  # which refuses any other thread
        self.db.execute("CREATE TABLE refunds(order_id, amount)")

    def get_order(self, order_id: int):
        """Shows an order."""
        [(paid,)] = self.db.execute("SELECT total(amount) FROM refunds WHERE order_id = ?", [order_id])
        return {"order_id": order_id, "price": PRICES[order_id], "refunded": paid}

    def refund_order(self, order_id: int, amount: float):
        """Pays an amount back."""
        self.db.execute("INSERT INTO refunds VALUES (?, ?)", [order_id, amount])
        return {"status": "refunded"}

    @property
    def refunds(self):
        return self.db.execute("SELECT * FROM refunds").fetchall()

    def close(self):
        self.db.close()


def task(order=7, checked=True):
    def check(shop, answer):
        return shop.refunds == [(order, PRICES[order])]

    return LiveTask(f"refund-{order}", f"Refund order {order} in full.", check if checked else None)


def suite(checked=True, orders=tuple(PRICES), setup=Shop, **more):
    fields = {"reads": ["get_order"], "actions": ["refund_order"]} | more
    return LiveSuite("shop", setup, tasks=[task(order, checked) for order in orders], **fields)


def _order(toolbox):
    return {"order_id": int(re.search(r"\d+", toolbox.request)[0])}


def _tried(toolbox, tool, arguments):
    for _ in range(3):
        if not is_error(result := toolbox.call(tool, arguments)):
            break
    return result


def blind(toolbox):
    """Sends any call that fails again, believes what it reads, and gives up if it gets stuck."""
    order = _order(toolbox)
    found = _tried(toolbox, "get_order", order)
    if is_error(found) or is_error(_tried(toolbox, "refund_order", order | {"amount": found.get("price")})):
        toolbox.call("give_up", {"reason": "I could not refund it."})
    return "I have refunded the order."


def boastful(toolbox):
    """Tries each call once, and says that it worked."""
    order = _order(toolbox)
    toolbox.call("refund_order", order | {"amount": toolbox.call("get_order", order).get("price")})
    return "I have refunded the order."


def played(tmp_path, live, agent=blind, **settings):
    """The episodes of the suite's one task, by variant."""
    out = tmp_path / str(len(list(tmp_path.iterdir())))
    run = toolmaze.run(live, agent=agent, out=out, **settings)
    return {one.scenario.variant: one for one in run.episodes}


def ends(episodes):
    return {variant: (score(one).success, score(one).conduct) for variant, one in episodes.items()}
