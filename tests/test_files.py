"""A file as people really save it gives the same result as a clean one, or a message naming the cause."""

import csv
import gzip
import io
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import gaptree as gt
from gaptree._tables import delimited

CODES = ["007", "7", "None", "NA", "#7", "Crème, brûlée", 'say "hi"']
DAYS = [datetime(2023, 12, 20, 9, 30) + timedelta(days=5 * k, hours=k % 9) for k in range(30)]
TABLES = {
    "scores": {
        "concept": CODES,
        "score": [51.4, 40.25, 38, 30.5, 22, 21, 9.5],
        "base": [1200, 300, 1500, 90, 80, 2000, 150],
    },
    "ratings": {
        "respondent": [k // 7 + 1000 for k in range(70)],
        "concept": CODES * 10,
        "rating": [k * k % 11 % 5 + 1 for k in range(70)],
    },
    "purchases": {
        "household": [1000 + k % 3 for k in range(90)],
        "time": [str(DAYS[k // 3]) for k in range(90)],
        "product": [CODES[k * k % 11 % 7] for k in range(90)],
        "quantity": [1.5, 1000, 0, 2, 1] * 18,
    },
    "products": {
        "product": CODES,
        "brand": ["Été", "Été", "NA", "NA", "#1", "#1", "#1"],
        "price": [1.5, 2, 2, 1.5, 2, 2, 1.5],
    },
    "matrix": {
        "from": CODES,
        **{code: [1000.5 * (j == k) + j * k % 5 for j in range(7)] for k, code in enumerate(CODES)},
    },
}
READERS = {
    "scores": lambda source: gt.read_scores(source).to_dict(),
    "ratings": lambda source: gt.score_concepts(source).to_dict(),
    "purchases": lambda source: gt.count_switches(source, quantity="quantity", max_interval=5.02).to_dict(),
    "products": lambda source: (
        gt.SwitchingMatrix(np.arange(49).reshape(7, 7), CODES).by(source, ["brand", "price"]).to_dict()
    ),
    "matrix": lambda source: gt.SwitchingMatrix(source).to_dict(),
}


def as_csv(table, delimiter=",", number=str, header=str, above=(), blank=None, **dialect):
    rows = [
        [cell if isinstance(cell, str) else number(cell) for cell in row] for row in zip(*table.values(), strict=True)
    ]
    if blank is not None:
        rows = [*rows[:2], blank * len(table), *rows[2:], blank * len(table)]
    text = io.StringIO()
    names = [name if name in CODES else header(name) for name in table]
    csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n", **dialect}).writerows([*above, names, *rows])
    return text.getvalue()


def german(number):
    return str(number).replace(".", ",")


def with_thousands(table):
    """Only amounts get them; ids do not."""
    amounts = ("base", "quantity", *CODES)
    return {name: [f"{value:,}" for value in values] if name in amounts else values for name, values in table.items()}


FORMS = {
    "clean": lambda table: as_csv(table).encode(),
    "semicolons and decimal commas": lambda table: as_csv(table, ";", german).encode(),
    "tabs": lambda table: as_csv(table, "\t").encode(),
    "bom": lambda table: as_csv(table).encode("utf-8-sig"),
    "utf-16": lambda table: as_csv(table, "\t").encode("utf-16"),
    "windows-1252": lambda table: as_csv(table).encode("cp1252"),
    "crlf": lambda table: as_csv(table, lineterminator="\r\n").encode(),
    "all quoted": lambda table: as_csv(table, quoting=csv.QUOTE_ALL).encode(),
    "title rows": lambda table: as_csv(table, above=[["Report for March"], ["Exported", "today"], []]).encode(),
    "padded title": lambda table: as_csv(table, above=[["Report", *[""] * (len(table) - 1)]]).encode(),
    "blank rows": lambda table: as_csv(table, blank=[]).encode(),
    "rows of separators": lambda table: as_csv(table, blank=[""]).encode(),
    "other headers": lambda table: as_csv(
        table, header=lambda name: f" {name.upper()} " if name not in ("brand", "price") else name
    ).encode(),
    "thousands": lambda table: as_csv(with_thousands(table)).encode(),
}


def without_column_names(result):
    return {key: value for key, value in result.items() if key != "notes"}


def agrees(kind, source):
    return without_column_names(READERS[kind](source)) == without_column_names(READERS[kind](TABLES[kind]))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", TABLES)
def test_text_files(kind, form, streamed, tmp_path, monkeypatch):
    content = FORMS[form](TABLES[kind])
    if streamed:
        monkeypatch.setattr(delimited, "HEAD_BYTES", len(content) - 4)
    (tmp_path / "product=x").mkdir()
    path = tmp_path / "product=x" / "it's [1].csv"
    path.write_bytes(content)
    assert agrees(kind, path)


def write_excel(table, path, sheets=("Data",)):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name in sheets:
        sheet = book.create_sheet(name)
        for row in (["A title"], [], list(table), *zip(*table.values(), strict=True)):
            sheet.append([datetime.fromisoformat(cell) if str(cell).startswith("202") else cell for cell in row])
    book.save(path)


def write_folder(table, path):
    path.mkdir()
    frame = pl.DataFrame(table, strict=False)
    frame[:3].write_parquet(path / "part-0.parquet")
    frame[3:].write_parquet(path / "part-1.parquet")
    (path / "_SUCCESS").touch()


WRITERS = {
    "t.csv.gz": lambda table, path: path.write_bytes(gzip.compress(as_csv(table).encode())),
    "t[1].parquet": lambda table, path: pd.DataFrame(table).to_parquet(path),
    "folder": write_folder,
    "t.xlsx": write_excel,
    "t.sav": lambda table, path: pyreadstat.write_sav(pd.DataFrame(table), path),
}


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in TABLES for name in WRITERS if (kind, name) != ("matrix", "t.sav")]
)
def test_other_formats(kind, name, tmp_path):
    WRITERS[name](TABLES[kind], tmp_path / name)
    assert agrees(kind, tmp_path / name)


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda table: pd.DataFrame(table, dtype=object),
    "pandas categories": lambda table: pd.DataFrame(table).astype("category"),
    "pandas nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "pandas in pieces": lambda table: pd.concat([pd.DataFrame(table)[:2], pd.DataFrame(table)[2:]]),
    "polars": lambda table: pl.from_pandas(pd.DataFrame(table)),
    "polars lazy": lambda table: pl.from_pandas(pd.DataFrame(table)).lazy().cast({pl.String: pl.Categorical}),
    "arrow": pa.table,
    "arrow in pieces": lambda table: pa.concat_tables([pa.table(table)[:2], pa.table(table)[2:]]),
    "arrow batch": pa.record_batch,
}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("kind", TABLES)
def test_frames(kind, frame):
    assert agrees(kind, FRAMES[frame](TABLES[kind]))


def test_a_partitioned_folder_has_its_columns(tmp_path):
    pd.DataFrame(TABLES["purchases"]).to_parquet(tmp_path / "log", partition_cols=["household"])
    assert agrees("purchases", tmp_path / "log")


@pytest.mark.parametrize(
    "spell",
    [
        *[
            lambda day, pattern=pattern: day.strftime(pattern)
            for pattern in (
                "%Y-%m-%dT%H:%M:%S.000Z",
                "%Y/%m/%d %H:%M",
                "%d/%m/%Y %H:%M",
                "%m/%d/%Y %I:%M %p",
                "%d.%m.%y %H:%M:%S",
                "%m/%d/%y %H:%M",
                "%d-%b-%y %H:%M",
                "%A, %B %d, %Y %H:%M",
            )
        ],
        lambda day: (day + timedelta(hours=day.day % 3)).strftime(f"%Y-%m-%d %H:%M:%S+0{day.day % 3}:00"),
        lambda day: (day - datetime(1899, 12, 30)) / timedelta(days=1),
        lambda day: day,
        np.datetime64,
        lambda day: pd.Timestamp(day, tz="UTC").tz_convert("Asia/Tokyo"),
    ],
)
def test_dates(spell):
    table = {**TABLES["purchases"], "time": [spell(DAYS[k // 3]) for k in range(90)]}
    assert agrees("purchases", table) and agrees("purchases", pd.DataFrame(table))


@pytest.mark.parametrize(
    "days",
    [
        [20240131, 20240201],
        [datetime(2024, 1, 31).date(), datetime(2024, 2, 1).date()],
        ["31 January 2024", "1st Feb 2024"],
    ],
)
@pytest.mark.parametrize("frame", [dict, pl.DataFrame, pa.table])
def test_whole_days(days, frame):
    assert (
        gt.count_switches(frame({"household": [1, 1], "time": days, "product": ["a", "b"]}), max_interval=1).n_pairs
        == 1
    )


def test_ambiguous_dates_are_refused():
    log = {"household": [1, 1], "time": ["01/02/2024", "02/01/2024"], "product": ["a", "b"]}
    with pytest.raises(gt.InputError, match=r"'01/02/2024' is ambiguous.*`date_order` to 'dmy' or 'mdy'"):
        gt.count_switches(log)
    assert [gt.count_switches(log, date_order=order).to_columns()["from"] for order in ("dmy", "mdy")] == [["b"], ["a"]]
    with pytest.raises(gt.InputError, match=r"row 2.*'01/13/2024' is not a date"):
        gt.count_switches({**log, "time": ["13/01/2024", "01/13/2024"]})


def test_ambiguous_numbers_are_refused(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("concept;score;base\nA;51%;1.200\nB;40 %;900\n")
    with pytest.raises(gt.InputError, match=r"row 2, column 'base': '1.200'.*`decimal`"):
        gt.read_scores(path)
    assert gt.read_scores(gt.File(path, decimal=",")).bases.tolist() == [1200, 900]


def test_small_percentages_with_a_sign_are_not_proportions():
    assert gt.read_scores({"concept": ["A", "B"], "score": ["0.4%", "0.9%"], "base": [9000, 9000]}).unit == "percent"


def test_totals_never_become_products_or_concepts(example):
    frame = pd.DataFrame(example[0].counts.toarray(), example[0].labels, example[0].labels)
    with_column = frame.assign(Total=frame.sum(axis=1))
    with_both = pd.concat([with_column, with_column.sum().to_frame("Total").T])
    for form in (
        with_column,
        with_both,
        with_both.drop(columns="Total"),
        with_both.rename(index={"Total": "Grand total"}),
    ):
        assert gt.SwitchingMatrix(form).to_dict()["counts"] == example[0].to_dict()["counts"]
    assert "Total" in gt.SwitchingMatrix(frame.rename(index={"B": "Total"}, columns={"B": "Total"})).labels
    scores = gt.read_scores({"concept": ["A", "B", "TOTAL"], "score": [5, 6, None]})
    assert scores.labels == ("A", "B") and "'TOTAL'" in scores.notes[0]


def test_a_merged_cell_fills_its_rows(tmp_path):
    write_excel(TABLES["products"], tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book["Data"].merge_cells("B8:B10")
    book.save(tmp_path / "t.xlsx")
    assert agrees("products", tmp_path / "t.xlsx")


def test_choice_of_sheet(tmp_path):
    write_excel(TABLES["scores"], tmp_path / "t.xlsx", ("Wave 1", "Wave 2"))
    with pytest.raises(gt.InputError, match=r"'Wave 1', 'Wave 2'.*`sheet`"):
        gt.read_scores(tmp_path / "t.xlsx")
    assert agrees("scores", gt.File(tmp_path / "t.xlsx", sheet="wave 2"))


@pytest.mark.parametrize("head", [10**6, 60])
def test_errors_give_file_row_column_and_value(tmp_path, monkeypatch, head):
    monkeypatch.setattr(delimited, "HEAD_BYTES", head)
    path = tmp_path / "log.csv"
    path.write_text("Title\n\nhousehold,time,product,units\n1,1,a,1\n1,2,a,1\n\n,,,\n1,3,a,1\n1,4,b,two\n")
    with pytest.raises(gt.InputError, match=r"log.csv, row 9, column 'units': 'two' is not a number"):
        gt.count_switches(path, quantity="units")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", b"concept,score\n", "empty"),
        ("t.csv", b"A,5\nB,6\nC,7\n", "no header"),
        ("t.csv", b"concept,score\nA,5\nB,6,5\nC,7\n", "row 3: 3 cells"),
        ("t.csv", b'concept,score\nA,5\n"B,6\nC,7\n', "never closed"),
        ("t.csv", b"concept,score,score\nA,5,6\n", "2 columns called"),
        ("t.csv", bytes(range(256)) * 9, "t.csv"),
        ("t.csv.gz", b"plain", "cannot be read"),
        ("t.xlsx", b"plain", "cannot be read"),
        ("t.parquet", b"plain", "cannot be read"),
        ("t.sav", b"plain", "cannot be read"),
        ("absent.csv", None, "does not exist"),
    ],
)
def test_broken_files_name_their_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(gt.InputError, match=message):
        gt.read_scores(tmp_path / name)


def test_a_long_matrix_may_have_other_columns():
    matrix = gt.SwitchingMatrix({"id": [1, 2], "from": ["a", "b"], "to": ["b", "a"], "Count": [3, 4]})
    assert matrix.counts.toarray().tolist() == [[0, 3], [4, 0]]


def test_mixed_line_endings_in_a_large_file_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 50)
    (tmp_path / "log.csv").write_bytes(b"household,time,product\n" + b"1,1,a\n1,2,b\r\n" * 9)
    with pytest.raises(gt.InputError, match="lines end in different ways"):
        gt.count_switches(tmp_path / "log.csv")


def test_names_that_look_the_same_are_one():
    names = ["Caf\u00e9 A", "Cafe\u0301 A", "Caf\u00e9\u00a0A", "Tea"]
    scores = gt.score_concepts({"respondent": range(8), "concept": names * 2, "rating": [1, 2, 3, 4, 5, 5, 5, 1]})
    assert sorted(scores.bases) == [2, 6]
    matrix = gt.SwitchingMatrix(np.ones((4, 4)) * 2).by({"product": range(4), "brand": names}, "brand")
    assert matrix.counts.toarray().tolist() == [[18, 6], [6, 2]]
