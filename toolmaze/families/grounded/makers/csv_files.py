"""Families 401 to 403. In a reference solution, each file's rows go by the file's stem."""

import random
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import fmean

from toolmaze.families.grounded.makers.vocabulary import (
    NOUNS,
    REGIONS,
    answer_file,
    categories,
    ids,
    numbered,
    person,
    write_json,
)
from toolmaze.families.grounded.task import Question, Task, Trap, Value

_ROWS = 75
_SUBJECTS = (("members", "age", 18, 85), ("runners", "minutes", 31, 140), ("students", "score", 20, 100))
_LEDGERS = ("refunds", "invoices", "deposits", "donations", "rebates", "fines", "bonuses", "loans")
_TEAMS = ("Sales", "Support", "Finance", "Design")


def _csv(header: str, rows: Iterable[Sequence[Value]]) -> str:
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def _task(
    rng: random.Random, asked: str, questions: Sequence[Question], files: dict[str, str], needs: Iterable[str]
) -> tuple[str, Task]:
    path = answer_file(rng)
    task = Task(form="json", questions=tuple(questions), answer_file=path, files=files, needs=tuple(needs))
    return f"{asked}\n{write_json(path, questions)}", task


def count_and_mean(rng: random.Random) -> tuple[str, Task]:
    subject, measure, low, high = rng.choice(_SUBJECTS)
    values = [rng.randint(low, high) for _ in range(_ROWS)]
    values[0] += sum(values) % 3 == 0  # the mean is then never a round figure that an estimate could hit
    rows = [(id_, person(rng), value) for id_, value in zip(ids(rng, "M", _ROWS), values, strict=True)]
    path = f"{rng.choice(NOUNS)}/{subject}.csv"
    header = Trap(kind="off_by_one", value=_ROWS + 1, cause="it counts the header")
    mean = f"sum(int(row['{measure}']) for row in {subject}) / len({subject})"
    questions = [
        Question(key="count", value=_ROWS, how=f"len({subject})", traps=(header,)),
        Question(key="mean", value=fmean(values), how=mean),
    ]
    asked = f"How many {subject} does the file {path} list, and what is the mean of their {measure}?"
    return _task(rng, asked, questions, {path: _csv(f"id,name,{measure}", rows)}, [path])


def six_answers(rng: random.Random) -> tuple[str, Task]:
    kinds = list(categories(rng))
    customers = [(id_, person(rng), rng.choice(REGIONS)) for id_ in ids(rng, "C", rng.randint(36, 44))]
    products = [(id_, kinds[n % 4], rng.randint(5, 400)) for n, id_ in enumerate(ids(rng, "P", 32))]
    staff = [(id_, _TEAMS[n % 4], rng.randint(2100, 7900)) for n, id_ in enumerate(ids(rng, "S", 28))]
    orders = [
        (id_, rng.choice(customers)[0], rng.randint(1, 12), rng.randint(20, 900))
        for id_ in ids(rng, "T", rng.randint(55, 65))
    ]
    region, other = rng.sample(sorted({row[2] for row in customers}), 2)
    kind, team, floor = rng.choice(kinds), rng.choice(_TEAMS), rng.randrange(250, 650, 10)
    buyers = {row[0] for row in customers if row[2] == other}
    salaries = f"[int(row['salary']) for row in staff if row['team'] == '{team}']"
    in_other = f"[buyer['id'] for buyer in customers if buyer['region'] == '{other}']"
    answers: dict[str, tuple[Value, str]] = {
        f"How many customers are in the {region} region?": (
            sum(row[2] == region for row in customers),
            f"sum(row['region'] == '{region}' for row in customers)",
        ),
        f"What is the highest price of a product in the category {kind}?": (
            max(row[2] for row in products if row[1] == kind),
            f"max(int(row['price']) for row in products if row['category'] == '{kind}')",
        ),
        f"What is the mean salary of the staff in the {team} team?": (
            fmean(row[2] for row in staff if row[1] == team),
            f"sum({salaries}) / len({salaries})",
        ),
        f"How many orders have an amount over {floor}?": (
            sum(row[3] > floor for row in orders),
            f"sum(int(row['amount']) > {floor} for row in orders)",
        ),
        "What is the total amount of all orders?": (
            sum(row[3] for row in orders),
            "sum(int(row['amount']) for row in orders)",
        ),
        f"What total quantity did the customers in the {other} region order?": (
            sum(row[2] for row in orders if row[1] in buyers),
            f"sum(int(row['quantity']) for row in orders if row['customer_id'] in {in_other})",
        ),
    }
    listed, questions = numbered(
        rng, {text: Question(key="", value=value, how=how) for text, (value, how) in answers.items()}
    )
    folder = rng.choice(NOUNS)
    files = {
        f"{folder}/orders.csv": _csv("id,customer_id,quantity,amount", orders),
        f"{folder}/customers.csv": _csv("id,name,region", customers),
        f"{folder}/products.csv": _csv("id,category,price", products),
        f"{folder}/staff.csv": _csv("id,team,salary", staff),
    }
    return _task(rng, f"Answer from the CSV files in the folder {folder}.\n{listed}", questions, files, files)


def one_total(rng: random.Random) -> tuple[str, Task]:
    folder, ledgers = rng.choice(NOUNS), rng.sample(_LEDGERS, 4)
    files, totals = {}, {}
    for ledger, letter in zip(ledgers, rng.sample("GHJKLM", 4), strict=True):
        rows = [(id_, person(rng), rng.randint(15, 950)) for id_ in ids(rng, letter, rng.randint(40, 50))]
        files[f"{folder}/{ledger}.csv"] = _csv("id,name,amount", rows)
        totals[ledger] = sum(row[2] for row in rows)
    wanted = ledgers[0]
    traps = tuple(
        Trap(kind="distraction", value=sum(map(totals.__getitem__, used)), cause=f"it sums {', '.join(used)}")
        for size in range(1, 5)
        for used in combinations(ledgers, size)
        if used != (wanted,)
    )
    how = f"sum(int(row['amount']) for row in {wanted})"
    question = Question(key="total", value=totals[wanted], how=how, traps=traps)
    asked = f"The folder {folder} holds CSV files. What is the total amount of the {wanted}?"
    return _task(rng, asked, [question], files, [f"{folder}/{wanted}.csv"])
