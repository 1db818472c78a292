//! Counts, for each word, the words that stand right before or after it on a line.
//!
//! This is the "stripes" pattern: the value is a map from neighbour to count, and maps are added entry by entry.

use std::{borrow::Cow, collections::BTreeMap};

use mr_core::{
    Combiner, Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, TextInputFormat, Values, about,
};

/// Its text format is `a:1 b:2`, sorted bytewise by word.
type Stripe = BTreeMap<Text, u64>;

#[derive(Clone)]
struct NeighbourMapper;

impl Mapper for NeighbourMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = Stripe;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let mut previous_word: Option<Cow<str>> = None;
        for word in context.words(line) {
            if let Some(previous_word) = &previous_word {
                // An array of entries can be written as a map, which avoids allocating one.
                context.write(previous_word, [(&word, 1)]);
                context.write(&word, [(previous_word, 1)]);
            }
            previous_word = Some(word);
        }
        Ok(())
    }
}

struct StripeCombiner;

impl Combiner<Text, Stripe> for StripeCombiner {
    // A sum is the same in any order.
    const COMMUTATIVE: bool = true;

    fn combine(&self, _word: &str, mut stripes: impl Iterator<Item = Stripe>) -> Stripe {
        let mut sum = stripes.next().unwrap_or_default();
        for (neighbour, count) in stripes.flatten() {
            *sum.entry(neighbour).or_insert(0) += count;
        }
        sum
    }
}

#[derive(Clone)]
struct StripeReducer;

impl Reducer for StripeReducer {
    type Key = Text;
    type Value = Stripe;

    fn reduce(&mut self, word: &str, stripes: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // Unlike a `BTreeMap`, a `SumMap` spills to disk if it does not fit in memory.
        let mut sum = stripes.sum_map::<Text>();
        for (neighbour, count) in stripes.flatten() {
            sum.add(neighbour, count)?;
        }
        context.write(word, sum);
        Ok(())
    }
}

#[rustfmt::skip]
fn job() -> Job<NeighbourMapper> {
    Job::new(about!("Counts co-occurrences of adjacent words"), NeighbourMapper)
        .combiner(StripeCombiner)
        .reducer(StripeReducer)
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn co_occurrence_is_symmetric_and_limited_to_one_line() {
        let driver = Driver::job(job()).input("b a b c\nalone\nc c");
        assert_eq!(driver.run(), ["a\tb:2", "b\ta:2 c:1", "c\tb:1 c:2"]);
    }
}
