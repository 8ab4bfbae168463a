"""Builds a report: executes the notebooks, keeps the copies, and exports the page from them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
from papermill.translators import PythonTranslator

from toolmaze.errors import Unfinished, UserError
from toolmaze.paths import NOTEBOOKS
from toolmaze.records import Json
from toolmaze.report.draft import FAILED, INDEX, drafting
from toolmaze.report.export import export
from toolmaze.report.kernel import Kernel, NotebookFailed, started
from toolmaze.report.notebooks import declared, taking
from toolmaze.store import RunFolder
from toolmaze.store.manifest import is_run_folder

REPORTS = Path("reports")


def _settle(copy: Path, out: Path) -> Any:
    """Points an executed copy at the report's folder and not its draft, so that it can run again there."""
    notebook = nbformat.read(copy, as_version=4)  # type: ignore[no-untyped-call]
    draft, final = (PythonTranslator.translate(str(folder)) for folder in (copy.parent, out))
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", ()):
            cell.source = cell.source.replace(f"out = {draft}", f"out = {final}")
    record = notebook.metadata.papermill
    record.output_path = str(out / copy.name)
    if record.parameters.get("out") == str(copy.parent):
        record.parameters["out"] = str(out)
    nbformat.write(notebook, copy)  # type: ignore[no-untyped-call]
    return notebook


def _execute(kernel: Kernel, notebook: Path, draft: Path, parameters: Json) -> Any:
    copy = draft / notebook.name
    try:
        kernel.run(notebook, copy, parameters)
    except NotebookFailed as failure:
        _settle(copy, draft.parent)
        kept = copy.replace(draft.parent / FAILED)
        error = Unfinished if notebook.parent == NOTEBOOKS else UserError
        raise error(f"{failure} The traceback is in {kept}.") from None
    return _settle(copy, draft.parent)


def _write(
    runs: Sequence[Path], sections: Sequence[Path], draft: Path, sizes: str | Path | None, with_recorded: bool
) -> None:
    options: Json = {"runs": [str(run) for run in runs], "with_recorded": with_recorded}
    options |= {"sizes": str(sizes)} if sizes else {}
    copies = {}
    with started(draft) as kernel:
        for number, notebook in enumerate(sections, 1):
            if sys.stderr.isatty():
                print(
                    f"\r\x1b[KReport: {notebook.stem} ({number} of {len(sections)})", end="", file=sys.stderr
                )
            own = {name: options[name] for name in sorted(options.keys() & declared(notebook))}
            try:
                copies[notebook.name] = _execute(kernel, notebook, draft, own | {"out": str(draft)})
            finally:
                if sys.stderr.isatty():
                    print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    title = ", ".join(dict.fromkeys(run.resolve().name for run in runs))
    (draft / INDEX).write_text(export(copies, title, with_recorded), encoding="utf-8", errors="replace")


def _sections(notebooks: str | Path | None, with_recorded: bool) -> list[Path]:
    return taking("runs", notebooks, *["with_recorded"] * with_recorded)


def _check_sizes(sizes: str | Path | None) -> None:
    if sizes:
        from toolmaze.analysis.sizes import given_sizes

        given_sizes(sizes)


def build(
    *runs: str | Path,
    out: str | Path,
    notebooks: str | Path | None = None,
    sizes: str | Path | None = None,
    with_recorded: bool = False,
) -> Path:
    """Writes the report of these run folders or trace files into `out`, and returns its page. Calls no model.

    `notebooks` is a folder of edited or added notebooks, and `sizes` a table of further models' sizes.
    `with_recorded` adds the runs that ship with ToolMaze and the paper's results, each marked as such.
    """
    paths, out = [Path(run).expanduser() for run in runs], Path(out).expanduser()
    if not paths:
        raise UserError("No run folder was given. Name at least one.")
    for path in paths:
        if is_run_folder(path) or not path.exists():
            RunFolder(path)  # which says what is wrong with it
    _check_sizes(sizes)
    sections = _sections(notebooks, with_recorded)
    with drafting(out, sections) as draft:
        _write(paths, sections, draft, sizes, with_recorded)
    return out / INDEX


def sweep(
    config: str | Path = "quick",
    models: str | Sequence[str] | None = None,
    *,
    out: str | Path | None = None,
    notebooks: str | Path | None = None,
    sizes: str | Path | None = None,
    with_recorded: bool = False,
) -> Path:
    """Runs or resumes a config in `runs/<name>`, reports it in `reports/<name>`, and returns the page."""
    from toolmaze.sweep import load_config

    loaded = load_config(config, models)
    _check_sizes(sizes)
    out = Path(out).expanduser() if out else REPORTS / loaded.name
    sweeps, sections = taking("config", notebooks), _sections(notebooks, with_recorded)
    if len(sweeps) != 1:
        raise UserError(
            f"{len(sweeps)} notebooks take the parameter `config`. Exactly one must run the sweep."
        )
    names = [models] if isinstance(models, str) else list(models or ())
    with drafting(out, [*sweeps, *sections]) as draft:
        try:
            with started(draft, progress_to_terminal=True) as kernel:
                _execute(
                    kernel, sweeps[0], draft, {"config": str(config), "models": names, "out": str(loaded.out)}
                )
        except Unfinished as error:
            partial = f"`toolmaze report {loaded.out} --out {out}` reports what is there."
            raise Unfinished(f"{error} {partial}" if loaded.out.is_dir() else str(error)) from None
        _write([loaded.out], sections, draft, sizes, with_recorded)
    return out / INDEX
