//! `-inputreader`, whose only supported class is `StreamXmlRecordReader`.

use mr_core::{Configuration, Result, ensure};

use crate::cluster_notes::ClusterNotes;

const KEY_PREFIX: &str = "stream.recordreader.";
const CLASS_NAME: &str = "StreamXmlRecordReader";
const QUALIFIED_CLASS_NAME: &str = "org.apache.hadoop.streaming.StreamXmlRecordReader";

/// Parses `CLASS,NAME=VALUE,...` into the `stream.recordreader.NAME` keys of `conf`.
pub fn apply_spec(spec: &str, conf: &mut Configuration, notes: &mut ClusterNotes) -> Result<()> {
    let mut parts = spec.split(',');
    let class = parts.next().unwrap_or_default();
    // Hadoop's manual has long shown the name without `Reader`, which Hadoop cannot resolve.
    if class == "StreamXmlRecord" {
        notes.add(format!("Hadoop cannot find the class {class} of -inputreader; write {CLASS_NAME}"));
    } else {
        ensure!(
            [CLASS_NAME, QUALIFIED_CLASS_NAME].contains(&class),
            "-inputreader {class} is not supported; the only supported class is {CLASS_NAME}"
        );
    }
    for part in parts {
        let (name, value) = part.split_once('=').unwrap_or((part, ""));
        conf.set(format!("{KEY_PREFIX}{name}"), value);
    }
    let slow_match_key = format!("{KEY_PREFIX}slowmatch");
    ensure!(
        conf.boolean(&slow_match_key)? != Some(true),
        "{slow_match_key}=true is not supported: begin and end are literal text, and CDATA is not recognized"
    );
    Ok(())
}

/// Returns the settings of `conf` that configure the record reader.
pub fn list_settings(conf: &Configuration) -> impl Iterator<Item = (&str, &str)> {
    conf.iter().filter(|(key, _)| key.starts_with(KEY_PREFIX))
}
