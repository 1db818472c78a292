//! Counts the distinct visitors of each page.

use mr_core::{Job, KeyValueTextInputFormat, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values};

#[derive(Clone)]
struct VisitMapper;

impl Mapper for VisitMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = Text;

    fn map(&mut self, user: &str, page: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(page, user);
        Ok(())
    }
}

#[derive(Clone)]
struct VisitorReducer;

impl Reducer for VisitorReducer {
    type Key = Text;
    type Value = Text;

    fn reduce(&mut self, page: &str, users: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(page, users.distinct().count() as u64);
        Ok(())
    }
}

fn job() -> Job<VisitMapper> {
    Job::new("exercise", VisitMapper).reducer(VisitorReducer)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("li\t/home\nwu\t/home\nli\t/news\nli\t/home");
    assert_eq!(driver.run(), ["/home\t2", "/news\t1"]);
    assert!(driver.depends_on().is_empty());
}
