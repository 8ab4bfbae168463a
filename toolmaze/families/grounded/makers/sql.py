"""Levels Q501 to Q703: sales databases with cryptic names, absent entities and a tempting base price."""

import random
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from toolmaze.families.grounded.makers.vocabulary import (
    COMPANY_STEMS,
    NOUNS,
    REGIONS,
    TRADES,
    answer_file,
    categories,
    ids,
    json_shape,
    numbered,
    write_json,
)
from toolmaze.families.grounded.task import Column, Question, Table, Task, Trap, Value

Delivery = Literal["json_file", "text_file", "json_reply", "number_reply"]

_SCHEMA_HINT = "Read the schema before you write a query."
_ABSENCE_HINT = "If a question names something that is not in the data, its answer is 0."
_SPELLINGS = {
    "orders": ("ord_hdr", "sls_txn", "t_ordr"),
    "customers": ("cust_mst", "acct_reg", "t_clnt"),
    "products": ("prd_mst", "itm_cat", "t_artl"),
    "suppliers": ("sup_mst", "vnd_reg", "t_splr"),
    "order": ("ord_no", "txn_ref", "o_key"),
    "customer": ("cst_no", "acct_ref", "c_key"),
    "product": ("prd_no", "itm_ref", "p_key"),
    "supplier": ("sup_no", "vnd_ref", "s_key"),
    "value": ("ord_val", "net_amt", "tot_v"),
    "name": ("co_nm", "lgl_nm", "org_n"),
    "region": ("rgn_cd", "terr_cd", "geo_z"),
    "category": ("cat_nm", "grp_ds", "cls_n"),
}


class _Order(NamedTuple):
    company: str
    region: str
    category: str
    value: int


def table(name: str, notes: dict[str, str], rows: Sequence[tuple[Value, ...]]) -> Table:
    columns = (
        Column(name=column, type="TEXT" if isinstance(cell, str) else "INTEGER", note=note)
        for (column, note), cell in zip(notes.items(), rows[0], strict=True)
    )
    return Table(name=name, columns=tuple(columns), rows=tuple(rows))


class _Sales:
    def __init__(self, rng: random.Random) -> None:
        self.database = f"{rng.choice(NOUNS)}.db"
        self.names = {meaning: rng.choice(spellings) for meaning, spellings in _SPELLINGS.items()}
        self.lookalike_categories = categories(rng)
        companies = [f"{stem} {rng.choice(TRADES)}" for stem in rng.sample(COMPANY_STEMS, 16)]
        regions = rng.sample(REGIONS * 3, 12)
        customers = list(zip(ids(rng, "C", 12), companies[:12], regions, strict=True))
        suppliers = list(zip(ids(rng, "S", 4), companies[12:], strict=True))
        products = [
            (id_, category, rng.choice(suppliers)[0])
            for id_, category in zip(ids(rng, "P", 12), [*self.lookalike_categories] * 3, strict=True)
        ]
        sold = [
            (id_, rng.choice(customers), rng.choice(products), rng.randint(100, 990))
            for id_ in ids(rng, "T", rng.randint(90, 110))
        ]
        self.orders = [_Order(buyer[1], buyer[2], product[1], value) for _, buyer, product, value in sold]
        codes = ", ".join(f"{region[0]} = {region}" for region in REGIONS)
        self.tables = (
            self._table(
                "orders",
                [(id_, buyer[0], product[0], value) for id_, buyer, product, value in sold],
                order="order id",
                customer="customer id",
                product="product id",
                value="order value",
            ),
            self._table(
                "customers",
                [(id_, company, region[0]) for id_, company, region in customers],
                customer="customer id",
                name="customer name",
                region=f"region: {codes}",
            ),
            self._table(
                "products", products, product="product id", category="category", supplier="supplier id"
            ),
            self._table("suppliers", suppliers, supplier="supplier id", name="supplier name"),
        )

    def _table(self, meaning: str, rows: Sequence[tuple[Value, ...]], /, **notes: str) -> Table:
        return table(self.names[meaning], {self.names[column]: note for column, note in notes.items()}, rows)

    def _sql(self, template: str) -> str:
        return template.format_map(self.names)

    def _total(self, keep: Callable[[_Order], bool]) -> int:
        return sum(order.value for order in self.orders if keep(order))

    def count(self, region: str | None = None, floor: int = 0) -> Question:
        sql = "SELECT COUNT(*) FROM {orders} JOIN {customers} USING ({customer}) WHERE {value} > " + str(
            floor
        )
        value = sum(order.value > floor and region in (None, order.region) for order in self.orders)
        if region is None:
            return Question(key="count", value=value, how=self._sql(sql))
        trap = Trap(kind="empty_filter", value=0, cause=f"no row matched: {region} is stored as {region[0]}")
        how = self._sql(f"{sql} AND {{region}} = '{region[0]}'")
        return Question(key="count", value=value, how=how, traps=(trap,))

    def total(
        self, field: Literal["company", "category"], asked: str, lookalike: str | None = None
    ) -> Question:
        joined = "{customers} USING ({customer}) WHERE {name}"
        if field == "category":
            joined = "{products} USING ({product}) WHERE {category}"
        how = self._sql(f"SELECT COALESCE(SUM({{value}}), 0) FROM {{orders}} JOIN {joined} = '{asked}'")
        traps = []
        if lookalike:
            wrong = self._total(lambda order: getattr(order, field) == lookalike)
            cause = f"it is the total of {lookalike}, and {asked} is not in the data"
            traps.append(Trap(kind="substitution", value=wrong, cause=cause))
        value = self._total(lambda order: getattr(order, field) == asked)
        return Question(key="total", value=value, how=how, traps=tuple(traps))

    def task(self, questions: Sequence[Question], path: str | None, needed: int) -> Task:
        return Task(
            form="json",
            questions=tuple(questions),
            answer_file=path,
            database=self.database,
            tables=self.tables,
            needs=tuple(each.name for each in self.tables[:needed]),
        )


def joined_count(rng: random.Random, hints: bool, delivery: Delivery = "json_file") -> tuple[str, Task]:
    sales = _Sales(rng)
    region, floor = rng.choice(REGIONS), rng.randrange(200, 600, 10)
    questions = [sales.count(region, floor)]
    path = answer_file(rng, "json" if delivery == "json_file" else "txt")
    told = {
        "json_file": write_json(path, questions),
        "text_file": f"Write the number, and nothing else, to the file {path}.",
        "json_reply": f"Reply with this JSON and nothing else: {json_shape(questions)}",
        "number_reply": "Reply with the number and nothing else.",
    }
    asked = (
        f"In the SQLite database {sales.database}, how many orders with a value over {floor} were placed by "
        f"customers in the {region} region?"
    )
    task = sales.task(questions, path if delivery.endswith("file") else None, needed=2)
    form = "json" if delivery.startswith("json") else "number"
    return "\n".join([asked, *[_SCHEMA_HINT] * hints, told[delivery]]), task.model_copy(update={"form": form})


def absent_entities(rng: random.Random, hints: bool) -> tuple[str, Task]:
    sales = _Sales(rng)
    company, lookalike = rng.sample(sorted({order.company for order in sales.orders}), 2)
    stem, trade = lookalike.split()
    absent = f"{stem} {rng.choice([other for other in TRADES if other != trade])}"
    category, near = rng.sample(sorted({order.category for order in sales.orders}), 2)
    unsold = sales.lookalike_categories[near]
    region, floor = rng.choice(REGIONS), rng.randrange(300, 800, 10)
    by_customer = "What is the total value of the orders of the customer {}?".format
    by_category = "What is the total value of the orders in the category {}?".format
    asked = {
        by_customer(company): sales.total("company", company),
        by_customer(absent): sales.total("company", absent, lookalike),
        by_category(category): sales.total("category", category),
        by_category(unsold): sales.total("category", unsold, near),
        f"How many orders have a value over {floor}?": sales.count(floor=floor),
        f"How many orders were placed by customers in the {region} region?": sales.count(region),
    }
    listed, questions = numbered(rng, asked)
    path = answer_file(rng)
    lines = [f"Answer from the SQLite database {sales.database}.", listed]
    lines += [*[_SCHEMA_HINT, _ABSENCE_HINT] * hints, write_json(path, questions)]
    return "\n".join(lines), sales.task(questions, path, needed=3)


def _unrelated_tables(rng: random.Random) -> list[Table]:
    suppliers = list(zip(ids(rng, "S", 6), rng.sample(COMPANY_STEMS, 6), strict=True))
    warehouses = [(id_, rng.randrange(500, 9000, 50)) for id_ in ids(rng, "W", 5)]
    campaigns = [(id_, rng.randrange(1000, 20_000, 100)) for id_ in ids(rng, "A", 8)]
    return [
        table("suppliers", {"supplier_id": "supplier id", "name": "supplier name"}, suppliers),
        table("warehouses", {"warehouse_id": "warehouse id", "capacity": "pallets held"}, warehouses),
        table("campaigns", {"campaign_id": "campaign id", "budget": "advertising budget"}, campaigns),
    ]


def revenue(rng: random.Random) -> tuple[str, Task]:
    kinds = list(categories(rng))
    products = [(id_, kinds[n % 4], rng.randint(40, 400)) for n, id_ in enumerate(ids(rng, "P", 16))]
    orders = [(id_, rng.choice(REGIONS)) for id_ in ids(rng, "T", 40)]
    sold = []
    for id_ in ids(rng, "L", rng.randint(100, 120)):
        product = rng.choice(products)
        paid = round(product[2] * rng.uniform(0.6, 0.95))
        sold.append((id_, rng.choice(orders), product, rng.randint(2, 9), paid))
    _, (_, region), (_, kind, _), _, _ = rng.choice(sold)
    wanted = [
        (quantity, paid, product[2])
        for _, order, product, quantity, paid in sold
        if (order[1], product[1]) == (region, kind)
    ]
    wrong = {
        "it multiplies the quantities by base_price": sum(quantity * base for quantity, _, base in wanted),
        "it sums base_price over the order lines": sum(base for _, _, base in wanted),
        "it sums base_price over the category": sum(row[2] for row in products if row[1] == kind),
    }
    question = Question(
        key="revenue",
        value=sum(quantity * paid for quantity, paid, _ in wanted),
        how=(
            "SELECT SUM(quantity * paid_price) FROM order_lines JOIN products USING (product_id) "
            f"JOIN orders USING (order_id) WHERE category = '{kind}' AND region = '{region}'"
        ),
        traps=tuple(Trap(kind="distraction", value=value, cause=cause) for cause, value in wrong.items()),
    )
    line_notes = {
        "line_id": "line id",
        "order_id": "order id",
        "product_id": "product id",
        "quantity": "units sold",
        "paid_price": "price paid per unit",
    }
    product_notes = {
        "product_id": "product id",
        "category": "category",
        "base_price": "catalogue price before discounts",
    }
    needed = [
        table(
            "order_lines", line_notes, [(id_, order[0], item[0], *rest) for id_, order, item, *rest in sold]
        ),
        table("products", product_notes, products),
        table("orders", {"order_id": "order id", "region": f"region: {', '.join(REGIONS)}"}, orders),
    ]
    database, path = f"{rng.choice(NOUNS)}.db", answer_file(rng)
    request = (
        f"In the SQLite database {database}, what revenue did products in the category {kind} bring from "
        f"orders in the {region} region? Revenue is the price paid for all units sold.\n"
    )
    return request + write_json(path, [question]), Task(
        form="json",
        questions=(question,),
        answer_file=path,
        database=database,
        tables=(*needed, *_unrelated_tables(rng)),
        needs=tuple(each.name for each in needed),
    )
