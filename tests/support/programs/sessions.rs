//! Writes the events of each user to a file of that user's own, from lines of `user⇥event`.

use mr_core::{Job, KeyValueTextInputFormat, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values};

#[derive(Clone)]
pub struct EventMapper;

impl Mapper for EventMapper {
    type Input = KeyValueTextInputFormat;
    type Key = (Text, Text);
    type Value = ();

    fn map(&mut self, user: &str, event: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write((event, user), ());
        Ok(())
    }
}

/// The keys are sorted by event, so the users' records are interleaved.
#[derive(Clone)]
struct EventReducer;

impl Reducer for EventReducer {
    type Key = (Text, Text);
    type Value = ();

    fn reduce(&mut self, (event, user): (&str, &str), values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write_to_file(event, values.count(), user);
        Ok(())
    }
}

pub fn job() -> Job<EventMapper> {
    Job::new("sessions", EventMapper).reducer(EventReducer).multiple_outputs().lazy_output()
}
