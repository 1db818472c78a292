//! The second job: divides each count by the number of words in its file.
//!
//! The reducer needs the file's total before the first word. So the mapper writes each count a second time, under
//! a key that sorts first. This is called order inversion, and spares the reducer from holding a file's words.

use mr_core::{Job, MapContext, Mapper, ReduceContext, Reducer, Result, Sum, Text, TypedInputFormat, Values, Writable};

#[derive(Writable)]
#[writable(borrowed = FileWordRef)]
pub struct FileWord {
    file: Text,
    /// `None` stands for all the words of the file, and sorts before any one of them.
    word: Option<Text>,
}

#[derive(Clone)]
pub struct FileMapper;

impl Mapper for FileMapper {
    type Input = TypedInputFormat<(Text, Text), u64>;
    type Key = FileWord;
    type Value = u64;

    fn map(&mut self, (word, file): (&str, &str), count: u64, context: &mut MapContext<Self>) -> Result<()> {
        context.write(FileWordRef { file, word: None }, count);
        context.write(FileWordRef { file, word: Some(word) }, count);
        Ok(())
    }
}

#[derive(Clone)]
struct ShareReducer;

impl Reducer for ShareReducer {
    type Key = FileWord;
    type Value = u64;

    fn reduce(&mut self, _first_key: FileWordRef, counts: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut file_word_count = 0;
        for (key, count) in counts.with_keys() {
            match key.word {
                None => file_word_count += count,
                Some(word) => {
                    let share = count as f64 / file_word_count as f64;
                    context.write_typed::<(Text, Text), f64>((word, key.file), share);
                }
            }
        }
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<FileMapper> {
    Job::new("share", FileMapper)
        .combiner(Sum)
        .group_by_first_field()
        .reducer(ShareReducer)
}
