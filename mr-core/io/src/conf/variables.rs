//! The `${name}` variables in the values of settings.

use std::{env, ops::Range};

use anyhow::{Context, Result, bail};

use super::Configuration;
use crate::platform::mounts::find_default_temp_dir;

/// A value that needs more substitutions is treated as circular. Hadoop's limit is 20.
const MAX_SUBSTITUTIONS: usize = 100;

/// Replaces the variables in every value. As in Hadoop, an unknown one stays as it is.
pub fn expand_settings(conf: &mut Configuration) -> Result<()> {
    let unexpanded_conf = conf.clone();
    for (key, value) in unexpanded_conf.iter() {
        conf.set(key, expand_value(&unexpanded_conf, value).with_context(|| format!("cannot expand {key}"))?);
    }
    Ok(())
}

impl Configuration {
    /// Replaces each `${name}` in `text` with the value of that key, and each `${env.NAME}` with that environment
    /// variable. An undefined variable is kept as it is. Returns an error if the variables form a cycle.
    pub fn expand_variables(&self, text: &str) -> Result<String> {
        expand_value(self, text)
    }
}

pub fn expand_value(conf: &Configuration, value: &str) -> Result<String> {
    let mut text = value.to_owned();
    for _ in 0..=MAX_SUBSTITUTIONS {
        let substitution = find_variables(&text).find_map(|(range, name)| Some((range, resolve_variable(conf, name)?)));
        let Some((range, replacement)) = substitution else { return Ok(text) };
        text.replace_range(range, &replacement);
    }
    bail!("its variables form a cycle, or need more than {MAX_SUBSTITUTIONS} substitutions")
}

/// The byte range and name of each `${name}` that has no other inside it.
fn find_variables(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices("${").filter_map(|(start, _)| {
        let rest = &text[start + 2..];
        let (name, end) = rest.split_at(rest.find(['}', '$', ' '])?);
        end.starts_with('}').then_some((start..start + name.len() + 3, name))
    })
}

fn resolve_variable(conf: &Configuration, name: &str) -> Option<String> {
    if let Some(value) = conf.get(name) {
        return Some(value.to_owned());
    }
    // The Hadoop default and the Java system properties that site files commonly reference.
    match name {
        "hadoop.tmp.dir" => Some("/tmp/hadoop-${user.name}".to_owned()),
        "user.name" => ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| env::var(name).ok()),
        "user.home" => env::home_dir()?.into_os_string().into_string().ok(),
        "java.io.tmpdir" => find_default_temp_dir().into_os_string().into_string().ok(),
        _ => resolve_environment_variable(name.strip_prefix("env.")?),
    }
}

/// `NAME`, `NAME-default` or `NAME:-default`, as in a shell.
fn resolve_environment_variable(expression: &str) -> Option<String> {
    let Some((name, default)) = expression.split_once('-') else { return env::var(expression).ok() };
    let value = match name.strip_suffix(':') {
        Some(name) => env::var(name).ok().filter(|value| !value.is_empty()),
        None => env::var(name).ok(),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand_with_settings(value: &str, settings: &[(&str, &str)]) -> Result<String> {
        let mut conf = Configuration::default();
        settings.iter().for_each(|&(key, value)| conf.set(key, value));
        expand_value(&conf, value)
    }

    #[test]
    fn expands_variables() {
        let settings = [("a", "${b}${b}"), ("b", "x"), ("cx", "nested")];
        assert_eq!(
            expand_with_settings("${unset} ${a} ${c${b}} $b ${", &settings).unwrap(),
            "${unset} xx nested $b ${"
        );
        assert_eq!(expand_with_settings("${env.PATH}", &[]).unwrap(), env::var("PATH").unwrap());
        assert_eq!(
            expand_with_settings("${env.MR_UNSET:-a-b} ${env.MR_UNSET-c} ${env.}", &[]).unwrap(),
            "a-b c ${env.}"
        );
        assert!(expand_with_settings("${a}", &[("a", "${b}"), ("b", "${a}${a}")]).is_err());
    }

    #[test]
    fn expansion_matches_sequential_substitution() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let mut conf = Configuration::default();
            let mut expected: Vec<String> = Vec::new();
            for key in 0..5 {
                let (mut value, mut expanded_value) = (String::new(), String::new());
                for _ in 0..2 {
                    let text = random.choice([' ', '\n', '$', 'a', '中']).unwrap();
                    let earlier_key = random.choice(0..key);
                    value += &earlier_key.map_or(text.into(), |earlier_key| format!("{text}${{{earlier_key}}}"));
                    expanded_value +=
                        &format!("{text}{}", earlier_key.map_or("", |earlier_key| &expected[earlier_key]));
                }
                conf.set(key.to_string(), value);
                expected.push(expanded_value);
            }
            expand_settings(&mut conf).unwrap();
            assert!(conf.iter().map(|(_, value)| value).eq(&expected), "{conf:?}");
        }
    }
}
