//! `CsvInputFormat`, against the `csv` crate and on malformed input.

use fastrand::Rng;
use itertools::Itertools;
use mr_core::{Configuration, CsvInputFormat, Job, Options, Result, Text, testing::Driver};
use mr_tests::{Sandbox, archive, assert_same_text, get_seeds};

use crate::own_jobs::{create_options, mapper, try_run_job};

mapper!(PrintRow: CsvInputFormat => Text, () = |_, row, context| context.write(&*format!("{row:?}"), ()));
mapper!(PrintUnits: CsvInputFormat => Text, i32 = |_, row, context| {
    context.write(row.text("city")?, row.parse::<i32>("units")?)
});

fn read_rows(format: &CsvInputFormat, text: &str, configure: impl FnOnce(&mut Options)) -> Result<String> {
    Ok(try_run_job(&Job::with_format("rows", format.clone(), PrintRow), text, configure)?.0)
}

fn set_random_parallelism(random: &mut Rng, options: &mut Options) {
    options.split_size = random.choice([61, 997, 20_000, 1 << 30]);
    options.threads = Some(random.usize(1..=4));
}

/// Returns well-formed CSV. Each call has its own frequency of quotes, so that every parser gets whole blocks.
fn generate_csv(random: &mut Rng, delimiter: &str) -> String {
    let quoted_percent = random.choice([0, 1, 30, 100]).unwrap();
    let quoted_parts = ["a", "é", " ", delimiter, "\n", "\r\n", "\"\"", "\r"];
    let quoted_parts = &quoted_parts[..random.usize(4..=quoted_parts.len())];
    let unquoted_parts = ["a", "17", " ", "猫", "x\""];
    let unquoted_parts = &unquoted_parts[..random.usize(2..=unquoted_parts.len())];
    let line_ends = random.choice([&["\n"][..], &["\r\n"], &["\r"], &["\n", "\r\n", "\n\n"]]).unwrap();
    let mut text = String::new();
    for _ in 0..random.usize(500..3000) {
        for column in 0..random.usize(1..5) {
            let is_quoted = random.u8(..100) < quoted_percent;
            let (quote, parts) = if is_quoted { ("\"", quoted_parts) } else { ("", unquoted_parts) };
            let cell: String = (0..random.usize(..8)).map(|_| *random.choice(parts).unwrap()).collect();
            text += &[if column > 0 { delimiter } else { "" }, quote, &cell, quote].concat();
        }
        text += random.choice(line_ends).unwrap();
    }
    if random.bool() { text } else { text + "last" }
}

#[test]
fn rows_match_the_csv_crate() {
    for seed in get_seeds(40) {
        let mut random = Rng::with_seed(seed);
        let (delimiter, has_header) = (random.choice([",", "\t", ";"]).unwrap(), random.bool());
        let text = generate_csv(&mut random, delimiter);
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter.as_bytes()[0]).has_headers(has_header).flexible(true);
        let rows = builder.from_reader(text.as_bytes()).into_records();
        // The `csv` crate has only single-byte delimiters.
        let delimiter_in_file = random.choice([delimiter, delimiter, delimiter, "::", "，"]).unwrap();
        let convert_cell = |cell: &str| cell.replace(delimiter, delimiter_in_file);
        let expected = rows.map(|row| format!("{:?}\n", row.unwrap().iter().map(convert_cell).collect_vec())).join("");

        let (sandbox, is_compressed) = (Sandbox::default(), random.u8(..5) == 0);
        let bytes = [random.choice(["", "\u{feff}"]).unwrap(), &text.replace(delimiter, delimiter_in_file)].concat();
        sandbox.write("in", if is_compressed { archive::compress("gz", bytes.as_bytes()) } else { bytes.into() });
        let mut options = create_options(&sandbox);
        set_random_parallelism(&mut random, &mut options);
        options.header = has_header;
        // With a small limit, workers find their first record by look-behind and not by parsing from offset 0.
        options.conf.set("csv.max.multiline.bytes", random.choice(["200", "17000", "262144"]).unwrap());
        Job::with_format("rows", CsvInputFormat::new().delimiter(delimiter_in_file), PrintRow).run(&options).unwrap();
        assert_same_text(&sandbox.read_parts("out").concat(), &expected, &format!("seed {seed}"));
    }
}

/// The test driver parses each record individually and sequentially, so it is a reference for the block tokenizer and
/// for the search for a morsel's first record.
#[test]
fn parsing_is_independent_of_split_boundaries() {
    for seed in get_seeds(40) {
        let mut random = Rng::with_seed(seed);
        let tokens = ["a", "\n", ",", "\"q\",", "\n\"\n\"\n", "\t", " ", "#", "\r\n", "\"\"", "\""];
        let tokens = &tokens[..random.usize(4..=tokens.len())];
        let text: String = (0..random.usize(2000..12_000)).map(|_| *random.choice(tokens).unwrap()).collect();
        let mut format = CsvInputFormat::new().delimiters(["\t", ",", " "].into_iter().take(random.usize(1..=3)));
        for configure in [CsvInputFormat::trim, |format: CsvInputFormat| format.comment(b'#')] {
            format = if random.bool() { configure(format) } else { format };
        }
        let limit = random.choice(["0", "12", "100", "17000"]).unwrap();

        let driver = Driver::job(Job::with_format("rows", format.clone(), PrintRow)).input(&text);
        let expected = driver.args(["--skip-bad-records", "-D", &format!("csv.max.multiline.bytes={limit}")]).run();
        let actual = read_rows(&format, &text, |options| {
            set_random_parallelism(&mut random, options);
            options.skip_bad_records = true;
            options.conf.set("csv.max.multiline.bytes", limit);
        });
        let expected = expected.iter().map(|line| format!("{line}\n")).join("");
        assert_same_text(&actual.unwrap(), &expected, &format!("seed {seed}"));
    }
}

#[test]
fn splits_are_exact_if_every_line_start_could_be_inside_quotes() {
    let text = "1,\"\n2,x\n\"\n".repeat(3000);
    let actual = read_rows(&CsvInputFormat::new(), &text, |options| {
        (options.split_size, options.threads) = (Some(1009), Some(3));
        options.conf.set("csv.max.multiline.bytes", "100");
    });
    assert_same_text(&actual.unwrap(), &"[\"1\", \"\\n2,x\\n\"]\n".repeat(3000), "");
}

#[test]
fn the_delimiter_is_detected_per_record() {
    let format = CsvInputFormat::new().delimiters(["\t", ",", " "]).comment(b'#').trim();
    for (text, expected) in [
        ("p1\ttea, green", r#"["p1", "tea, green"]"#),
        ("1 , \"a\tb\" ", r#"["1", "a\tb"]"#),
        ("  1   \"a, b\" 2 ", r#"["1", "a, b", "2"]"#),
        ("#a\t\"b\n,,\n \n\"#\" x", r##"["#", "x"]"##),
    ] {
        assert_eq!(read_rows(&format, text, |_| {}).unwrap().trim_end(), expected);
    }
    let format = CsvInputFormat::new().without_quoting();
    assert_eq!(read_rows(&format, "\"a,b\nc\"", |_| {}).unwrap(), "[\"\\\"a\", \"b\"]\n[\"c\\\"\"]\n");
}

#[test]
fn a_malformed_record_names_its_line_and_consumes_no_other() {
    let valid_rows = "1,\"two\r\nlines\"\n".repeat(5000);
    for (malformed_row, cause) in [("2,\"open\n", "no valid closing quote"), ("2,\"a\"b\n", "text follows the closing")]
    {
        let text = [&valid_rows, malformed_row, &valid_rows].concat();
        let error = read_rows(&CsvInputFormat::new(), &text, |options| options.split_size = Some(7001)).unwrap_err();
        let driver_error = Driver::mapper(PrintRow).input(&text).error();
        for error in [format!("{error:#}"), driver_error] {
            assert!(error.contains(", line 10001: ") && error.contains(cause), "{error}");
        }
        let rows = read_rows(&CsvInputFormat::new(), &text, |options| options.skip_bad_records = true).unwrap();
        assert_eq!(rows.lines().count(), 10_000);
    }
}

#[test]
fn a_multiline_record_above_the_limit_names_the_setting() {
    let text = format!("\"a\n{}\"\n", "b".repeat(300_000));
    let error = read_rows(&CsvInputFormat::new(), &text, |_| {}).unwrap_err();
    assert!(format!("{error:#}").contains("262144 bytes (csv.max.multiline.bytes)"), "{error:#}");
    let rows =
        read_rows(&CsvInputFormat::new(), &text, |options| options.conf.set("csv.max.multiline.bytes", "400000"));
    assert_eq!(rows.unwrap().lines().count(), 1);
}

#[test]
fn each_file_has_its_own_column_order() {
    let sandbox = Sandbox::default();
    sandbox.write("in/a.csv", format!("\u{feff}city,units\r\n{}", "Oslo,-1\r\n".repeat(9000)));
    sandbox.write(
        "in/b.csv.gz",
        archive::compress("gz", format!("\n\"units\",city,\n{}", "2.0,Rome\n".repeat(9000)).as_bytes()),
    );
    sandbox.write("in/c.csv", "units,city");
    let mut options = create_options(&sandbox);
    (options.header, options.split_size) = (true, Some(30_000));
    Job::new("units", PrintUnits).run(&options).unwrap();
    assert_eq!(sandbox.read_parts("out"), ["Oslo\t-1\n".repeat(9000), "Rome\t2\n".repeat(9000), String::new()]);
}

#[test]
fn column_errors_name_the_cause() {
    let get_error = |args: &[&str], text| Driver::mapper(PrintUnits).args(args).input(text).error();
    assert!(get_error(&["--skip-bad-records"], "Oslo,1").contains("by name, which requires --header"));
    for (text, expected) in [
        ("town,units\nOslo,1", "no column named \"city\""),
        ("city,units,city\nOslo,1,Rome", "more than one column named \"city\""),
        ("city,units\nParis, TX,1", "expected 2 columns (city, units), but found 3"),
        ("city,units\nOslo,", "column units is \"\": expected an integer"),
        ("city,units\nOslo,2147483648", "from -2147483648 to 2147483647"),
        ("city,units\nOslo,\"1,200\"", "depends on the locale"),
    ] {
        let error = get_error(&["--header"], text);
        assert!(error.contains(expected), "{error}");
    }
}

fn read_side_file_with_header(text: &str) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    CsvInputFormat::new().with_header().for_each_row(text, &Configuration::default(), |row| {
        rows.push(row.iter().join("|"));
        Ok(())
    })?;
    Ok(rows)
}

#[test]
fn side_file_headers_are_compared_by_their_cells() {
    let rows = read_side_file_with_header("id,name\n1,tea\n\"id\",\"name\",\n2,ink\nid,id\n").unwrap();
    assert_eq!(rows, ["1|tea", "2|ink", "id|id"]);

    let error = format!("{:#}", read_side_file_with_header("id,name\n1,tea\nname,id\nink,2\n").unwrap_err());
    assert!(error.contains("line 3: the header's columns are in another order"), "{error}");
}

#[test]
fn numeric_header_is_an_error_in_a_side_file_and_a_warning_in_an_input() {
    let error = format!("{:#}", read_side_file_with_header("0,0.5\n9,9\n").unwrap_err());
    assert!(error.contains("--header applies to side files too"), "{error}");

    let sandbox = Sandbox::default();
    sandbox.write("in", "#src\tdst\n1\t2\n2\t1\n");
    let outcome = sandbox.run("page-rank --header in out");
    outcome.assert_success().assert_stderr_contains("the row \"1,2\" starts with a number");
}
