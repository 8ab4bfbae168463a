"""The words, names and phrases that tasks are drawn from. No word holds a digit."""

import random
from collections.abc import Sequence

from toolmaze.families.grounded.task import Question

# Words that a reply would not use of its own accord.
_NOUNS = """
    acorn almond anchor anvil apricot apron badger bagel bamboo banjo barley barrel basil beacon
    beaver beetle birch biscuit bison blanket bonnet bramble bridle bucket bugle cabbage cactus
    camel candle canoe canyon carrot cashew castle cedar celery cello cherry chimney chisel clover
    cobalt coconut comet compass copper coral cougar cradle crayon cricket crocus cypress daisy
    dolphin donkey dragon eagle easel elbow ember falcon fennel ferret fiddle flannel fossil garlic
    gazelle gecko geyser ginger glacier goblet gopher granite gravel hammock harbour harp hazel
    helmet heron hickory hornet iceberg igloo iguana island ivory jackal jaguar jasmine juniper
    kayak kettle koala ladder ladle lagoon lantern lemon lentil leopard lilac lizard llama lobster
    locket lotus magnet magpie mallet mango maple marble meadow melon mitten moose muffin mustard
    napkin nectar nutmeg oasis olive onion orchid ostrich otter oyster paddle panther papaya parrot
    parsley peanut pebble pelican penguin pepper pigeon pillow plum pony poppy pretzel puffin
    pumpkin quail quartz quilt rabbit raccoon radish raisin raven ribbon robin saddle saffron salmon
    sandal satchel shovel sparrow spinach spruce squid starling thimble thistle tiger tomato trumpet
    tulip tunnel turnip turtle valley velvet violin volcano waffle wagon walnut walrus weasel
    whistle willow wombat yogurt zebra
"""
_FIRST_NAMES = "Ada Bram Chloe Dev Elif Femi Greta Hugo Ines Jun Kofi Lena Mateo Nadia Omar Priya Rosa Tariq"
_LAST_NAMES = "Abara Berg Costa Dube Eze Fujii Gill Horvat Ito Jain Kaya Lund Mora Novak Okoye Park Rao Silva"
_COMPANY_STEMS = """
    Alderton Brightwater Corvane Dunmore Eastvale Fenwick Galloway Harlow Ironwood Kestrel Larkspur Marlowe
    Norcross Oakhaven Pembrook Quarrytop Redfern Stonegate Thornbury Umberly Vantry Westmark Yarrow Zellwood
"""
NOUNS = _NOUNS.split()
COMPANY_STEMS = _COMPANY_STEMS.split()
TRADES = ("Shipping", "Freight", "Foods", "Textiles", "Metals", "Media", "Labs", "Motors")
REGIONS = ("North", "South", "East", "West")
# Each pair is alike in name and different in meaning.
CATEGORY_PAIRS = (
    ("Garden Tools", "Garden Furniture"),
    ("Office Paper", "Office Chairs"),
    ("Kitchen Knives", "Kitchen Linen"),
    ("Sports Shoes", "Sports Bags"),
    ("Pet Food", "Pet Toys"),
    ("Camping Stoves", "Camping Tents"),
)


def person(rng: random.Random) -> str:
    return f"{rng.choice(_FIRST_NAMES.split())} {rng.choice(_LAST_NAMES.split())}"


def ids(rng: random.Random, letter: str, count: int) -> list[str]:
    return [f"{letter}{number}" for number in sorted(rng.sample(range(1000, 10_000), count))]


def categories(rng: random.Random) -> dict[str, str]:
    """Four categories, each with its absent lookalike."""
    pairs = [rng.sample(pair, 2) for pair in rng.sample(CATEGORY_PAIRS, 4)]
    return {present: absent for present, absent in pairs}  # noqa: C416


def answer_file(rng: random.Random, suffix: str = "json") -> str:
    return f"{rng.choice(NOUNS)}_answer.{suffix}"


def json_shape(questions: Sequence[Question]) -> str:
    kinds = {int: "<integer>", float: "<unrounded number>"}
    return "{" + ", ".join(f'"{question.key}": {kinds[type(question.value)]}' for question in questions) + "}"


def write_json(path: str, questions: Sequence[Question]) -> str:
    return f"Write the answer to the file {path} as JSON: {json_shape(questions)}"


def numbered(rng: random.Random, asked: dict[str, Question]) -> tuple[str, tuple[Question, ...]]:
    """The questions as q1, q2... in random order, so that a place says nothing about an answer."""
    texts = rng.sample(list(asked), len(asked))
    keyed = {text: asked[text].model_copy(update={"key": f"q{n}"}) for n, text in enumerate(texts, 1)}
    return "\n".join(f"{question.key}: {text}" for text, question in keyed.items()), tuple(keyed.values())
