"""`toolmaze scaling` on tables as people save them."""

import json
import re
import zipfile

import openpyxl
import pytest

from toolmaze.analysis import fit_scaling
from toolmaze.cli import main
from toolmaze.errors import UserError
from toolmaze.paths import DATA

PAPER = DATA / "published" / "scale_points.csv"
CLEAN = PAPER.read_text()
HEADER = "model,params_b,tsr,prr\n"
EUROPEAN = re.sub(r"(;\d+)\.", r"\1,", CLEAN.replace(",", ";"))
VARIANTS = {
    "semicolons and decimal commas": EUROPEAN.encode("cp1252"),
    "quoted decimal commas": re.sub(r",(\d+)\.(\d+)", r',"\1,\2"', CLEAN).encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "title, blanks and notes": f"Ours, 2026\n,,,\n\n{CLEAN}\nAverage,384,54,35\nNote: a, b\n".encode(),
    "Excel's sep line": f"sep=;\n{EUROPEAN}".encode(),
    "units": re.sub(r",(\d+),([\d.]+),([\d.]+)", r",\1B,\2%, \3 %", CLEAN)
    .replace("27B,44", "27000 M,44")
    .replace("862B", "0.862T")
    .encode(),
    "headings": CLEAN.replace(HEADER, " Model ,Params (B),TSR (%),PRR %\n").encode(),
    "ranks": "".join(f"#{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())).encode(),
    "Markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in CLEAN.replace(HEADER, HEADER + "---,--:,--:,--:\n").splitlines()
    ).encode(),
}


def table(tmp_path, content):
    path = tmp_path / "points.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def scaling_json(path, capsys):
    assert main(["scaling", str(path), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_command_gives_the_papers_figures(capsys):
    assert main(["scaling", str(PAPER)]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("17.85", "4.88", "3.66", "unbounded"))
    data = scaling_json(PAPER, capsys)
    assert [round(data[key], 2) for key in ("tsr_slope", "prr_slope", "ratio")] == [17.85, 4.88, 3.66]
    assert data["ratio_interval"] is None


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_saved_variant_reads_like_the_clean_table(variant, tmp_path):
    assert fit_scaling(table(tmp_path, VARIANTS[variant])).points.equals(fit_scaling(PAPER).points)


def test_a_workbook_with_a_cover_sheet_and_percent_cells(tmp_path):
    clean = fit_scaling(PAPER).points
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    sheet.append(["Results"])
    sheet.append([None, "MODEL", "TSR", "PRR", "Size"])
    for point in clean.itertuples():
        sheet.append([None, point.model, point.tsr / 100, point.prr, f"{point.params_b:g}b"])
        sheet.cell(sheet.max_row, 3).number_format = "0.0%"
        sheet.cell(sheet.max_row, 4).number_format = '0.0"%"'
    book.save(tmp_path / "points.xlsx")
    assert fit_scaling(tmp_path / "points.xlsx").points.equals(clean)


@pytest.mark.parametrize("rows", [1, 300])
def test_a_small_workbook_that_unpacks_to_a_flood_of_cells_is_refused(rows, tmp_path):
    plain, flooded = tmp_path / "plain.xlsx", tmp_path / "flooded.xlsx"
    openpyxl.Workbook().save(plain)
    cells = b"<sheetData>%b</sheetData>" % (b"<row>%b</row>" % (b"<c/>" * (4_000_000 // rows)) * rows)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(flooded, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(
                name, re.sub(rb"<sheetData ?/>|<sheetData></sheetData>", cells, source.read(name))
            )
    assert flooded.stat().st_size < 50_000
    with pytest.raises(UserError, match="over 300,000 cells"):
        fit_scaling(flooded)


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [
        ('a,"0,135",1,1\nb,"1,711",2,2', [0.135, 1.711]),
        ("a,1.711,1.5,1\nb,135M,2,2", [0.135, 1.711]),
        ('a,"1,234.5",1,1\nb,"1.600,0",2,2', [1234.5, 1600]),
        ("a,1 600,1,1\nb,2.7e1,2,2", [27, 1600]),
    ],
)
def test_marks_that_the_table_settles(rows, sizes, tmp_path):
    assert fit_scaling(table(tmp_path, HEADER + rows)).points["params_b"].tolist() == pytest.approx(sizes)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (CLEAN.replace("862", '"1,234"'), "line 7: params_b '1,234' is ambiguous. Write 1234 or 1.234."),
        (EUROPEAN.replace("862", "1,234"), "'1,234' is ambiguous"),
        (EUROPEAN.replace("862", "1.600"), "'1.600' is ambiguous"),
        (CLEAN.replace("68.0", "68,0"), "line 7 has 5 cells"),
        (CLEAN.replace("68.0", "168"), "tsr '168' is out of range"),
        (CLEAN.replace("862", "0"), "params_b '0' is out of range"),
        (CLEAN.replace("862", "862000000000"), "Give billions"),
        (CLEAN.replace("862", "8x7B"), "'8x7B' is not a number"),
        (CLEAN.replace("prr", "other"), "no column 'prr'"),
        (CLEAN.replace("prr", "prr,TSR"), "'tsr' is there twice"),
        (CLEAN + "glm-5.1,754,1,1", "'glm-5.1' is there twice"),
        (HEADER, "no rows"),
        (HEADER + "".join(f"m{n},1,1,1\n" for n in range(1001)), "limit of 1,000 rows"),
        (b"PK\x03\x04 torn", "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx or CSV"),
    ],
    ids=lambda value: value[:40] if len(value) < 70 else "",
)
def test_a_bad_table_gets_one_line_that_names_the_cause(content, named, tmp_path, capsys):
    assert main(["scaling", str(table(tmp_path, content))]) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert named in error


def test_a_model_without_a_size_is_left_out_by_name(tmp_path, capsys):
    data = scaling_json(table(tmp_path, CLEAN + "Closed-70B,n/a,99,99\n"), capsys)
    assert data["left_out"] == {"Closed-70B": "its size is unknown"}
    assert round(data["ratio"], 2) == 3.66


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ("a,1,20,10\nb,10,40,20\nc,10,45,25", "three different sizes"),
        ("a,1,0,0\nb,10,0,0\nc,100,0,0", "floor"),
        ("a,1,20,0\nb,10,40,1\nc,100,60,30", "mean PRR is stuck at the floor"),
        ("a,1,0.2,0.1\nb,10,0.4,0.2\nc,100,0.6,0.4", "not 0.445"),
        ("a,1,100,20\nb,10,99,30\nc,100,100,50", "ceiling"),
        ("a,1,20,30\nb,10,40,30\nc,100,70,30", "does not change with size"),
        ("a,1,0,\nb,10,40,10\nc,100,70,30", "defined for fewer than three sizes"),
    ],
)
def test_an_explanation_stands_in_for_a_ratio(rows, why, tmp_path, capsys):
    data = scaling_json(table(tmp_path, HEADER + rows), capsys)
    assert (data["ratio"], data["ratio_interval"]) == (None, None)
    assert why in data["explanation"]
