"""Generates each input on first use, from real data and a seed. Sizes are those at scale 1."""

import math
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from . import peers
from .corpus import Corpus

# Increment it when a generator changes, to invalidate cached inputs.
CACHE_VERSION = 1
TEXT_BYTES = 300e6
FILE_COUNT = 24
WORDS_PER_LINE = 12
NUMBER_COUNT = 30_000_000
PRODUCT_COUNT = 500_000

type Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Inputs:
    """The inputs of one scale and seed, kept below `cache`."""

    cache: Path
    scale: float
    seed: int
    # Replaces `cache` for inputs that are too large to keep.
    temporary_directory: Path | None = None

    @property
    def directory(self) -> Path:
        return (self.temporary_directory or self.cache) / f"v{CACHE_VERSION}-scale-{self.scale:g}-seed-{self.seed}"

    def __getitem__(self, name: str) -> Path:
        directory = self.directory / name
        if not directory.exists():
            print(f"bench: generating {name} at scale {self.scale:g}", file=sys.stderr)
            staging_directory = directory.with_name(f"{name}.partial")
            shutil.rmtree(staging_directory, ignore_errors=True)
            staging_directory.mkdir(parents=True)
            GENERATORS[name](
                InputGenerator(self, staging_directory, np.random.default_rng([self.seed, zlib.crc32(name.encode())]))
            )
            staging_directory.rename(directory)
            # Otherwise the kernel writes the input back while a job is timed.
            subprocess.run(["sync", "--file-system", directory], check=True)
        return directory


class InputGenerator:
    """Fills one directory."""

    def __init__(self, inputs: Inputs, directory: Path, random: np.random.Generator) -> None:
        self.inputs, self.directory, self.random = inputs, directory, random
        self.corpus = Corpus(inputs.cache / "debian")

    def divide_among_files(self, total: float, file_count: int = FILE_COUNT) -> list[float]:
        """Returns each file's size. Above scale 1 there are more files, not longer ones."""
        file_count = math.ceil(file_count * max(self.inputs.scale, 1))
        return [total * self.inputs.scale / file_count] * file_count

    def build_vocabulary(self, language: str) -> pl.Series:
        """Returns words in descending order of frequency. As in real text, short ones tend to be common."""
        words = pl.Series(self.corpus.read_words(language))
        words = words.gather(self.random.permutation(len(words))[:600_000])
        return words.gather(np.argsort(words.str.len_chars().to_numpy() + self.random.normal(0, 2, len(words))))

    def draw_zipf_ranks(self, rank_count: int, count: int) -> Integers:
        """Ranks below `rank_count`, each as likely as 1 / (rank + 2)."""
        ranks: NDArray[np.float64] = 2 * np.exp(self.random.random(count) * math.log(rank_count / 2 + 1)) - 2
        return np.minimum(ranks.astype(np.int64), rank_count - 1)

    def write_text(
        self, words: pl.Series, sizes: list[float] | None = None, separator: str = " ", hot_fraction: float = 0
    ) -> None:
        """Lines of words by Zipf's law. The fraction `hot_fraction` of them is drawn from just three."""

        def draw_words(count: int) -> pl.Series:
            ranks = self.draw_zipf_ranks(len(words), count)
            return words.gather(np.where(self.random.random(count) < hot_fraction, ranks % 3, ranks) if hot_fraction else ranks)

        line_bytes = WORDS_PER_LINE * (1 + draw_words(100_000).str.len_bytes().to_numpy().mean())
        for file_index, size in enumerate(sizes or self.divide_among_files(TEXT_BYTES)):
            line_count = math.ceil(size / line_bytes)
            self.write_columns(file_index, [draw_words(line_count) for _ in range(WORDS_PER_LINE)], separator)

    def write_english_text(self, sizes: list[float] | None = None, separator: str = " ", hot_fraction: float = 0) -> None:
        self.write_text(self.build_vocabulary("english"), sizes, separator, hot_fraction)

    def write_small_files(self) -> None:
        self.write_english_text([10_000] * self.scale_count(10_000))

    def write_skewed_files(self) -> None:
        """Each file is a third of the one before, down to a line."""
        self.write_english_text([TEXT_BYTES * self.inputs.scale * 2 / 3**file_index for file_index in range(1, FILE_COUNT + 1)])

    def write_urls(self) -> None:
        """Keys of about 80 bytes that agree in their first 60."""
        words = self.build_vocabulary("english")
        categories = words.gather(self.random.integers(0, 20, len(words)))
        self.write_text("https://library.example.org/catalogue/reference/dictionaries/" + categories + "/entry/" + words)

    def write_excerpts(self, text: list[str], total: float) -> None:
        """Each file is a range of real text from a random offset, wrapping at its end."""
        lines = pl.Series(text)
        line_bytes = 1 + lines.str.len_bytes().to_numpy().mean()
        for file_index, size in enumerate(self.divide_among_files(total)):
            indexes = self.random.integers(len(lines)) + np.arange(math.ceil(size / line_bytes))
            self.write_columns(file_index, [lines.gather(indexes % len(lines))])

    def write_dictionaries(self) -> None:
        """Every English and Polish word once: about 65 MB. Each further copy has a number at the end."""
        words = pl.Series(self.corpus.read_words("english") + self.corpus.read_words("polish")).unique(
            maintain_order=True
        )
        for copy_index in range(math.ceil(self.inputs.scale)):
            count = math.ceil(len(words) * min(self.inputs.scale - copy_index, 1))
            sampled_words = words.gather(self.random.permutation(len(words))[:count])
            self.write_columns(copy_index, [sampled_words + str(copy_index) if copy_index else sampled_words])

    def write_numbers(self, draw_numbers: Callable[[int], Integers], total: int = NUMBER_COUNT) -> None:
        for file_index, count in enumerate(self.divide_among_files(total, file_count=4)):
            self.write_columns(file_index, [pl.Series(draw_numbers(math.ceil(count)))])

    def draw_uniform_integers(self, bit_count: int, count: int) -> Integers:
        return self.random.integers(-(2 ** (bit_count - 1)), 2 ** (bit_count - 1), count)

    def write_nearly_sorted_numbers(self) -> None:
        """One rising column, as of timestamps, in which one number in a hundred is late."""
        count = self.scale_count(NUMBER_COUNT)
        times = 1_000_000_000 + np.cumsum(self.random.integers(0, 50, count))
        delays = self.random.integers(0, 1_000_000, count) * (self.random.random(count) < 0.01)
        self.write_columns(0, [pl.Series(times - delays)])

    def draw_mixed_numbers(self, count: int) -> Integers:
        """A third each of a month's timestamps in milliseconds, file sizes and 64-bit hashes."""
        timestamps = 1_700_000_000_000 + self.random.integers(0, 30 * 86_400_000, count)
        distributions = [timestamps, self.draw_sizes(count), self.draw_uniform_integers(64, count)]
        return np.choose(self.random.integers(0, len(distributions), count), distributions)

    def draw_sizes(self, count: int) -> Integers:
        """Numbers of bytes: mostly thousands, and now and then many millions."""
        return self.random.lognormal(8, 2.5, count).astype(np.int64)

    def write_source_tree(self) -> None:
        """Thousands of real files, each once at scale 1: about 70 MB."""
        files = self.corpus.read_source_files()
        for file_index in range(self.scale_count(len(files))):
            (self.directory / f"file{file_index:05}.rs").write_text("\n".join(files[file_index % len(files)]))

    def scale_count(self, count: int) -> int:
        return math.ceil(count * self.inputs.scale)

    def write_table(self, row_count: int, build_columns: Callable[[Integers], list[pl.Series]], separator: str = "\t") -> None:
        """`build_columns` is given the numbers of one file's rows."""
        counts = self.divide_among_files(row_count, file_count=8)
        for file_index, count in enumerate(map(math.ceil, counts)):
            self.write_columns(file_index, build_columns(file_index * count + np.arange(count)), separator)

    def write_flows(self) -> None:
        """Twelve million sessions of a million phones, some of which are far busier than others."""
        phone_numbers = self.random.integers(13_000_000_000, 19_000_000_000, self.scale_count(1_000_000))

        def build_columns(rows: Integers) -> list[pl.Series]:
            phone_indexes = (len(phone_numbers) * self.random.random(len(rows)) ** 2).astype(np.int64)
            return [
                pl.Series(phone_numbers[phone_indexes]),
                pl.Series(self.draw_sizes(len(rows))),
                pl.Series(self.draw_sizes(len(rows)) * 8),
            ]

        self.write_table(12_000_000, build_columns)

    def write_tera_records(self) -> None:
        """Three million 100-byte records, each with a random 10-digit key.

        As with `gensort -a`, each record is also a line of ASCII text, so the peers and text jobs can read it too.
        """

        def build_columns(rows: Integers) -> list[pl.Series]:
            return [format_ids("", self.random.integers(0, 10**10, len(rows)), 10), format_ids("", rows, 88)]

        self.write_table(3_000_000, build_columns)

    def draw_products(self, count: int) -> Integers:
        product_count = self.scale_count(PRODUCT_COUNT)
        return self.random.permutation(product_count)[self.draw_zipf_ranks(product_count, count)]

    def write_sales(self) -> None:
        """About four lines to an order. Order ids rise, but the lines of thousands of open orders are interleaved."""
        prices = np.ceil(self.random.lognormal(7.5, 1.2, self.scale_count(PRODUCT_COUNT))) / 100

        def build_columns(rows: Integers) -> list[pl.Series]:
            order_ids = rows // 4 + self.random.integers(0, 20_000, len(rows))
            items = self.draw_products(len(rows))
            return [format_ids("Order_", order_ids, 8), format_ids("Pdt_", items, 6), pl.Series(prices[items])]

        self.write_table(9_000_000, build_columns)

    def write_products(self) -> None:
        words, count = self.build_vocabulary("english"), self.scale_count(PRODUCT_COUNT)
        first_words, second_words = (words.gather(self.draw_zipf_ranks(len(words), count)) for _ in range(2))
        self.write_columns(0, [format_ids("P", self.random.permutation(count), 6), first_words + " " + second_words], ",")

    def write_orders(self) -> None:
        """One order in a hundred is of a product that is no longer listed."""

        def build_columns(rows: Integers) -> list[pl.Series]:
            unlisted_offsets = self.scale_count(PRODUCT_COUNT) * (self.random.random(len(rows)) < 0.01)
            products = self.draw_products(len(rows)) + unlisted_offsets
            return [
                pl.Series(100_000_000 + rows),
                format_ids("P", products, 6),
                pl.Series(1 + self.draw_zipf_ranks(50, len(rows))),
            ]

        self.write_table(10_000_000, build_columns)

    def write_access_log(self) -> None:
        """A web server's log in the Common Log Format. Three requests in five are for a page below /wiki/."""
        words = self.build_vocabulary("english")

        def build_columns(rows: Integers) -> list[pl.Series]:
            def draw_choice(*choices: str) -> pl.Series:
                return pl.Series(choices).gather(self.random.integers(0, len(choices), len(rows)))

            def draw_octet() -> pl.Series:
                return pl.Series(self.random.integers(0, 256, len(rows))).cast(pl.String)

            times = pl.Series(1_700_000_000_000 + 20 * rows).cast(pl.Datetime("ms"))
            directories = draw_choice("/wiki/", "/wiki/", "/wiki/", "/static/images/", "/search?q=")
            return [
                "10." + draw_octet() + "." + draw_octet() + "." + draw_octet(),
                times.dt.strftime("- - [%d/%b/%Y:%H:%M:%S +0000]"),
                '"GET ' + directories + words.gather(self.draw_zipf_ranks(len(words), len(rows))) + ' HTTP/1.1"',
                draw_choice(*["200"] * 8, "304", "404"),
                pl.Series(self.draw_sizes(len(rows))),
            ]

        self.write_table(3_600_000, build_columns, " ")

    def write_graph(self, node_count: int, name: str, name_separator: str, link_separator: str) -> None:
        """Each node names ten others, and popular ones more often."""
        count = self.scale_count(node_count)
        # A node that is named by n others gives common-friends n² pairs, so Zipf's law would be too steep.
        targets = (count * self.random.random((10, count)) ** 1.5).astype(np.int64)
        links = pl.select(pl.concat_str([format_ids(name, column, 7) for column in targets], separator=link_separator))
        self.write_columns(0, [format_ids(name, np.arange(count), 7), links.to_series()], name_separator)

    def write_points(self, point_count: int) -> None:
        """Points in three dimensions, normally distributed around ten centres."""
        centres = self.random.uniform(0, 100, (3, 10))

        def build_columns(rows: Integers) -> list[pl.Series]:
            cluster_indexes = self.random.integers(0, 10, len(rows))
            return [pl.Series(self.random.normal(axis[cluster_indexes], 5).round(4)) for axis in centres]

        self.write_table(point_count, build_columns, ",")

    def write_initial_centroids(self) -> None:
        """Ten points on a line through the range of `write_points`, the same at every scale and seed."""
        indexes = pl.Series(range(10))
        self.write_columns(0, [10 * indexes, 100 - 7 * indexes, pl.Series([50] * len(indexes))], ",")

    def write_matrix(self) -> None:
        """A square sparse matrix with four cells in each row."""
        size = self.scale_count(500_000)

        def build_columns(rows: Integers) -> list[pl.Series]:
            cells = [rows // 4, self.random.integers(0, size, len(rows)), self.random.integers(1, 100, len(rows))]
            return [pl.Series(column) for column in cells]

        self.write_table(2_000_000, build_columns, ",")

    def write_job_output(self, job: str, source: str) -> None:
        peers.run_duckdb(peers.Task(job, self.inputs[source]), self.directory / "part-r-00000")

    def write_concatenated_books(self) -> None:
        # Named so that an index of the file is also the index of the same bytes in a pipe.
        with (self.directory / "stdin").open("wb") as output_file:
            for path in sorted(self.inputs["books"].iterdir()):
                output_file.write(path.read_bytes())

    def write_converted_files(self, source: str, convert: Callable[[bytes], bytes], extension: str = "") -> None:
        def convert_file(path: Path) -> None:
            (self.directory / (path.name + extension)).write_bytes(convert(path.read_bytes()))

        with ThreadPoolExecutor() as pool:
            list(pool.map(convert_file, self.inputs[source].iterdir()))

    def write_compressed_books(self, compressor: str, extension: str) -> None:
        self.write_converted_files("books", lambda text: subprocess.check_output([compressor, "-c"], input=text), extension)

    def write_columns(self, file_index: int, columns: list[pl.Series], separator: str = " ") -> None:
        table = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
        path = self.directory / f"text{file_index:05}.txt"
        table.write_csv(path, include_header=False, separator=separator, quote_style="never")


def quote_cells(lines: bytes) -> bytes:
    """Converts tab-separated lines to CSV with quotes around every cell."""
    return (b'"' + lines.replace(b"\t", b'","').replace(b"\n", b'"\n"')).removesuffix(b'"')


def format_ids(prefix: str, numbers: Integers, digit_count: int) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String).str.zfill(digit_count)


GENERATORS: dict[str, Callable[[InputGenerator], None]] = {
    "books": InputGenerator.write_english_text,
    "books-tabs": lambda generator: generator.write_english_text(separator="\t"),
    "books-crlf": lambda generator: generator.write_converted_files("books", lambda text: text.replace(b"\n", b"\r\n")),
    "books-gz": lambda generator: generator.write_compressed_books("gzip", ".gz"),
    "books-zst": lambda generator: generator.write_compressed_books("zstd", ".zst"),
    "books-bz2": lambda generator: generator.write_compressed_books("bzip2", ".bz2"),
    "one-file": InputGenerator.write_concatenated_books,
    "short-book": lambda generator: generator.write_english_text([42e6 * generator.inputs.scale]),
    "pages": InputGenerator.write_small_files,
    "uneven": InputGenerator.write_skewed_files,
    "hot-words": lambda generator: generator.write_english_text(hot_fraction=0.9),
    "addresses": InputGenerator.write_urls,
    "postings": lambda generator: generator.write_job_output("index-step-one", "books"),
    "dictionaries": InputGenerator.write_dictionaries,
    "polish-words": lambda generator: generator.write_text(generator.build_vocabulary("polish")),
    "chinese-words": lambda generator: generator.write_text(generator.build_vocabulary("chinese")),
    "prose": lambda generator: generator.write_excerpts(generator.corpus.read_english_lines(), TEXT_BYTES),
    # Smaller, because Chinese word segmentation is slow in any engine.
    "chinese-prose": lambda generator: generator.write_excerpts(generator.corpus.read_chinese_lines(), TEXT_BYTES / 3),
    "chinese-prose-gbk": lambda generator: generator.write_converted_files(
        "chinese-prose", lambda text: text.decode().encode("gbk")
    ),
    "numbers": lambda generator: generator.write_numbers(lambda count: generator.draw_uniform_integers(32, count)),
    "numbers-nearly-sorted": InputGenerator.write_nearly_sorted_numbers,
    "numbers-skewed": lambda generator: generator.write_numbers(lambda count: generator.draw_zipf_ranks(10**12, count)),
    "numbers-repeated": lambda generator: generator.write_numbers(
        lambda count: generator.draw_uniform_integers(10, count) * 1_000_003
    ),
    "numbers-64-bit": lambda generator: generator.write_numbers(
        lambda count: generator.draw_uniform_integers(64, count), NUMBER_COUNT // 2
    ),
    "numbers-mixed": lambda generator: generator.write_numbers(generator.draw_mixed_numbers, 22_000_000),
    "source-code": lambda generator: generator.write_excerpts(
        list(chain.from_iterable(generator.corpus.read_source_files())), TEXT_BYTES
    ),
    "source-tree": InputGenerator.write_source_tree,
    "flows": InputGenerator.write_flows,
    "flows-quoted": lambda generator: generator.write_converted_files("flows", quote_cells),
    "tera-records": InputGenerator.write_tera_records,
    "flow-sums": lambda generator: generator.write_job_output("flow-sum", "flows"),
    "sales": InputGenerator.write_sales,
    "products": InputGenerator.write_products,
    "orders": InputGenerator.write_orders,
    "access-log": InputGenerator.write_access_log,
    "friends": lambda generator: generator.write_graph(300_000, "user", ":", ","),
    "links": lambda generator: generator.write_graph(500_000, "page", "\t", " "),
    "matrix": InputGenerator.write_matrix,
    "points": lambda generator: generator.write_points(10_000_000),
    # Smaller, because k-means reads its input once in each round.
    "points-small": lambda generator: generator.write_points(2_000_000),
    "centroids": InputGenerator.write_initial_centroids,
}


def compute_size_mb(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.iterdir()) / 1e6
