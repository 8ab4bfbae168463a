"""Compiles tables as a paper would."""

import re
import shutil
import subprocess

import pytest


def overruns(folder, tables, options="10pt"):
    """What pdflatex says of these `.tex` files, in an article with booktabs and longtable alone."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    body = "\n\n".join(path.read_text(encoding="utf-8") for path in tables)
    head = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,longtable}}\begin{{document}}"
    (folder / "paper.tex").write_text(f"{head}\n{body}\n\\end{{document}}\n", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    return re.findall(r"Overfull .*", done.stdout)
