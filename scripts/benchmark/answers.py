"""Computes a fingerprint of an output directory. Two runs agree if their fingerprints are equal."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from .peers import Point, parse_point

Fingerprint = Callable[[Path], object]

VALUE_SEPARATORS = {"index-step-two": " ", "invert-index": ",", "anagram": ",", "pipeline": " "}
KEY, VALUE = pl.col("key"), pl.col("value")
# The order of summation moves a centroid by less than 1e-11. One misassigned point of a million moves it by over 1e-6.
CENTROID_TOLERANCE = 1e-8


@dataclass(eq=False)
class Centroids:
    """Equal if the indexes are the same, and centroids of the same index are at most CENTROID_TOLERANCE apart."""

    indexes: list[str]
    points: list[Point]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Centroids) or self.indexes != other.indexes:
            return False
        return all(
            len(first) == len(second) and math.dist(first, second) <= CENTROID_TOLERANCE
            for first, second in zip(self.points, other.points, strict=True)
        )


def list_parts(output: Path) -> list[Path]:
    return sorted(output.glob("[!_.]*"))


def hash_bytes(output: Path) -> object:
    """Returns the digest of each part file."""
    digests = []
    for part in list_parts(output):
        with part.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha1").hexdigest())
    return digests


def get_job_fingerprint(job: str) -> Fingerprint:
    """Returns a fingerprint function that ignores only the order of the values in a line and float representation.

    Peers do not define that order, and they round and print floats differently.
    """
    if job == "k-means":
        return read_centroids
    if job == "dearest-item":
        return hash_with_numeric_prices
    if job not in VALUE_SEPARATORS:
        return hash_bytes
    values = VALUE.str.strip_chars_end(" ").str.split(VALUE_SEPARATORS[job])
    return lambda output: _sum_row_hashes(_scan_rows(output).with_row_index().with_columns(values).explode("value"))


def read_centroids(output: Path) -> Centroids:
    rows = _scan_rows(output).collect()
    return Centroids(rows["key"].to_list(), [parse_point(text) for text in rows["value"]])


def hash_with_numeric_prices(output: Path) -> object:
    """ClickHouse prints 10.0 as 10."""
    return _sum_row_hashes(_scan_rows(output, price=pl.Float64).with_row_index())


def hash_unordered_lines(output: Path) -> object:
    """For outputs that distribute their lines differently among part files."""
    return _sum_row_hashes(_scan_rows(output))


def hash_rows_without_extensions(output: Path) -> object:
    """For an index of compressed files, whose names have one more extension."""
    return _sum_row_hashes(_scan_rows(output).with_row_index().with_columns(KEY.str.replace(r"\.(gz|zst|bz2)$", "")))


def _scan_rows(output: Path, **extra_columns: type[pl.DataType]) -> pl.LazyFrame:
    schema = {"key": pl.String, "value": pl.String, **extra_columns}
    files = [part for part in list_parts(output) if part.stat().st_size]
    if not files:
        return pl.LazyFrame(schema=schema)
    return pl.scan_csv(files, has_header=False, separator="\t", quote_char=None, schema=schema)


def _sum_row_hashes(rows: pl.LazyFrame) -> object:
    return rows.select(pl.len(), hashes=pl.struct(pl.all()).hash().sum()).collect(engine="streaming").row(0)
