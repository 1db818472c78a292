//! Verifies that the next step of a chain will parse each intermediate line as the record that was written.

use anyhow::{Error, anyhow};
use memchr::{memchr2, memmem};

use crate::{error::JobError, util::escape::quote};

/// The constraints that the next step's line-based input format puts on the records of this step.
#[derive(Clone, Debug)]
pub(crate) struct LineCheck {
    /// The name of the job that reads the lines.
    pub next_job: String,
    /// The text at which that job splits a line into key and value, if it does.
    pub key_separator: Option<String>,
}

impl LineCheck {
    /// Returns an error if `text`, which is a record or a part of one, contains a line terminator.
    pub(super) fn check_line_terminators(&self, text: &[u8]) -> Result<(), Error> {
        match memchr2(b'\n', b'\r', text) {
            Some(_) => Err(self.create_error(text, "it contains a line terminator")),
            None => Ok(()),
        }
    }

    /// Returns an error if the reader would find `separator` inside the key.
    ///
    /// `line` starts with `key_len` bytes of key and the separator. The key has `field_tab_count` tabs between its
    /// fields; those are intentional.
    pub(super) fn check_key(
        &self,
        line: &[u8],
        key_len: usize,
        separator: &str,
        field_tab_count: usize,
    ) -> Result<(), Error> {
        // A job that reads with another separator splits the line elsewhere on purpose.
        if self.key_separator.as_deref() != Some(separator) {
            return Ok(());
        }
        let has_separator = match separator {
            "\t" => line[..key_len].iter().filter(|&&byte| byte == b'\t').count() > field_tab_count,
            _ => memmem::find(line, separator.as_bytes()) != Some(key_len),
        };
        match has_separator {
            true => Err(self.create_error(line, &format!("its key contains the separator {separator:?}"))),
            false => Ok(()),
        }
    }

    #[cold]
    fn create_error(&self, record: &[u8], cause: &str) -> Error {
        let (record, next_job) = (quote(record), &self.next_job);
        let error = anyhow!(
            "the job {next_job} would misread the record {record}, because {cause}; \
             escape it, or pass typed records with write_typed and TypedInputFormat"
        );
        JobError::Output(error).into()
    }
}
