//! Writes valid integers to the default output, and malformed lines to a named output.

use mr_core::{Job, MapContext, Mapper, Result, TextInputFormat};

#[derive(Clone)]
struct ValidationMapper;

impl Mapper for ValidationMapper {
    type Input = TextInputFormat;
    type Key = i64;
    type Value = ();

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        match line.parse::<i64>() {
            Ok(number) => context.write(number, ()),
            Err(_) => {
                context.write_named("bad", line, ());
                context.increment("Cleaning", "Bad lines", 1);
            }
        }
        Ok(())
    }
}

fn job() -> Job<ValidationMapper> {
    Job::new("exercise", ValidationMapper).named_output("bad")
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("12\ntwelve\n-3\n1.5");
    assert_eq!(driver.run(), ["12", "-3"]);
    assert_eq!(driver.named("bad"), ["twelve", "1.5"]);
    assert_eq!(driver.counter("Bad lines"), 2);
}
