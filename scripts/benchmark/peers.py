"""The jobs in DuckDB, Polars and ClickHouse. As a program, runs one and prints its seconds, less start-up.

The peers are spared some of our work: they split at one known byte, do not normalise Unicode,
and leave the values inside a line in any order.
"""

import argparse
import importlib
import json
import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

FLOW_SUM_QUERY = "SELECT phone, sum(up), sum(down), sum(up) + sum(down) FROM {} GROUP BY 1 ORDER BY 1"
AXES = ("x", "y", "z")
# TOLERANCE in course/src/bin/k-means.rs.
CONVERGENCE_DISTANCE = 1e-9

type Point = Sequence[float]
# Given the centroids, returns the index and the mean's coordinates of each cluster that is not empty.
type ComputeMeans = Callable[[list[Point]], Iterable[Sequence[float]]]


class Task(NamedTuple):
    job: str
    source: Path
    # For reduce-join.
    products: Path = Path()
    # For grep-count.
    pattern: str = ""
    # For k-means.
    centroids: Path = Path()
    max_iterations: int = 0


def run_k_means(task: Task, target: Path, compute_means: ComputeMeans) -> None:
    """Iterates with our program's stopping rule. As there, an empty cluster keeps its centroid."""
    centroids = [parse_point(line) for line in task.centroids.read_text().splitlines()]
    for _ in range(task.max_iterations):
        means = {int(row[0]): row[1:] for row in compute_means(centroids)}
        old_centroids = centroids
        centroids = [means.get(index, centroid) for index, centroid in enumerate(old_centroids)]
        if max(map(math.dist, centroids, old_centroids, strict=True)) <= CONVERGENCE_DISTANCE:
            break
    target.write_text("".join(f"{index}\t{','.join(map(str, point))}\n" for index, point in enumerate(centroids)))


def parse_point(text: str) -> Point:
    return [float(coordinate) for coordinate in text.split(",")]


def build_score_sql(centroid: Point) -> str:
    """Returns |c|²/2 - p·c, which orders centroids c as their distance from point p does, in fewer operations."""
    # Without an exponent, DuckDB parses a literal as DECIMAL.
    products = [f"{axis} * {coordinate:.17e}" for axis, coordinate in zip(AXES, centroid, strict=True)]
    return " - ".join([f"{math.sumprod(centroid, centroid) / 2:.17e}", *products])


def build_means_query(centroids: list[Point]) -> str:
    """One round over the table `points`. The centroids are literals, so that it needs no join."""
    scores = {f"score{index}": build_score_sql(centroid) for index, centroid in enumerate(centroids)}
    columns = ", ".join(f"{score} AS {name}" for name, score in scores.items())
    # A tie goes to the lower index.
    branches = " ".join(f"WHEN {name} = min_score THEN {index}" for index, name in enumerate(scores))
    return f"""
        SELECT CASE {branches} ELSE 0 END AS nearest_index, avg(x), avg(y), avg(z)
        FROM (SELECT *, {columns}, least({", ".join(scores)}) AS min_score FROM points) GROUP BY nearest_index"""


def build_duckdb_query(task: Task) -> str:
    def build_scan_sql(columns: str, delimiter: str, source: Path = task.source, quote: str = "") -> str:
        options = f"header = false, auto_detect = false, quote = '{quote}', escape = '{quote}'"
        return f"read_csv({quote_sql(source / '*')}, columns = {{{columns}}}, delim = {delimiter}, {options})"

    lines = build_scan_sql("line: 'VARCHAR'", "chr(31)")

    def build_words_sql(line: str = "line", separator: str = "' '") -> str:
        split = f"SELECT filename, unnest(string_split({line}, {separator})) AS word FROM {lines}"
        return f"({split}) WHERE word <> ''"

    def build_index_sql(word_source: str) -> str:
        return f"(SELECT word, parse_filename(filename) AS file, count(*) AS n FROM {word_source} GROUP BY word, filename)"

    postings = build_scan_sql("posting: 'VARCHAR', n: 'VARCHAR'", "chr(9)")
    numbers = build_scan_sql("n: 'BIGINT'", "','")
    flows = build_scan_sql("phone: 'VARCHAR', up: 'BIGINT', down: 'BIGINT'", "chr(9)")
    quoted_flows = build_scan_sql("phone: 'VARCHAR', up: 'BIGINT', down: 'BIGINT'", "','", quote='"')
    sales = build_scan_sql("order_id: 'VARCHAR', item: 'VARCHAR', price: 'DOUBLE'", "chr(9)")
    orders = build_scan_sql("order_id: 'VARCHAR', id: 'VARCHAR', amount: 'VARCHAR'", "chr(9)")
    products = build_scan_sql("id: 'VARCHAR', name: 'VARCHAR'", "','", task.products)
    points = build_scan_sql("x: 'DOUBLE', y: 'DOUBLE', z: 'DOUBLE'", "','")
    step_one_template = "SELECT word || '--' || file, n FROM {} ORDER BY 1"
    return {
        "index-step-one": step_one_template.format(build_index_sql(build_words_sql())),
        "index-step-one-lower": step_one_template.format(build_index_sql(build_words_sql("lower(line)"))),
        "index-step-two": f"""
            SELECT parts[1], string_agg(parts[2] || '--' || n, ' ')
            FROM (SELECT string_split(posting, '--') AS parts, n FROM {postings}) GROUP BY 1 ORDER BY 1""",
        "invert-index": f"""
            SELECT word, string_agg(file || '->' || n, ',')
            FROM {build_index_sql(build_words_sql(separator="chr(9)"))} GROUP BY 1 ORDER BY 1""",
        "invert-index-spaces": f"""
            SELECT word, string_agg(file || '->' || n, ',') FROM {build_index_sql(build_words_sql())} GROUP BY 1 ORDER BY 1""",
        "pipeline": f"SELECT word, string_agg(file || '--' || n, ' ') FROM {build_index_sql(build_words_sql())} GROUP BY 1 ORDER BY 1",
        "kv-text-indented": f"""
            SELECT split_part(ltrim(line), ' ', 1) AS word, count(*)
            FROM {lines} WHERE word <> '' GROUP BY 1 ORDER BY 1""",
        "kv-text": f"SELECT split_part(line, ' ', 1), count(*) FROM {lines} GROUP BY 1 ORDER BY 1",
        "anagram": f"""
            SELECT array_to_string(list_sort(string_split(line, '')), ''), string_agg(line, ',')
            FROM {lines} GROUP BY 1 HAVING count(*) >= 2 ORDER BY 1""",
        # Numbering sorted rows streams, which a window with its own ORDER BY does not.
        "number-sort": f"SELECT row_number() OVER (), n FROM (FROM {numbers} ORDER BY n)",
        "word-count": f"SELECT word, count(*) FROM {build_words_sql()} GROUP BY 1 ORDER BY 1",
        "flow-sum": FLOW_SUM_QUERY.format(flows),
        "flow-sum-quoted": FLOW_SUM_QUERY.format(quoted_flows),
        "dearest-item": f"SELECT order_id, arg_min(item, (-price, item)), max(price) FROM {sales} GROUP BY 1 ORDER BY 1",
        "reduce-join": f"""
            SELECT order_id, name, amount
            FROM {orders} AS orders JOIN {products} AS products USING (id) ORDER BY id, order_id""",
        "grep-count": f"""
            SELECT count(*), found FROM (SELECT unnest(regexp_extract_all(line, {quote_sql(task.pattern)})) AS found
            FROM {lines}) GROUP BY found ORDER BY 1 DESC, found""",
        # Each record is a line. Sorting whole lines is faster than sorting by key and then value.
        "terasort": f"FROM {lines} ORDER BY line",
        # Only loads the points. Each round is a further query.
        "k-means": f"CREATE TEMPORARY TABLE points AS FROM {points}",
    }[task.job]


def quote_sql(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def run_duckdb(task: Task, target: Path, memory: str | None = None) -> None:
    import duckdb

    with duckdb.connect(config={"temp_directory": f"{target}.spill"}) as database:
        database.execute("SET enable_progress_bar = false")
        if memory:
            database.execute(f"SET memory_limit = '{memory}iB'")
        if task.job == "k-means":
            database.execute(build_duckdb_query(task))
            run_k_means(task, target, lambda centroids: database.execute(build_means_query(centroids)).fetchall())
            return
        options = "FORMAT csv, HEADER false, DELIMITER '\t', QUOTE ''"
        database.execute(f"COPY ({build_duckdb_query(task)}) TO {quote_sql(target)} ({options})")


def run_polars(task: Task, target: Path) -> None:
    import polars as pl

    def scan_source(separator: str, source: Path = task.source, **schema: type[pl.DataType]) -> pl.LazyFrame:
        return pl.scan_csv(
            source / "*", has_header=False, separator=separator, quote_char=None, schema=schema, include_file_paths="in"
        )

    lines = scan_source("\x1f", line=pl.String)
    line, key, value = pl.col("line"), pl.col("key"), pl.col("value")
    file = pl.col("in").str.strip_prefix(f"{task.source}/")

    def split_words(separator: str) -> pl.LazyFrame:
        return lines.select(key=line.str.split(separator), file=file).explode("key").filter(key != "")

    def group_values(pairs: pl.LazyFrame, separator: str, min_count: int = 1) -> pl.LazyFrame:
        groups = pairs.group_by(key).agg(value)
        groups = groups.filter(value.list.len() >= min_count) if min_count > 1 else groups
        return groups.with_columns(value.list.join(separator)).sort(key)

    def compute_means(points: pl.DataFrame, centroids: list[Point]) -> list[tuple[float, ...]]:
        scores = {f"score{index}": pl.sql_expr(build_score_sql(centroid)) for index, centroid in enumerate(centroids)}
        # Faster than arg_min over an array of the scores. The last condition takes precedence, so ties go to the
        # lower index.
        nearest_index = pl.lit(0, pl.UInt8)
        for index, name in reversed(list(enumerate(scores))):
            is_nearest = pl.col(name) == pl.col("min_score")
            nearest_index = pl.when(is_nearest).then(pl.lit(index, pl.UInt8)).otherwise(nearest_index)
        scored_points = points.lazy().with_columns(**scores).with_columns(min_score=pl.min_horizontal(*scores))
        return scored_points.group_by(index=nearest_index).agg(pl.mean(*AXES)).collect(engine="streaming").rows()

    match task.job:
        case "index-step-one":
            counts = split_words(" ").group_by(key, "file").len()
            result = counts.select(key + "--" + pl.col("file"), "len").sort(key)
        case "index-step-two":
            posting_fields = pl.col("posting").str.splitn("--", 2).struct
            postings = scan_source("\t", posting=pl.String, n=pl.String)
            result = group_values(postings.select(key=posting_fields[0], value=posting_fields[1] + "--" + pl.col("n")), " ")
        case "invert-index" | "invert-index-spaces":
            counts = split_words("\t" if task.job == "invert-index" else " ").group_by(key, "file").len()
            result = group_values(counts.select(key, value=pl.format("{}->{}", "file", "len")), ",")
        case "pipeline":
            counts = split_words(" ").group_by(key, "file").len()
            result = group_values(counts.select(key, value=pl.format("{}--{}", "file", "len")), " ")
        case "kv-text-indented":
            first_words = lines.select(key=line.str.strip_chars_start(" ").str.splitn(" ", 2).struct[0])
            result = first_words.filter(key != "").group_by(key).len().sort(key)
        case "kv-text":
            result = lines.group_by(key=line.str.splitn(" ", 2).struct[0]).len().sort(key)
        case "anagram":
            result = group_values(
                lines.select(key=line.str.split("").list.sort().list.join(""), value=line), ",", min_count=2
            )
        case "number-sort":
            result = scan_source(",", n=pl.Int64).select("n").sort("n").with_row_index("rank", offset=1)
        case "word-count":
            result = split_words(" ").group_by(key).len().sort(key)
        case "flow-sum" | "flow-sum-quoted":
            flows = scan_source("\t", key=pl.String, up=pl.Int64, down=pl.Int64)
            if task.job == "flow-sum-quoted":
                schema = {"key": pl.String, "up": pl.Int64, "down": pl.Int64}
                flows = pl.scan_csv(task.source / "*", has_header=False, schema=schema)
            sums = flows.group_by(key).agg(pl.sum("up", "down"))
            result = sums.with_columns(total=pl.col("up") + pl.col("down")).sort(key)
        case "dearest-item":
            sales = scan_source("\t", key=pl.String, item=pl.String, price=pl.Float64).drop("in")
            sorted_sales = sales.sort(key, "price", "item", descending=[False, True, False])
            result = sorted_sales.unique("key", keep="first", maintain_order=True)
        case "reduce-join":
            orders = scan_source("\t", order=pl.String, key=pl.String, amount=pl.String)
            products = scan_source(",", task.products, key=pl.String, name=pl.String)
            result = orders.join(products, on="key").sort(key, "order").select("order", "name", "amount")
        case "grep-count":
            matches = lines.select(key=line.str.extract_all(task.pattern)).explode("key").drop_nulls()
            result = matches.group_by(key).len().sort("len", key, descending=[True, False]).select("len", key)
        case "terasort":
            result = lines.select(line).sort(line)
        case "k-means":
            points = scan_source(",", x=pl.Float64, y=pl.Float64, z=pl.Float64).select(AXES).collect()
            run_k_means(task, target, lambda centroids: compute_means(points, centroids))
            return
        case _:
            raise ValueError(f"no Polars version of {task.job}")
    result.sink_csv(target, include_header=False, separator="\t", quote_style="never")


def build_clickhouse_query(task: Task) -> str:
    files = quote_sql(task.source / "*")
    lines = f"file({files}, 'LineAsString')"

    def build_words_sql(separator: str) -> str:
        return f"{lines} ARRAY JOIN splitByChar({separator}, line) AS word WHERE notEmpty(word)"

    def build_index_sql(separator: str) -> str:
        return f"(SELECT word, _file AS name, count() AS total FROM {build_words_sql(separator)} GROUP BY word, name)"

    space, tab = "' '", "'\\t'"
    postings = f"file({files}, 'TabSeparatedRaw', 'posting String, total String')"
    numbers = f"file({files}, 'TabSeparated', 'value Int64')"
    flows = f"file({files}, 'TabSeparated', 'phone String, up UInt64, down UInt64')"
    quoted_flows = f"file({files}, 'CSV', 'phone String, up UInt64, down UInt64')"
    sales = f"file({files}, 'TabSeparated', 'order_id String, item String, price Float64')"
    orders = f"file({files}, 'TabSeparated', 'order_id String, id String, amount String')"
    products = f"file({quote_sql(task.products / '*')}, 'CSV', 'id String, name String')"
    records = f"file({files}, 'RowBinary', 'key FixedString(10), value FixedString(90)')"
    points = f"file({files}, 'CSV', 'x Float64, y Float64, z Float64')"
    return {
        "index-step-one": f"SELECT word || '--' || name, total FROM {build_index_sql(space)} ORDER BY 1",
        "index-step-two": f"""
            WITH splitByString('--', posting) AS halves
            SELECT halves[1], arrayStringConcat(groupArray(halves[2] || '--' || total), ' ')
            FROM {postings} GROUP BY 1 ORDER BY 1""",
        "invert-index": f"""
            SELECT word, arrayStringConcat(groupArray(name || '->' || toString(total)), ',')
            FROM {build_index_sql(tab)} GROUP BY 1 ORDER BY 1""",
        "invert-index-spaces": f"""
            SELECT word, arrayStringConcat(groupArray(name || '->' || toString(total)), ',')
            FROM {build_index_sql(space)} GROUP BY 1 ORDER BY 1""",
        "pipeline": f"""
            SELECT word, arrayStringConcat(groupArray(name || '--' || toString(total)), ' ')
            FROM {build_index_sql(space)} GROUP BY 1 ORDER BY 1""",
        "kv-text-indented": f"""
            SELECT substringIndex(trimLeft(line), ' ', 1) AS word, count()
            FROM {lines} WHERE notEmpty(word) GROUP BY 1 ORDER BY 1""",
        "kv-text": f"SELECT substringIndex(line, ' ', 1), count() FROM {lines} GROUP BY 1 ORDER BY 1",
        # N-grams of length 1 are characters, where splitting would give bytes.
        "anagram": f"""
            SELECT arrayStringConcat(arraySort(ngrams(line, 1))), arrayStringConcat(groupArray(line), ',')
            FROM {lines} GROUP BY 1 HAVING count() >= 2 ORDER BY 1""",
        "number-sort": f"SELECT 1 + rowNumberInAllBlocks(), value FROM (SELECT value FROM {numbers} ORDER BY 1)",
        "word-count": f"SELECT word, count() FROM {build_words_sql(space)} GROUP BY 1 ORDER BY 1",
        "flow-sum": FLOW_SUM_QUERY.format(flows),
        "flow-sum-quoted": FLOW_SUM_QUERY.format(quoted_flows),
        # Sorting is faster here than argMin.
        "dearest-item": f"SELECT * FROM {sales} ORDER BY order_id, price DESC, item LIMIT 1 BY order_id",
        "reduce-join": f"""
            SELECT order_id, name, amount
            FROM {orders} AS orders JOIN {products} AS products USING (id) ORDER BY id, order_id""",
        "grep-count": f"""
            SELECT count(), found FROM {lines} ARRAY JOIN extractAll(line, {quote_sql(task.pattern)}) AS found
            GROUP BY found ORDER BY 1 DESC, found""",
        # Fixed-length binary records are faster here than lines.
        "terasort": f"SELECT * FROM {records} ORDER BY key, value",
        # Only loads the points. Each round is a further query.
        "k-means": f"CREATE TEMPORARY TABLE points ENGINE = Memory AS SELECT * FROM {points}",
    }[task.job]


def run_clickhouse(task: Task, target: Path) -> None:
    import chdb

    def compute_means(centroids: list[Point]) -> list[list[float]]:
        rows = connection.query(build_means_query(centroids), "JSONCompactEachRow").bytes()
        return [json.loads(row) for row in rows.splitlines()]

    with chdb.connect() as connection:
        query = build_clickhouse_query(task)
        if task.job == "k-means":
            connection.query(query)
            run_k_means(task, target, compute_means)
            return
        output_format = "RowBinary" if task.job == "terasort" else "TabSeparatedRaw"
        connection.query(f"INSERT INTO FUNCTION file({quote_sql(target)}, '{output_format}') {query}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["duckdb", "polars", "chdb"])
    parser.add_argument("job")
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--memory", help="DuckDB's limit, such as 64M")
    parser.add_argument("--products", type=Path, default=Path())
    parser.add_argument("--pattern", default="")
    parser.add_argument("--files", default="", metavar="PATH#centroids")
    parser.add_argument("--max-iterations", type=int, default=100)
    args = parser.parse_args()
    centroids_file = Path(args.files.removesuffix("#centroids"))
    task = Task(args.job, args.source, args.products, args.pattern, centroids_file, args.max_iterations)

    # Only one is imported, so that the others add nothing to the peak.
    library = importlib.import_module(args.peer)
    if args.peer == "chdb":
        # ClickHouse runs while a connection is open, where the others start at their import.
        startup_connection = library.connect()
        startup_connection.query("SELECT 1")
    args.output.mkdir()
    target = args.output / "part-r-00000"
    start = time.perf_counter()
    if args.peer == "duckdb":
        run_duckdb(task, target, args.memory)
    elif args.peer == "polars":
        run_polars(task, target)
    else:
        run_clickhouse(task, target)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
