//! The second job: from each friend and the people who list that friend to `person-person⇥friend,friend`.

use mr_core::{
    Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, TypedInputFormat, Values, Writable, join, text,
};

/// Two people who both list `friend`.
#[derive(Writable)]
#[writable(borrowed = SharedRef)]
pub struct Shared {
    first: Text,
    second: Text,
    friend: Text,
}

#[derive(Clone)]
pub struct PairMapper;

impl Mapper for PairMapper {
    type Input = TypedInputFormat<Text, Vec<Text>>;
    type Key = Shared;
    type Value = ();

    fn map(&mut self, friend: &str, people: Vec<&str>, context: &mut MapContext<Self>) -> Result<()> {
        // The first job has sorted the people, so a pair is always A-B and never B-A.
        for (index, first) in people.iter().enumerate() {
            for second in &people[index + 1..] {
                context.write(SharedRef { first, second, friend }, ());
            }
        }
        Ok(())
    }
}

#[derive(Clone)]
struct FriendsReducer;

impl Reducer for FriendsReducer {
    type Key = Shared;
    type Value = ();

    fn reduce(&mut self, pair: SharedRef, records: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let friends = records.with_keys().map(|(key, ())| key.friend);
        context.write(text!(pair.first, "-", pair.second), join(friends, ","));
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<PairMapper> {
    Job::new("pairs", PairMapper)
        .group_by_first_fields(2)
        .reducer(FriendsReducer)
}
