//! Keeps secrets out of messages, logs, traces and reports.
//!
//! The command line registers its arguments and settings at startup. [`redact`] then masks the sensitive ones
//! wherever a message quotes them, so that no call site has to.

use std::{
    borrow::Cow,
    cmp::Reverse,
    ops::Range,
    sync::{LazyLock, Mutex},
};

use anyhow::{Context, Result};
use itertools::Itertools;
use regex_lite::Regex;

use super::{Configuration, variables::expand_value};
use crate::sync::lock;

const MASK: &str = "***";

/// A list of regular expressions for further sensitive keys.
const SENSITIVE_KEYS_SETTING: &str = "hadoop.security.sensitive-config-keys";

/// A name that contains one of these is sensitive. With the rules below, this covers Hadoop's default for
/// [`SENSITIVE_KEYS_SETTING`].
const SENSITIVE_SUBSTRINGS: [&str; 13] = [
    "apikey",
    "accesskey",
    "privatekey",
    "password",
    "passwd",
    "passphrase",
    "secret",
    "credential",
    "oauth",
    "fs.s3a.encryption",
    "fs.gs.encryption",
    "fs.gs.proxy",
    SENSITIVE_KEYS_SETTING,
];
/// So is a name with one of these words, or with a word that ends in `token`.
const SENSITIVE_WORDS: [&str; 7] = ["auth", "authorization", "bearer", "pass", "pw", "pwd", "sas"];
/// A name with the word `key` is sensitive, unless it has one of these words too: then it is about a record's key.
const RECORD_KEY_WORDS: [&str; 16] = [
    "column",
    "field",
    "fields",
    "foreign",
    "group",
    "ignore",
    "join",
    "mapred",
    "mapreduce",
    "partition",
    "primary",
    "separator",
    "sort",
    "stream",
    "trace",
    "value",
];

/// A shorter secret is masked only next to its name, because it may occur in other text by coincidence.
const MIN_BARE_SECRET_LEN: usize = 8;

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { key_patterns: Vec::new(), replacements: Vec::new(), bare_secrets: Vec::new() });

struct Registry {
    /// The value of [`SENSITIVE_KEYS_SETTING`].
    key_patterns: Vec<Regex>,
    /// Sorted by descending length of `original_text`, so that a text is replaced before its substrings.
    replacements: Vec<Replacement>,
    /// Values that are masked wherever they occur, even without their names.
    bare_secrets: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Sensitivity {
    /// The value of an environment variable, or of a name that is sensitive only for the word `key`.
    Possible,
    Certain,
}

/// The part of an argument that is masked.
struct Secret {
    range: Range<usize>,
    sensitivity: Sensitivity,
}

struct Replacement {
    original_text: String,
    redacted_text: String,
}

/// Registers the sensitive parts of a command line, for [`redact`].
pub fn register_arguments(args: &[String]) {
    let mut registry = lock(&REGISTRY);
    for (arg, secrets) in args.iter().zip(registry.find_secrets_in_arguments(args)) {
        registry.add_secrets(arg, &secrets);
    }
}

/// Registers the sensitive values of `conf`, for [`redact`].
pub fn register_settings(conf: &Configuration) -> Result<()> {
    let mut registry = lock(&REGISTRY);
    let patterns = conf.get(SENSITIVE_KEYS_SETTING).unwrap_or_default();
    for pattern in patterns.split([',', '\n']).map(str::trim).filter(|text| !text.is_empty()) {
        let pattern =
            Regex::new(pattern).with_context(|| format!("{SENSITIVE_KEYS_SETTING} has an invalid pattern"))?;
        registry.key_patterns.push(pattern);
    }
    for (key, value) in conf.iter() {
        // A message may quote a value before or after its variables are expanded.
        for value in expand_value(conf, value).ok().into_iter().chain([value.into()]).dedup() {
            let setting = format!("{key}={value}");
            let secrets = registry.find_secrets(&setting);
            registry.add_secrets(&setting, &secrets);
        }
    }
    Ok(())
}

/// Returns `args` with the values of environment variables and of sensitive names masked.
pub fn redact_arguments(args: &[String]) -> Vec<String> {
    let all_secrets = lock(&REGISTRY).find_secrets_in_arguments(args);
    args.iter().zip(all_secrets).map(|(arg, secrets)| mask_secrets(arg, &secrets)).collect()
}

/// Returns a command or a `KEY=VALUE` setting with its secrets replaced by `***`, for use in a message.
///
/// A secret is the password of a URL, or the value that follows a sensitive name.
///
/// ```
/// # use mr_io::conf::redaction::redact_secrets;
/// assert_eq!(redact_secrets("fetch.py --api-key abc --limit 3"), "fetch.py --api-key *** --limit 3");
/// ```
pub fn redact_secrets(text: &str) -> String {
    mask_secrets(text, &lock(&REGISTRY).find_secrets(text))
}

/// Masks the registered secrets and the passwords of URLs in `text`, which may be any message or record.
pub fn redact(text: &str) -> Cow<'_, str> {
    let (registry, mut text) = (lock(&REGISTRY), Cow::from(text));
    for Replacement { original_text, redacted_text } in &registry.replacements {
        // `N=1` must not match in `COLUMN=10`.
        let is_whole_word = |&start: &usize| {
            let (preceding_text, following_text) = (&text[..start], &text[start + original_text.len()..]);
            !preceding_text.ends_with(char::is_alphanumeric) && !following_text.starts_with(char::is_alphanumeric)
        };
        let match_offsets =
            text.match_indices(original_text).map(|(start, _)| start).filter(is_whole_word).collect_vec();
        for start in match_offsets.into_iter().rev() {
            text.to_mut().replace_range(start..start + original_text.len(), redacted_text);
        }
    }
    let mut ranges = find_url_passwords(&text);
    for secret in &registry.bare_secrets {
        ranges.extend(find_bare_secret(&text, secret));
    }
    if ranges.is_empty() { text } else { mask_ranges(&text, ranges).into() }
}

/// The byte ranges of `secret` in `text`, including a truncated occurrence.
fn find_bare_secret(text: &str, secret: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let prefix = &secret[..secret.ceil_char_boundary(MIN_BARE_SECRET_LEN)];
    for (start, _) in text.match_indices(prefix) {
        let pairs = text[start..].chars().zip(secret.chars());
        let len: usize = pairs.take_while(|(left, right)| left == right).map(|(left, _)| left.len_utf8()).sum();
        let rest = &text[start + len..];
        if len == secret.len() || rest.is_empty() || rest.starts_with('…') {
            ranges.push(start..start + len);
        }
    }
    // An excerpt of a long line shows its start, an ellipsis and its end, which may be formatted separately.
    for start in text.match_indices('…').map(|(offset, ellipsis)| offset + ellipsis.len()).chain([0]) {
        let mut suffixes = secret.char_indices().map(|(offset, _)| &secret[offset..]);
        if let Some(suffix) = suffixes.find(|suffix| text[start..].starts_with(suffix))
            && suffix.len() >= MIN_BARE_SECRET_LEN
        {
            ranges.push(start..start + suffix.len());
        }
    }
    ranges
}

impl Registry {
    fn add_secrets(&mut self, arg: &str, secrets: &[Secret]) {
        let redacted_text = mask_secrets(arg, secrets);
        if redacted_text == MASK {
            // The argument parser quotes an argument that it rejects.
            self.replacements
                .push(Replacement { original_text: format!("'{arg}'"), redacted_text: format!("'{MASK}'") });
        } else if redacted_text != arg {
            self.replacements.push(Replacement { original_text: arg.into(), redacted_text });
            self.replacements.sort_by_key(|replacement| Reverse(replacement.original_text.len()));
        }
        for secret in secrets {
            let value = &arg[secret.range.clone()];
            // A column name or a file name must stay readable in a trace.
            let is_random_text =
                !value.contains(['.', ' ']) && value.contains(char::is_numeric) && value.contains(char::is_alphabetic);
            if value.len() >= MIN_BARE_SECRET_LEN && (secret.sensitivity == Sensitivity::Certain || is_random_text) {
                self.bare_secrets.push(value.into());
            }
        }
    }

    /// Like [`Self::find_secrets`] for each argument, which may also be the value of the option before it.
    fn find_secrets_in_arguments(&self, args: &[String]) -> Vec<Vec<Secret>> {
        let mut all_secrets = Vec::new();
        // The name of the latest option, and the number of values that it has had.
        let (mut option, mut value_count) = ("", 0);
        for arg in args {
            let mut secrets = self.find_secrets(arg);
            if let Some(sensitivity) = self.get_sensitivity(option).filter(|_| value_count == 0) {
                secrets.push(Secret { range: 0..arg.len(), sensitivity });
            }
            // A sensitive option may be a flag with no value, so the masked argument may be the next option.
            if arg.starts_with('-') {
                (option, value_count) = (arg.trim_start_matches('-'), usize::from(arg.contains('=')));
            } else {
                // An argument without `=` is the rest of a value whose quotes were forgotten.
                let value_start = arg.find('=').map(|index| index + 1).or((value_count > 0).then_some(0));
                if let Some(start) = value_start.filter(|_| is_environment_name(option)) {
                    secrets.push(Secret { range: start..arg.len(), sensitivity: Sensitivity::Possible });
                }
                value_count += 1;
            }
            all_secrets.push(secrets);
        }
        all_secrets
    }

    /// Finds URL passwords, environment values, and sensitive values in `name=value`, `name: value` or `name value`.
    fn find_secrets(&self, arg: &str) -> Vec<Secret> {
        static NAME_PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?:^-D)?([\w.-]+)(=|["']?:\s*|\s+)"#).expect("the pattern is valid"));

        let to_secret = |range| Secret { range, sensitivity: Sensitivity::Certain };
        let mut secrets = find_url_passwords(arg).into_iter().map(to_secret).collect_vec();
        if let Some((name, variables)) = arg.split_once('=')
            && is_environment_name(name)
        {
            secrets.push(Secret { range: arg.len() - variables.len()..arg.len(), sensitivity: Sensitivity::Possible });
        }
        for captures in NAME_PATTERN.captures_iter(arg) {
            let (full_match, name, separator) = (captures.get(0).expect("group 0 exists"), &captures[1], &captures[2]);
            let (preceding_text, rest) = (&arg[..full_match.start()], &arg[full_match.end()..]);
            let value_range = full_match.end()..full_match.end() + find_value_len(preceding_text, separator, rest);
            // curl's `-u user:password`.
            if let ("-u" | "--user", Some(colon_index)) = (name, arg[value_range.clone()].find(':')) {
                secrets.push(to_secret(value_range.start + colon_index + 1..value_range.end));
            }
            let is_file_name = separator.trim().is_empty() && name.contains('.') && !name.starts_with('-');
            // A variable in an inline script, as opposed to a setting or a URL's query parameter.
            let is_script_variable =
                name == "key" && !preceding_text.is_empty() && !preceding_text.ends_with(['?', '&']);
            if let Some(sensitivity) = self.get_sensitivity(name.trim_start_matches('-'))
                && !is_file_name
                && !is_script_variable
            {
                secrets.push(Secret { range: value_range, sensitivity });
            }
        }
        secrets
    }

    fn get_sensitivity(&self, name: &str) -> Option<Sensitivity> {
        // In `mapreduce.map.env.API_KEY`, only the variable's name matters.
        let variable_name = name.rsplit(".env.").next().unwrap_or(name);
        let lower_case_name = variable_name.replace("Key", "-key").to_ascii_lowercase();
        let words = lower_case_name.split(|character: char| !character.is_ascii_alphabetic()).collect_vec();
        if self.key_patterns.iter().any(|pattern| !name.is_empty() && pattern.is_match(name))
            || SENSITIVE_SUBSTRINGS.iter().any(|substring| lower_case_name.contains(substring))
            || words.iter().any(|word| SENSITIVE_WORDS.contains(word) || word.ends_with("token"))
        {
            return Some(Sensitivity::Certain);
        }
        let is_record_key = words.iter().any(|word| RECORD_KEY_WORDS.contains(word));
        (words.contains(&"key") && !is_record_key).then_some(Sensitivity::Possible)
    }
}

/// The length of the value at the start of `rest`, whose name is between `preceding_text` and `separator`.
fn find_value_len(preceding_text: &str, separator: &str, rest: &str) -> usize {
    let open_quote = ['\'', '"'].into_iter().find(|&quote| preceding_text.ends_with(quote));
    let len = match (rest.chars().next(), open_quote) {
        // In a setting, as opposed to a command, the value may contain spaces.
        _ if separator == "=" && !preceding_text.contains(char::is_whitespace) => None,
        (Some(quote @ ('\'' | '"')), _) => rest[1..].find(quote).map(|len| len + 2),
        (_, Some(quote)) => rest.find(quote),
        _ => rest.find(char::is_whitespace),
    };
    len.unwrap_or(rest.len())
}

/// Whether an option or a key sets environment variables, as `-cmdenv` and `mapreduce.map.env` do.
fn is_environment_name(name: &str) -> bool {
    name.trim_start_matches('-') == "cmdenv" || name.ends_with(".env") || name.contains(".env.")
}

/// The byte range of each `password` in `scheme://user:password@host`.
fn find_url_passwords(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for (offset, scheme_end) in text.match_indices("://") {
        let start = offset + scheme_end.len();
        let url = text[start..].split(char::is_whitespace).next().unwrap_or_default();
        // An access key may contain a slash, so the user information extends to the last `@`.
        let Some((user, password)) = url.rsplit_once('@').and_then(|(user_info, _)| user_info.split_once(':')) else {
            continue;
        };
        let is_port = text[..offset].ends_with("hdfs")
            && password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        if !user.contains('/') && !is_port {
            let password_start = start + user.len() + 1;
            ranges.push(password_start..password_start + password.len());
        }
    }
    ranges
}

fn mask_secrets(text: &str, secrets: &[Secret]) -> String {
    mask_ranges(text, secrets.iter().map(|secret| secret.range.clone()).collect())
}

/// Replaces each range of `text` with [`MASK`]. The ranges may overlap.
fn mask_ranges(text: &str, ranges: Vec<Range<usize>>) -> String {
    let (mut masked_text, mut copied_len) = (String::new(), 0);
    for range in ranges.into_iter().filter(|range| !range.is_empty()).sorted_by_key(|range| range.start) {
        if range.start >= copied_len {
            masked_text += &text[copied_len..range.start];
            masked_text += MASK;
        }
        copied_len = copied_len.max(range.end);
    }
    masked_text + &text[copied_len..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_sensitive_names_are_masked() {
        for (text, expected) in [
            ("-Ddb.password=a b", "-Ddb.password=***"),
            ("-Dkey=a", "-Dkey=***"),
            ("fs.s3a.access.key=a", "fs.s3a.access.key=***"),
            ("mapreduce.map.env=A=1,B=2", "mapreduce.map.env=***"),
            ("mapreduce.map.java.opts=-Xmx1g -DapiKey=a -ea", "mapreduce.map.java.opts=-Xmx1g -DapiKey=*** -ea"),
            ("m.py --token 'a b' -n 1", "m.py --token *** -n 1"),
            (
                "curl -H Authorization: Bearer a https://h/?token=b",
                "curl -H Authorization: *** *** https://h/?token=***",
            ),
            (
                "m.py -H 'Authorization: Basic a' \"--password=a b\" c",
                "m.py -H 'Authorization: ***' \"--password=***\" c",
            ),
            ("curl -u bob:a postgres://u:123/a@h", "curl -u bob:*** postgres://u:***@h"),
            ("s3a://id:a/b@c@bucket/in", "s3a://id:***@bucket/in"),
        ] {
            assert_eq!(redact_secrets(text), expected);
        }
    }

    #[test]
    fn option_value_after_sensitive_flag_is_masked() {
        for (args, expected) in [
            (["--no-auth", "--password", "a", "b"], ["--no-auth", "***", "***", "b"]),
            (["--oauth", "-cmdenv", "A=1", "B=2"], ["--oauth", "***", "A=***", "B=***"]),
        ] {
            assert_eq!(redact_arguments(&args.map(String::from)), expected);
        }
    }

    #[test]
    fn text_without_secrets_is_unchanged() {
        for text in [
            "stream.num.map.output.key.fields=2",
            "mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr",
            "--trace-key=hello",
            "stream.map.input.ignoreKey=false",
            "join.key=customer_id",
            "grep monkey --key-field 2",
            "python3 -c 'sorted([], key=len)'",
            "python3 count_token.py books",
            "hdfs://localhost:8020/mail/a@b.txt",
            "file:///mail/to:a@b.txt",
        ] {
            assert_eq!(redact_secrets(text), text);
        }
    }
}
