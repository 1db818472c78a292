//! How the jobs tokenize words and parse integers.

use itertools::Itertools;
use mr_tests::{Run, Sandbox};

/// Asserts that `invert-index` with these options finds just these words in `text`, as often as they are listed.
#[track_caller]
fn assert_words_in_sandbox(sandbox: &Sandbox, options: &str, text: &str, words: &[&str]) {
    let counts = words.iter().sorted().dedup_with_count();
    let index = counts.map(|(count, word)| format!("{word}\tstdin->{count}\n")).join("");
    sandbox
        .parse_command(&format!("invert-index -q {options} - -"))
        .run_with_stdin(text.as_bytes())
        .assert_stdout(&index);
}

#[track_caller]
fn assert_words(options: &str, text: &str, words: &[&str]) {
    assert_words_in_sandbox(&Sandbox::default(), options, text, words);
}

#[test]
fn a_line_terminator_inside_a_word_is_normalized_to_a_space() {
    let sandbox = Sandbox::default();
    for line_end in ["\n", "\r\n", "\r"] {
        sandbox.write("r.txt", format!("see a--b 7{line_end}c;"));
        let options = "-q -D textinputformat.record.delimiter=;";
        sandbox
            .run(&format!("run-pipeline.sh {options} --separator , r.txt -"))
            .assert_stdout("see a--b 7 c\tr.txt--1  \n");
        sandbox.run(&format!("kv-text {options} --separator , r.txt -")).assert_stdout("see a--b 7 c\t1\n");
        sandbox
            .run(&format!("kv-text {options} -D key.value.separator.in.input.line=, r.txt -"))
            .assert_stdout("see a--b 7 c\t1\n");
    }
}

#[test]
fn invisible_characters_create_no_distinct_words() {
    let text =
        "Netz\u{ad}teil Netz\u{2060}teil tea\u{200b}tea\u{200e} \u{202b}\u{2067}tea\u{61c} \u{200f} e\u{ad}\u{301}";
    for options in ["", "--words unicode", "--words letters", "--words chinese"] {
        assert_words(options, text, &["Netzteil", "Netzteil", "tea", "tea", "tea", "é"]);
        assert_words(options, "می\u{200c}روم क्\u{200d}ष", &["می\u{200c}روم", "क्\u{200d}ष"]);
    }
    assert_words("--separator ,", "\u{200e} te\u{ad}a \u{200b},\u{ad},tea", &["tea", "tea"]);
    Sandbox::default()
        .parse_command("kv-text -q - -")
        .run_with_stdin("\u{200e} up\u{200b}a\nu\u{ad}p b".as_bytes())
        .assert_stdout("up\t2\n");
}

#[test]
fn messages_show_invisible_characters() {
    let sandbox = Sandbox::default();
    sandbox
        .parse_command("number-sort - -")
        .run_with_stdin("1\u{200b}2\u{200d}3".as_bytes())
        .assert_failure(&[r"1\u{200b}2\u{200d}3"]);
    sandbox.run("kv-text \u{200e}a\u{ad}.txt -").assert_failure(&[r"\u{200e}a\u{ad}.txt"]);
}

#[test]
fn unicode_words_strip_underscores_and_normalize_apostrophes() {
    let words = ["very", "very", "very", "don't", "don't", "don't", "snake_case"];
    assert_words("--words unicode", "very _very_ __very__, don’t don't ‘_don’t_’ ___ snake_case", &words);
    assert_words("", "_very_ don’t", &["_very_", "don’t"]);
}

#[test]
fn chinese_segmentation_preserves_words_of_other_scripts() {
    assert_words("--words chinese", "去Zürich喝café Москва", &["去", "Zürich", "喝", "café", "Москва"]);
    let words = ["在", "Baden-Württemberg", "和", "서울", "买", "T恤", "हिन्दी", "Ελλάδα"];
    assert_words("--words chinese", "在Baden-Wu\u{308}rttemberg和서울买T恤，हिन्दी、Ελλάδα.", &words);
}

#[test]
fn a_dotted_capital_i_is_lower_cased_to_a_plain_i() {
    assert_words("--ignore-case", "İzmir izmir I\u{307}ZMİR i\u{307}zmir", &["izmir"; 4]);
}

#[test]
fn a_word_can_be_a_run_of_letters() {
    let words = ["don", "t", "x", "y", "café", "हिन्दी", "p\u{304}", "中文"];
    assert_words("--words letters", "don't x2y_cafe\u{301}—हिन्दी p\u{304} 42 \u{304} Ⅳ ⓐ 中文。", &words);
}

#[test]
fn anagrams_normalize_final_sigma_and_preserve_combining_sequences() {
    let run_anagram = |options, text: &str| {
        Sandbox::default().parse_command(&format!("anagram -q {options} - -")).run_with_stdin(text.as_bytes())
    };
    run_anagram("--ignore-case", "ΣΤΟΜΑ ΑΤΜΟΣ").assert_stdout("αμοστ\tατμος,στομα\n");
    run_anagram("", "στομα ατμος").assert_stdout("αμοστ\tατμος,στομα\n");
    run_anagram("", "p\u{304}q pq\u{304} \u{304}pq किला काल\u{93f}").assert_stdout("");
    run_anagram("", "p\u{304}q qp\u{304}").assert_stdout("p\u{304}q\tqp\u{304},p\u{304}q\n");
}

#[test]
fn stop_words_are_skipped_by_every_tokenizer() {
    let sandbox = Sandbox::default();
    sandbox.write("stop", "The \r\n\ncafe\u{301}\ndon’t\nnew york\n我们\n");
    let assert_tokens = |options, text, words: &[&str]| {
        assert_words_in_sandbox(&sandbox, &format!("--stop-words stop {options}"), text, words)
    };
    assert_tokens("", "The the café cat", &["the", "cat"]);
    assert_tokens("--ignore-case", "The the CAFÉ cat", &["cat"]);
    assert_tokens("--words unicode", "The, don't don’t cat.", &["cat"]);
    assert_tokens("--words letters", "The1café don", &["don"]);
    assert_tokens("--words chinese", "我们在北京", &["在", "北京"]);
    assert_tokens("--separator ,", "new york, york,The", &["york"]);
    sandbox
        .parse_command("run-pipeline.sh -q --stop-words stop - -")
        .run_with_stdin(b"The cat")
        .assert_stdout("cat\tstdin--1  \n");
}

#[test]
fn a_missing_file_error_names_its_role() {
    for (option, role) in
        [("--stop-words", "stop-word list"), ("--words chinese --dictionary", "dictionary"), ("-files", "side file")]
    {
        let sandbox = Sandbox::from_script("put in a");
        for (path, expected_error) in [("nope.txt", "does not exist"), ("nope*", "matches no files")] {
            sandbox
                .run(&format!("kv-text {option} {path} in -"))
                .assert_failure(&[&format!("error: {role} {path} {expected_error}")]);
        }
    }
}

#[track_caller]
fn assert_words_after_stop_list(list: &str, options: &str, text: &str, words: &[&str]) {
    let sandbox = Sandbox::default();
    sandbox.write("stop", list);
    assert_words_in_sandbox(&sandbox, &format!("--stop-words stop {options}"), text, words);
}

#[test]
fn a_stop_word_list_may_have_comments() {
    for options in ["", "--words letters", "--words unicode", "--words chinese"] {
        assert_words_after_stop_list("# common words\r\nthe\r\n", options, "the common words", &["common", "words"]);
    }
    assert_words_after_stop_list("# a,b\nc\n", "--separator ,", "# a,b,c", &["# a", "b"]);
    assert_words_after_stop_list("# a\n", "", "# a", &["#", "a"]);
    for list in ["#\n#tag a\n", "#  \n#tag\na\n", "a # #tag\n"] {
        assert_words_after_stop_list(list, "", "# #tag a b", &["b"]);
    }
}

#[test]
fn commas_separate_stop_words_unless_tokens_can_contain_commas() {
    for options in ["--words letters", "--words unicode", "--words chinese"] {
        assert_words_after_stop_list("the, and,or，of、to,\n", options, "the cat and or of to", &["cat"]);
    }
    assert_words_after_stop_list("我们，在、的\n", "--words chinese", "我们在北京", &["北京"]);
    assert_words_after_stop_list("a,1,000, 2、3\n", "--words unicode", "a 1,000 1 000 2 3", &["1", "000"]);
    assert_words_after_stop_list("the, and\n", "", "the, the and", &["the"]);
    assert_words_after_stop_list("the, and\n", "--separator ;", "the, and;the;and", &["the", "and"]);
}

#[test]
fn a_line_that_starts_with_a_stop_word_has_no_key() {
    let sandbox = Sandbox::from_script(r"put stop 'the\n'; put in 'the\tcat\ndog\tthe\n'");
    let tab_separator_option = "-Dkey.value.separator.in.input.line=\t";
    for option in
        ["-q", "--words=unicode", "--words=letters", "--words=chinese", "--separator=\t", tab_separator_option]
    {
        sandbox.parse_command("kv-text --stop-words stop in -").arg(option).run().assert_stdout("dog\t1\n");
    }
}

#[test]
fn a_dictionary_adds_chinese_words() {
    let sandbox = Sandbox::default();
    sandbox.write("terms", "蓝瘦香菇\n\n创新办 3 i\r\n八一双鹿 nz\n卡尔·马克思\nβ受体 10\nEdu Trust认证 2000\n");
    let words = ["蓝瘦香菇", "创新办", "八一双鹿", "卡尔·马克思", "β受体", "Edu Trust认证"];
    assert_words_in_sandbox(&sandbox, "--words chinese --dictionary terms", &words.join(""), &words);
    let pipeline = "run-pipeline.sh -q --words chinese --dictionary terms - -";
    sandbox.parse_command(pipeline).run_with_stdin("蓝瘦香菇".as_bytes()).assert_stdout("蓝瘦香菇\tstdin--1  \n");

    sandbox.run("invert-index --dictionary terms - -").assert_failure(&["--dictionary needs --words chinese"]);
    sandbox.write("terms", "云计算 5\n创新办 -3 i\n");
    sandbox.run("invert-index --words chinese --dictionary terms - -").assert_failure(&[
        "terms",
        "line 2",
        "创新办 -3 i",
    ]);
}

#[test]
fn step_two_preserves_words_from_a_previous_step_one_output() {
    // Step one wrote these keys before it dropped invisible characters.
    let words = [
        "\0\0\0\0\0x",
        "Netzteil",
        "Netz\u{ad}teil",
        "a\0b",
        "e\u{ad}\u{301}",
        "tea\u{200b}",
        "tea\u{200e}",
        "\u{ad}",
        "\u{200b}",
        "\u{200b}tea",
    ];
    let sandbox = Sandbox::default();
    sandbox.write("counts/part-r-00000", words.map(|word| format!("{word}--a.txt\t1\n")).concat());
    sandbox
        .run("index-step-two -q counts -")
        .assert_stdout(&words.map(|word| format!("{word}\ta.txt--1  \n")).concat());
}

#[test]
fn integers_are_parsed_in_common_export_formats() {
    let sandbox = Sandbox::default();
    let column = "12.0\n3e3\n1e+05\n\"30\"\n4,\n\"\"\n9007199254740993.0\n\u{200e}-1\u{ad}5\u{200b}\n";
    let ranks = "1\t-15\n2\t4\n3\t12\n4\t30\n5\t3000\n6\t100000\n7\t9007199254740993\n";
    sandbox.parse_command("number-sort -q - -").run_with_stdin(column.as_bytes()).assert_stdout(ranks);
    for line in ["1.5", "1e-1", "NaN", "1.0000000000000000001", "4,a"] {
        sandbox
            .parse_command("number-sort - -")
            .run_with_stdin(line.as_bytes())
            .assert_failure(&["line 1", "expected one integer ("]);
    }
    for line in ["1,200", "1.000", "-12.000", "30,5", "30,0", "\"1,200\"", "1,200.00"] {
        sandbox
            .parse_command("number-sort - -")
            .run_with_stdin(line.as_bytes())
            .assert_failure(&["line 1", "depends on the locale"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(feature = "emulated", ignore = "would measure QEMU")]
fn a_long_run_of_combining_marks_has_bounded_memory_overhead() {
    use std::{fs, io::Read, process::Stdio};

    const PAIR_COUNT: usize = 400_000;
    let sandbox = Sandbox::default();
    // The job cannot exit before its output is read, so its peak RSS can be read from `/proc` once output starts.
    let measure_peak_memory = |word: String| {
        sandbox.write("in", word);
        let mut job = sandbox.parse_command("kv-text -q --ignore-case in -").stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut output) = (job.stdout.take().unwrap(), vec![0]);
        stdout.read_exact(&mut output).unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", job.id())).unwrap();
        let peak_kib = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        stdout.read_to_end(&mut output).unwrap();
        assert!(job.wait().unwrap().success());
        (peak_kib.parse::<usize>().unwrap() << 10, output)
    };
    let (baseline_peak_memory, _) = measure_peak_memory("abcd".repeat(PAIR_COUNT));
    let (peak_memory, output) = measure_peak_memory(format!("A{}", "\u{301}\u{323}".repeat(PAIR_COUNT)));
    assert!(output == format!("ạ{}{}\t1\n", "\u{323}".repeat(PAIR_COUNT - 1), "\u{301}".repeat(PAIR_COUNT)).as_bytes());
    assert!(
        peak_memory <= baseline_peak_memory + 3 * 4 * PAIR_COUNT,
        "{peak_memory} bytes, against {baseline_peak_memory}"
    );
}
