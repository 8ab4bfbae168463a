"""Joins executed notebooks into one page: findings first, then each notebook without its code."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
from bs4 import BeautifulSoup
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from nbconvert.exporters.html import HTMLExporter

from toolmaze.report import METADATA

NOTEBOOK_ONLY = "notebook-only"  # a cell's tag
_ORIGINS = ("own", "recorded", "published")

_Cell = Any


@dataclass(frozen=True)
class Heading:
    depth: int
    text: str
    anchor: str


@dataclass(frozen=True)
class Section:
    html: Markup
    headings: list[Heading]
    notebook: str


def _shown(cell: _Cell) -> _Cell:
    cell = deepcopy(cell)
    if cell.cell_type == "code":
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return cell


def _parts(cells: Sequence[_Cell]) -> Iterator[list[_Cell]]:
    part: list[_Cell] = []
    for cell in cells:
        if part and cell.cell_type == "markdown" and cell.source.lstrip().startswith("## "):
            yield part
            part = []
        part.append(cell)
    yield part


def _is_silent(cells: Sequence[_Cell]) -> bool:
    code = [cell for cell in cells if cell.cell_type == "code"]
    return bool(code) and not any(cell.outputs for cell in code)


def _worth_showing(notebook: Any) -> list[_Cell]:
    """A `##` part whose code showed nothing is left out with its text, and so is a wholly silent notebook."""
    cells = [_shown(cell) for cell in notebook.cells if NOTEBOOK_ONLY not in cell.metadata.get("tags", ())]
    opening, *parts = _parts(cells)
    kept = [*opening, *(cell for part in parts if not _is_silent(part) for cell in part)]
    return [] if _is_silent(cells) else [cell for cell in kept if not _is_silent([cell])]


def _section(cells: list[_Cell], name: str, exporter: HTMLExporter, anchors: set[str]) -> Section:
    body, _ = exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells))  # type: ignore[no-untyped-call]
    soup, headings = BeautifulSoup(body, "html.parser"), []
    for cell in soup.select("[id^=cell-id]"):
        del cell["id"]
    for tag in soup.select("h1, h2, h3, h4, h5"):
        depth, text = int(tag.name[1]), tag.get_text()
        anchor = re.sub(r"\W+", "-", text.lower()).strip("-")
        while anchor in anchors:
            anchor += "-"
        anchors.add(anchor)
        tag.name, tag["id"] = f"h{depth + 1}", anchor  # the page's title is the only h1
        headings.append(Heading(depth, text, anchor))
    return Section(Markup(soup), headings, name)


def export(notebooks: Sequence[Path], title: str) -> str:
    exporter = HTMLExporter(  # type: ignore[no-untyped-call]
        template_name="basic",
        exclude_input=True,
        exclude_output_prompt=True,
        exclude_input_prompt=True,
        exclude_anchor_links=True,
        embed_images=True,
    )
    sections, marked, anchors = [], [], {"findings"}
    for path in notebooks:
        cells = _worth_showing(nbformat.read(path, as_version=4))  # type: ignore[no-untyped-call]
        outputs = (output for cell in cells for output in cell.get("outputs", ()))
        marked += [output.metadata[METADATA] for output in outputs if METADATA in output.get("metadata", ())]
        if cells:
            sections.append(_section(cells, path.name, exporter, anchors))
    findings = defaultdict(list)
    for mark in sorted(marked, key=lambda mark: _ORIGINS.index(mark["origin"])):
        findings[mark["label"]].append(mark)
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("index.html.j2").render(
        title=title,
        findings=findings,
        sections=sections,
        version=version("toolmaze"),
    )
