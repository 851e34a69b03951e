"""Tables with a header, as programs write them and as people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from raysad.errors import RaysadError
from raysad.io.files import File

DELIMITERS = ",;\t| "
TITLE_LINES = 30
BATCH_ROWS = 1_000_000
BLANKS = pa.array(["", "na", "n/a", "#n/a", "null", "none", "-"])
# What a spreadsheet would run. A plain signed number is not a formula.
_FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def column_name(typed: str) -> str:
    return re.sub(r"[\s_.\-]+", "_", typed.strip().lower()).strip("_")


def is_parquet(file: File) -> bool:
    return file.head.startswith(b"PAR1")


def find_header(file: File, known: Collection[str]) -> tuple[int, str, list[str]]:
    """The line, delimiter and names of the row that holds the most `known` column names."""
    lines = islice(io.StringIO(file.opening, newline=None), TITLE_LINES)
    rows = [
        (number, delimiter, [column_name(cell) for cell in cells])
        for number, line in enumerate(lines)
        for delimiter in DELIMITERS
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " ")
    ]
    return max(rows, key=lambda row: len({*row[2]} & {*known}), default=(0, ",", []))


def column_names(file: File, known: Collection[str]) -> list[str]:
    if not is_parquet(file):
        return find_header(file, known)[2]
    with file.reading("Parquet"):
        schema = parquet.read_schema(file.path, filesystem=file.system)
    return [column_name(name) for name in schema.names]


def read_parquet(file: File) -> pa.Table:
    with file.reading("Parquet"), file.system.open_input_file(file.path) as stream:
        return parquet.ParquetFile(stream).read()


def read_by_clip(file: File, known: Collection[str]) -> Iterator[pa.Table]:
    """A large Parquet file, a few whole clips at a time. Anything else, at once."""
    if is_parquet(file):
        with file.reading("Parquet"), file.system.open_input_file(file.path) as stream:
            content = parquet.ParquetFile(stream)
            if content.metadata.num_rows > BATCH_ROWS and "clip" in content.schema_arrow.names:
                counts = content.read(["clip"])["clip"].value_counts()
                batch = np.cumsum(counts.field("counts").to_numpy()) // BATCH_ROWS
                for number in np.unique(batch):
                    wanted = pc.field("clip").isin(counts.field("values").filter(batch == number))
                    yield tidy(
                        parquet.read_table(stream, filters=wanted, pre_buffer=False),
                        known,
                        str(file),
                    )
                return
    yield read_table(file, known)


def read_table(file: File, known: Collection[str]) -> pa.Table:
    """CSV or Parquet. A CSV's cells stay text, so that `007` is not 7."""
    if is_parquet(file):
        return tidy(read_parquet(file), known, str(file))
    line, delimiter, names = find_header(file, known)
    if not any(names):
        raise RaysadError(f"{file} is empty.")
    ragged: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(DELIMITERS + '"\x1a') and not row.text.startswith("#"):
            ragged.append(row)
        return "error" if ragged else "skip"

    with file.reading("CSV"), file.open() as stream:
        try:
            table = arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(skip_rows=line, encoding=file.encoding),
                arrow_csv.ParseOptions(
                    delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside
                ),
                arrow_csv.ConvertOptions(default_column_type=pa.string()),
            )
        except pa.ArrowInvalid:
            if not ragged:
                raise
            raise RaysadError(
                f"{file} has a row of {ragged[0].actual_columns} columns under a header of "
                f"{ragged[0].expected_columns}: '{ragged[0].text[:40]}...'"
            ) from None
    return tidy(
        table.rename_columns([name.strip(' "') for name in table.column_names]), known, str(file)
    )


def tidy(table: pa.Table, known: Collection[str], source: str) -> pa.Table:
    """The table with plain column names."""
    names = [column_name(name) for name in table.column_names]
    if twice := [name for name, count in Counter(names).items() if count > 1 and name in known]:
        raise RaysadError(f"{source} has two columns named '{twice[0]}'. Remove one.")
    return table.rename_columns(names)


def require(table: pa.Table, columns: Collection[str], source: str, layout: str) -> None:
    if missing := [name for name in columns if name not in table.column_names]:
        raise RaysadError(f"{source} has no '{missing[0]}' column. {layout}")


def texts(table: pa.Table, name: str, source: str) -> pa.ChunkedArray:
    """A column as text, with '' for an empty cell."""
    column = table[name]
    try:
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
    except pa.ArrowException:
        raise RaysadError(f"{source}: column '{name}' holds {column.type}, not text.") from None


def numbers(table: pa.Table, name: str, source: str) -> np.ndarray:
    """A column as float64, with NaN for an empty cell."""
    column = table[name]
    if pa.types.is_string(column.type):
        column = pc.if_else(pc.equal(column, ""), None, column)
    try:
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException:
        cells = pc.utf8_lower(texts(table, name, source))
    cells = pc.if_else(pc.is_in(cells, BLANKS), None, cells)
    with_comma = cells.filter(pc.match_substring(cells, ","))
    if pc.all(pc.match_substring_regex(with_comma, r"^-?[1-9]\d{0,2},\d{3}$"), min_count=1).as_py():
        raise RaysadError(
            f"{source}: '{with_comma[0]}' in column '{name}' could have a decimal comma or a "
            "thousands separator. Save numbers with a decimal point and no separator."
        )
    pointed = pc.replace_substring(cells, ",", ".")
    valid = pc.match_substring_regex(
        pointed, r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
    )
    if (row := pc.index(valid, False).as_py()) >= 0:
        raise RaysadError(
            f"{source}: '{str(table[name][row])[:40]}' in column '{name}', row {row + 1} below "
            "the header, is not a number."
        )
    return pointed.cast(pa.float64()).to_numpy()


def write_csv(table: pa.Table, path: Path) -> None:
    """Truth values become 0 and 1, and text that a spreadsheet would run gains a leading '."""

    def cell(value: object) -> object:
        if isinstance(value, str) and _FORMULA.match(value):
            return f"'{value}"
        return int(value) if isinstance(value, bool) else value

    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(table.column_names)
        writer.writerows(
            zip(*(map(cell, column.to_pylist()) for column in table.columns), strict=True)
        )
