//! The files of `-files`, Hadoop's distributed cache. Each is read once for the whole run.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use mr_io::conf::Configuration;

use super::{ParseCache, SideIndex, SideIndexParser};

#[derive(Default)]
pub(crate) struct SideFiles {
    files: BTreeMap<String, SideFile>,
    indexes: BTreeMap<String, Arc<SideIndex>>,
}

struct SideFile {
    bytes: Vec<u8>,
    /// The contents decoded like input, with LF line terminators, or the decoding error. `None` if identical to
    /// `bytes`.
    text: Result<Option<String>, String>,
    parse_cache: ParseCache,
}

impl SideFiles {
    pub fn insert(&mut self, name: String, bytes: Vec<u8>, text: Result<String>) {
        let text = text.map(|text| Some(text).filter(|text| text.as_bytes() != bytes));
        let text = text.map_err(|error| format!("{error:#}"));
        self.files.insert(name, SideFile { bytes, text, parse_cache: ParseCache::default() });
    }

    pub fn contains(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    fn get_file(&self, name: &str) -> Result<&SideFile> {
        self.files.get(name).with_context(|| {
            let available_names = self.files.keys().join(", ");
            let available_names = if available_names.is_empty() {
                available_names
            } else {
                format!(" (there is only {available_names})")
            };
            format!("there is no side file called {name}{available_names}; give it as -files PATH#{name}")
        })
    }

    pub fn bytes(&self, name: &str) -> Result<&[u8]> {
        Ok(&self.get_file(name)?.bytes)
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        let file = self.get_file(name)?;
        match &file.text {
            Ok(Some(text)) => Ok(text),
            Ok(None) => Ok(simdutf8::basic::from_utf8(&file.bytes)?),
            Err(message) => Err(anyhow!("{message}")),
        }
    }

    pub fn build_index(&mut self, name: &str, conf: &Configuration, parse: &SideIndexParser) -> Result<()> {
        let index = SideIndex::build(self.text(name)?, conf, parse).with_context(|| format!("side file {name}"))?;
        self.indexes.insert(name.into(), Arc::new(index));
        Ok(())
    }

    pub fn get_index(&self, name: &str) -> Result<Arc<SideIndex>> {
        self.get_file(name)?;
        let index = self.indexes.get(name).cloned();
        index.with_context(|| format!("side file {name} has no index; add .side_index({name:?}, ..) to the job"))
    }

    pub fn get_or_parse<T: Send + Sync + 'static>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Arc<T>> {
        self.get_file(name)?
            .parse_cache
            .get_or_parse(name, || parse(self.text(name)?).with_context(|| format!("side file {name}")))
    }
}
