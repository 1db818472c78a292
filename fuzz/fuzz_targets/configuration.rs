//! Configuration files, `${name}` variables, values of settings, encoding names and the redaction of secrets.

#![no_main]

use std::{fs, path::PathBuf, sync::Once};

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_fuzz::{Edit, apply_edits, build_text, run_with_allocation_limit};
use mr_io::{
    conf::{Configuration, hadoop_keys, redaction, xml_file},
    encoding::parse_encoding,
};
use tempfile::NamedTempFile;

const SECRET: &str = "Zq7ЖXv9Kp2Wm";

#[rustfmt::skip]
const XML_TOKENS: &[&str] = &[
    "<configuration>", "</configuration>", "<property>", "</property>", "<name>", "</name>", "<value>", "</value>",
    "<final>true</final>", "<property name='a' value='b'/>", "<![CDATA[", "]]>", "<!--", "-->", "&#9;", "&amp;", "中",
    "<?xml version='1.0' encoding='", "'?>", "GBK", "cp936", "UTF-16", "\u{feff}",
];
#[rustfmt::skip]
const COMMAND_TOKENS: &[&str] = &[
    "password", "--token", "key", "Key", "-cmdenv", ".env", "-D", "-u ", "://", "hdfs", "…", "é", "\u{3000}", ": ",
];

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Settings(Vec<(&'a str, &'a str)>),
    Xml { edits: Vec<Edit>, choices: &'a [u8] },
    Variables { values: [&'a [u8]; 3], text: &'a [u8] },
    Value(&'a str),
    Redaction { prefix: &'a [u8], suffix: &'a [u8] },
}

fn read_xml(xml: &[u8]) -> anyhow::Result<Vec<(String, String)>> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, xml).unwrap();
    run_with_allocation_limit(4 << 20, || xml_file::read_settings(&[PathBuf::from(file.path())], "the file"))
}

fn check_xml_round_trip(settings: &[(String, String)]) {
    assert_eq!(read_xml(xml_file::to_xml(settings).as_bytes()).unwrap(), settings);
}

/// Whether `xml` could name another file, in any encoding. The fuzzer must read only its own.
fn may_include_file(xml: &[u8]) -> bool {
    const ISO_2022_ESCAPE: u8 = 0x1b;
    let letters: String = xml.iter().filter(|byte| byte.is_ascii_alphabetic()).map(|&byte| char::from(byte)).collect();
    letters.contains("href") || letters.contains("DOCTYPE") || xml.contains(&ISO_2022_ESCAPE)
}

fn is_xml_text(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..))
}

fn check_variables(values: [&[u8]; 3], text: &[u8]) {
    const NAMES: [&str; 3] = ["a", "b", "ab"];
    const TOKENS: &[&str] = &["${a}", "${b}", "${ab}", "${", "}", "中"];
    let mut conf = Configuration::default();
    for (name, value) in NAMES.into_iter().zip(values) {
        conf.set(name, build_text(value, TOKENS));
    }
    let mut expected = build_text(text, TOKENS);
    let result = run_with_allocation_limit(8 << 20, || conf.expand_variables(&expected));
    // The reference replaces the leftmost variable, 100 times at most. It knows no built-in variable: those have a dot.
    for _ in 0..=100 {
        if expected.contains('.') {
            return;
        }
        let positions = NAMES.map(|name| expected.find(&format!("${{{name}}}")).map(|start| (start, name)));
        let Some((start, name)) = positions.into_iter().flatten().min() else {
            return assert_eq!(result.unwrap(), expected);
        };
        expected.replace_range(start..start + name.len() + 3, conf.get(name).unwrap());
    }
    assert!(result.is_err());
}

fn check_value(text: &str) {
    let number = hadoop_keys::parse_number(text, 0..=u64::MAX).ok();
    assert!(text.contains(['x', 'X']) || number == text.trim().parse().ok());
    if let Some(number) = number {
        assert_eq!(hadoop_keys::parse_number(&format!("{number:#x}"), 0..=u64::MAX).unwrap(), number);
    }
    if let Ok(encoding) = parse_encoding(text) {
        assert_eq!(parse_encoding(encoding.name()).unwrap(), encoding);
    }
}

fn check_redaction(prefix: &str, suffix: &str) {
    static REGISTRATION: Once = Once::new();
    REGISTRATION.call_once(|| redaction::register_arguments(&["--password".into(), SECRET.into()]));

    assert!(!redaction::redact(&format!("{prefix}{SECRET}{suffix}")).contains(SECRET));
    for command in [
        format!("{prefix} --password={SECRET} {suffix}"),
        format!("{prefix} postgres://user:{SECRET}@host{suffix}"),
        format!("db.password={prefix}{SECRET}{suffix}"),
    ] {
        let redacted_output = redaction::redact_secrets(&command);
        assert!(!redacted_output.contains(SECRET), "{redacted_output}");
    }
    let args = [prefix, "--token", SECRET, suffix].map(String::from);
    let redacted_output = redaction::redact_arguments(&args);
    assert!(redacted_output.len() == args.len() && !redacted_output.concat().contains(SECRET), "{redacted_output:?}");
}

fuzz_target!(|input: Input| match input {
    Input::Settings(settings) => {
        let valid_settings = settings.iter().filter(|(key, value)| is_xml_text(key.trim()) && is_xml_text(value));
        check_xml_round_trip(
            &valid_settings.map(|&(key, value)| (key.trim().into(), value.into())).collect::<Vec<_>>(),
        );
    }
    Input::Xml { edits, choices } => {
        let xml = apply_edits(build_text(choices, XML_TOKENS).as_bytes(), &edits);
        if !may_include_file(&xml)
            && let Ok(settings) = read_xml(&xml)
        {
            check_xml_round_trip(&settings);
        }
    }
    Input::Variables { values, text } => check_variables(values, text),
    Input::Value(text) => check_value(text),
    Input::Redaction { prefix, suffix } => {
        check_redaction(&build_text(prefix, COMMAND_TOKENS), &build_text(suffix, COMMAND_TOKENS));
    }
});
