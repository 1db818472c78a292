//! A map-only job of Hadoop's old API, whose output format puts each part in brackets.

use std::{io::Write, process::ExitCode};

use mr_core::{Field, Job, MapContext, Mapper, OutputFormat, PartFile, Result, Text, TextInputFormat};

#[derive(Clone)]
struct Brackets;

impl Mapper for Brackets {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = ();

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(line, ());
        Ok(())
    }
}

impl OutputFormat for Brackets {
    fn setup(&mut self, file: &mut PartFile) -> Result<()> {
        Ok(write!(file, "[")?)
    }

    fn write(&mut self, key: &[Field], _: &[Field], file: &mut PartFile) -> Result<()> {
        Ok(write!(file, "{}", key[0])?)
    }

    fn cleanup(&mut self, file: &mut PartFile) -> Result<()> {
        Ok(write!(file, "]")?)
    }
}

pub fn run() -> ExitCode {
    Job::new("old-api", Brackets).old_api().output_format(Brackets).wait_for_completion()
}
