//! Counts words through `Job::run`, with one of three input formats, for `scripts/bench` to time.
//!
//! Usage: `library_job lines|n-lines|whole-files INPUT OUTPUT`

use std::env;

use mr_core::{
    Job, MapContext, Mapper, NLineInputFormat, Options, Result, Sum, SumReducer, Text, TextInputFormat,
    WholeTextInputFormat, bail,
};

const LINES_PER_SPLIT: u64 = 1000;

/// Declares a mapper that writes each word of a record with a count of 1.
macro_rules! word_mapper {
    ($name:ident, $format:ty, $key:ty) => {
        #[derive(Clone)]
        struct $name;

        impl Mapper for $name {
            type Input = $format;
            type Key = Text;
            type Value = u64;

            fn map(&mut self, _key: $key, text: &str, context: &mut MapContext<Self>) -> Result<()> {
                for word in context.words(text) {
                    context.write(word, 1);
                }
                Ok(())
            }
        }
    };
}

word_mapper!(LineMapper, TextInputFormat, u64);
word_mapper!(NLineMapper, NLineInputFormat, u64);
word_mapper!(FileMapper, WholeTextInputFormat, &str);

fn count_words<M: Mapper<Key = Text, Value = u64>>(format: M::Input, mapper: M, options: &Options) -> Result<()> {
    Job::with_format("library-job", format, mapper).combiner(Sum).reducer(SumReducer).run(options)?;
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [format, input, output] = arguments.as_slice() else {
        bail!("expected a format, the input and the output");
    };
    let mut options = Options::new([input], output);
    options.no_sync = true;
    match format.as_str() {
        "lines" => count_words(TextInputFormat::default(), LineMapper, &options),
        "n-lines" => count_words(NLineInputFormat::new(LINES_PER_SPLIT), NLineMapper, &options),
        "whole-files" => count_words(WholeTextInputFormat, FileMapper, &options),
        _ => bail!("no such format: {format}"),
    }
}
