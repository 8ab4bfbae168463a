"""One real `toolmaze sweep` against a loopback model, in a folder of its own, and all that it leaves."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tests.support.browser import opened
from tests.support.latex import overruns
from tests.support.loopback import Loopback
from tests.support.recovering import recovering
from tests.support.report_runs import HOSTILE
from toolmaze import generate, load
from toolmaze.paths import NOTEBOOKS
from toolmaze.report import NOTEBOOK_FOLDER

NAME = "<img src=x onerror='window.pwned=1'>$a$_"
SELECTION = {"suite": "short", "tasks_per_level": 1}


def toolmaze(folder, *arguments):
    """Runs with a user's own `python3` kernel installed, which must not be the one that is used."""
    decoy = folder / "jupyter/kernels/python3"
    decoy.mkdir(parents=True, exist_ok=True)
    (decoy / "kernel.json").write_text(
        json.dumps({"argv": ["false"], "display_name": "", "language": "python"})
    )
    environment = os.environ | {"JUPYTER_PATH": str(folder / "jupyter")}
    command = [sys.executable, "-m", "toolmaze", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    scenarios = generate(**SELECTION)
    careful = recovering(scenarios)

    def script(asked):
        return HOSTILE if asked.request == scenarios[0].request else careful(asked)

    with Loopback(script) as server:
        models = [{"name": f"openai/{NAME}", "api_base": server.api_base, "price": [1, 2]}]
        config = {"selection": SELECTION, "models": models, "guards": ["none", "retry"], "agents": ["naive"]}
        (folder / "mine.yaml").write_text(json.dumps(config))
        done = toolmaze(folder, "sweep", "mine.yaml")
    assert done.returncode == 0, done.stderr
    out = folder / "reports/mine"
    page = BeautifulSoup((out / "index.html").read_text(encoding="utf-8"), "html.parser")
    return SimpleNamespace(done=done, out=out, page=page, results=load(folder / "runs/mine").results())


def test_the_path_goes_to_stdout_and_progress_to_the_terminal(swept):
    assert swept.done.stdout.strip() == str(Path("reports/mine/index.html"))
    assert "40/40 episodes" in swept.done.stderr
    assert "Traceback" not in swept.done.stderr
    assert "Warning" not in swept.done.stderr


def test_executed_copies_lie_beside_the_page(swept):
    expected = [path.name for path in sorted(NOTEBOOKS.glob("*.ipynb"))[2:] if "published" not in path.name]
    assert [path.name for path in sorted(swept.out.glob("*.ipynb"))] == expected
    for name in expected:
        notebook = nbformat.read(swept.out / name, as_version=4)
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
        assert notebook.metadata.papermill.parameters
        assert not [output for cell in code for output in cell.outputs if output.get("name") == "stderr"]
    assert not (swept.out / ".draft").exists()


@pytest.mark.parametrize("name", ["03_sweep.ipynb", "11_methods.ipynb"])
def test_an_executed_copy_runs_again_from_where_it_lies_and_pays_nothing(swept, tmp_path, monkeypatch, name):
    """The model's server is gone by now, so any call to it would fail."""
    report = shutil.copytree(swept.out.parents[1], tmp_path / "moved") / "reports/mine"
    (report / "methods.txt").unlink()
    monkeypatch.chdir(report)
    monkeypatch.setenv(NOTEBOOK_FOLDER, "")  # so that it is unset again afterwards
    monkeypatch.delenv(NOTEBOOK_FOLDER)
    variables = {}
    for cell in nbformat.read(report / name, 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, variables)
    if "sweep" in name:
        assert len(variables["run"].results()) == len(swept.results)
    else:
        assert (report / "methods.txt").read_text() == (swept.out / "methods.txt").read_text()
    assert not {"runs", "reports", ".draft"} & {path.name for path in report.iterdir()}


def test_the_page_leads_with_what_was_run_and_a_few_findings_about_it(swept):
    scope, findings = swept.page.select_one(".scope").text, swept.page.select_one(".findings")
    assert "4 tasks of the short suite" in scope
    assert f"{len(swept.results)} scored episodes" in scope
    assert (len(findings.select("li")), len(findings.select("img"))) == (5, 1)
    assert "Success under faults goes from 75% to 75%" in findings.text
    assert "+retry: a guard that repeats" in findings.text
    assert not {"Recorded run", "Published"} & {
        mark.text.split(":")[0] for mark in swept.page.select(".tm-origin")
    }


def test_the_page_has_no_code_no_empty_sections_and_no_broken_links(swept):
    assert not swept.page.select(".input, .input_area, .highlight")
    headings = [heading.text for heading in swept.page.select("main h2, main h3")]
    assert {"Results", "Recovery", "Failures", "Guards", "Episodes"} <= set(headings)
    assert not {"Reliability over repeats", "What is missing", "Published results"} & set(headings)
    ids = [tag["id"] for tag in swept.page.select("[id]")]
    assert len(ids) == len(set(ids))
    for link in (tag["href"] for tag in swept.page.select("a[href]")):
        assert link[1:].partition("?")[0] in ids if link.startswith("#") else (swept.out / link).is_file()


def test_figures_tables_methods_and_dataset_are_saved(swept, tmp_path):
    import datasets

    figures = swept.page.select(".tm-figure")
    starts = {"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG"}
    for suffix, start in starts.items():
        saved = list(swept.out.glob(f"figures/*.{suffix}"))
        assert len(saved) == len(figures) > 4
        assert all(path.read_bytes().startswith(start) for path in saved)
    for suffix in ("csv", "md", "tex"):
        assert len(list(swept.out.glob(f"tables/*.{suffix}"))) == len(swept.page.select(".tm-table"))
    board = csv.DictReader(io.StringIO((swept.out / "tables/leaderboard.csv").read_text()))
    assert {row["condition"]: float(row["tsr"]) for row in board}[NAME] == pytest.approx(75)
    assert (swept.out / "methods.txt").read_text().strip() in swept.page.text
    dataset = datasets.load_dataset(str(swept.out / "dataset"), split="train", cache_dir=str(tmp_path))
    assert list(dataset["trial_id"]) == list(swept.results["trial_id"])


def test_no_latex_table_overruns_the_page(swept, tmp_path):
    tables = sorted(swept.out.glob("tables/*.tex"))
    assert tables
    assert overruns(tmp_path, tables) == []


def test_the_page_works_alone_and_offline_on_a_desktop_on_a_phone_and_in_print(swept, tmp_path):
    alone = tmp_path / "index.html"
    alone.write_bytes((swept.out / "index.html").read_bytes())
    with opened(alone) as page:
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        expect(page.locator(".findings")).to_contain_text(NAME)
        assert page.evaluate("document.querySelector('.findings').getBoundingClientRect().bottom") < 900
        page.locator("nav").get_by_text("Episodes", exact=True).click()
        browser = page.locator(".tm-browser").first
        for name, value in {"model": NAME, "level": "C1", "mode": "P2", "verdict": "failure"}.items():
            browser.locator(f"select[name={name}]").select_option(value)
        expect(browser.locator(".tm-list button")).to_have_count(1)
        expect(browser.locator(".tm-own .tm-text").last).to_have_text(HOSTILE)
        for width in (1320, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width

        label = page.locator("td a").first
        label.click()
        expect(page.locator(".tm-browser .tm-own")).to_be_visible()
        expect(page.locator(".tm-browser select[name=finding] option:checked")).to_contain_text(
            label.inner_text()
        )

        page.set_viewport_size({"width": 390, "height": 800})
        shrunk = "[...document.querySelectorAll('figure img')].map(image => image.width / image.naturalWidth)"
        assert min(page.evaluate(shrunk)) * 12 > 9  # the pixels of 9-point text

        page.emulate_media(media="print")
        page.set_viewport_size({"width": 700, "height": 1000})  # A4 within its margins
        for table in page.locator(".tm-table table").all():
            assert table.evaluate("table => table.checkVisibility()")
            assert table.evaluate("table => table.getBoundingClientRect().right") <= 700
