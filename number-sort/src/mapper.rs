use mr_core::{MapContext, Mapper, Result, TextInputFormat, parse_integer};

/// Java's `NumberSort.Map`: emits the number as the key, so that the shuffle sorts it.
#[derive(Clone)]
pub struct Map;

impl Mapper for Map {
    type Input = TextInputFormat;
    type Key = i64;
    type Value = ();

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        if let Some(number) = parse_integer(line)? {
            context.write(number, ());
        }
        Ok(())
    }
}
