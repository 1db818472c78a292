//! A chain whose last step iterates on typed records. Each of `--rounds` rounds adds the round's number to a word's
//! history, and halves its weight.

use mr_core::{
    Arg, Chain, Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, TextInputFormat, TypedInputFormat,
    Values, Writable, ensure,
};

#[derive(Writable)]
pub struct State {
    pub weight: f64,
    pub history: Vec<u64>,
}

#[derive(Clone)]
struct WordMapper;

impl Mapper for WordMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = State;

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        for word in context.words(line) {
            context.write(word, State { weight: 1.0, history: Vec::new() });
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct RoundMapper;

impl Mapper for RoundMapper {
    type Input = TypedInputFormat<Text, State>;
    type Key = Text;
    type Value = State;

    fn map(&mut self, word: &str, mut state: State, context: &mut MapContext<Self>) -> Result<()> {
        ensure!(word != "bad" || context.round() < 2, "the word is bad");
        state.history.push(context.round() as u64);
        context.write(word, state);
        Ok(())
    }
}

#[derive(Clone)]
struct RoundReducer;

impl Reducer for RoundReducer {
    type Key = Text;
    type Value = State;

    fn reduce(&mut self, word: &str, states: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut merged_state = State { weight: 0.0, history: Vec::new() };
        for state in states {
            merged_state = State { weight: merged_state.weight + state.weight / 2.0, ..state };
        }
        context.write_typed::<Text, State>(word, merged_state);
        Ok(())
    }
}

pub fn create_chain() -> Chain {
    let rounds_option = Arg::new("rounds").long("rounds").default_value("3");
    let round = Job::new("round", RoundMapper).reducer(RoundReducer).option(rounds_option);
    Chain::new("typed-rounds")
        .then(Job::new("read", WordMapper))
        .iterate(round, |job| Ok(job.round >= job.configuration.require("rounds")?))
}
