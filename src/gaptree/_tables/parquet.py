"""A Parquet file, or a folder of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gaptree._errors import InputError
from gaptree._tables import duck
from gaptree._tables.labels import label
from gaptree._tables.table import Column, Table

_INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}


class ParquetTable(Table):
    is_streamed = True

    def __init__(self, path: Path, threads: int) -> None:
        self.name, self._threads = str(path), threads
        files = [path] if path.is_file() else _data_files(path)
        # Only folders below the one given are columns: its own path may hold an "=" by chance.
        keys = {part.split("=")[0] for file in files for part in file.relative_to(path).parts[:-1] if "=" in part}
        above = {part.split("=")[0] for part in path.resolve().parts if "=" in part}
        if keys and above:
            raise InputError(f"{path} is inside a partitioned folder; give the top folder, or move it out.")
        hive = "hive_partitioning = true, hive_types_autocast = false" if keys else "hive_partitioning = false"
        self._source = f"read_parquet({duck.file_list(files)}, union_by_name = true, {hive})"
        with duck.connect(self.name, threads) as connection:
            relation = connection.sql(f"FROM {self._source}")
            described = zip(relation.columns, relation.types, strict=True)
            self._types = {label(name): (name, str(kind)) for name, kind in described}
            self.n_rows = relation.count("*").fetchall()[0][0]
        self.columns = tuple(self._types)

    def chunks(self, columns: Sequence[str]) -> Iterator[list[Column]]:
        selected, timestamps = [], []
        for position, (name, kind) in enumerate(self._types[column] for column in columns):
            if kind == "DATE" or kind.startswith("TIMESTAMP"):
                selected.append(f"epoch_us({duck.identifier(name)})")
                timestamps.append(position)
            else:
                target = "BIGINT" if kind in _INTEGERS else "DOUBLE" if kind in ("FLOAT", "DOUBLE") else "VARCHAR"
                selected.append(f"{duck.identifier(name)}::{target}")
        with duck.connect(self.name, self._threads) as connection:
            yield from duck.stream(connection, f"SELECT {', '.join(selected)} FROM {self._source}", timestamps)


def _data_files(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and file.suffix.lower() in (".parquet", ".parq", ".pq", "")
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files; give a file, or a folder of Parquet files.")
    return files
