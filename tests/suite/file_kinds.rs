//! Files that are not text, and the names of encodings.

use mr_tests::{Run, Sandbox, archive};

#[test]
fn a_binary_file_is_rejected_by_its_format() {
    for (bytes, format) in [
        (&b"PK\x03\x04\x14\0\0\0\x08\0"[..], "ZIP"),
        (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n", "PDF"),
        (b"SEQ\x06\x01K\x01V\0\0\0\0\0\0sixteen bytes...", "SequenceFile"),
        (b"PAR1\x15\x04\x15\x10\0", "Parquet"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "PNG"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0", "JPG"),
    ] {
        let sandbox = Sandbox::default();
        sandbox.write("part-r-00000", bytes);
        sandbox.write("a.gz", archive::compress("gz", bytes));
        for arguments in ["part-r-00000", "a.gz", "-", "--encoding latin1 -", "--encoding utf-16le part-r-00000"] {
            let outcome = sandbox.parse_command(&format!("kv-text {arguments} -")).run_with_stdin(bytes);
            assert!(!outcome.assert_failure(&["it is ", format]).stderr.contains("--encoding"), "{outcome}");
        }
    }
}

#[test]
fn text_with_a_partial_binary_signature_is_accepted() {
    for word in ["BMW", "MZ", "GIF89a", "ID3", "PAR1", "SEQ", "%PDF-1.4"] {
        let outcome =
            Sandbox::default().parse_command("kv-text - -").run_with_stdin(format!("{word} is a word\n").as_bytes());
        outcome.assert_stdout(&format!("{word}\t1\n"));
    }
}

#[test]
fn the_encoding_hint_states_that_it_applies_to_every_file() {
    for bytes in [&b"u\0p\0\n\0"[..], b"caf\xe9\n"] {
        Sandbox::default()
            .parse_command("kv-text - -")
            .run_with_stdin(bytes)
            .assert_failure(&["--encoding", "every file"]);
    }
}

#[test]
fn an_ambiguous_encoding_name_is_rejected() {
    let sandbox = Sandbox::from_script(r"put in '\xb1\xb1\xbe\xa9\n'");
    sandbox.run("kv-text --encoding cp936 in -").assert_stdout("北京\t1\n");
    sandbox
        .run("kv-text --encoding us-ascii in -")
        .assert_exit_code(2)
        .assert_stderr_contains("utf-8")
        .assert_stderr_contains("latin1");
    sandbox
        .run("kv-text --encoding utf-16 in -")
        .assert_exit_code(2)
        .assert_stderr_contains("utf-16le")
        .assert_stderr_contains("utf-16be");
}
