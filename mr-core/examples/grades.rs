use mr_core::{
    Chain, Combiner, Job, KeyValueTextInputFormat, MapContext, Mapper, Partitioner, ReduceContext, Reducer, Result,
    Text, TextInputFormat, Values, Writable, bail,
};

/// The map output value of the first job. Sums and counts can be merged; means cannot.
#[derive(Writable)]
struct Scores {
    sum: u64,
    count: u64,
}

fn add_scores(all_scores: impl Iterator<Item = Scores>) -> Scores {
    let mut total = Scores { sum: 0, count: 0 };
    for scores in all_scores {
        total.sum += scores.sum;
        total.count += scores.count;
    }
    total
}

#[derive(Clone)]
struct ScoreMapper;

impl Mapper for ScoreMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = Scores;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let columns: Vec<&str> = line.split('\t').collect();
        let [student, _subject, score] = columns[..] else {
            bail!("expected a student, a subject and a score, with tabs between them");
        };
        let score: u32 = score.parse()?;
        context.write(student, Scores { sum: u64::from(score), count: 1 });
        Ok(())
    }
}

struct ScoreCombiner;

impl Combiner<Text, Scores> for ScoreCombiner {
    fn combine(&self, _student: &str, all_scores: impl Iterator<Item = Scores>) -> Scores {
        add_scores(all_scores)
    }
}

#[derive(Clone)]
struct MeanReducer;

impl Reducer for MeanReducer {
    type Key = Text;
    type Value = Scores;

    fn reduce(&mut self, student: &str, all_scores: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let total = add_scores(all_scores);
        context.write(student, total.sum as f64 / total.count as f64);
        Ok(())
    }
}

/// The composite key of the second job. Sorts by `mean` descending, then by `student`.
#[derive(Writable)]
struct SortKey {
    #[writable(descending)]
    mean: f64,
    student: Text,
}

#[derive(Clone)]
struct SortMapper;

impl Mapper for SortMapper {
    type Input = KeyValueTextInputFormat;
    type Key = SortKey;
    type Value = ();

    fn map(&mut self, student: &str, mean: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(SortKey { mean: mean.parse()?, student: student.to_owned() }, ());
        Ok(())
    }
}

struct PassPartitioner;

impl Partitioner<SortKey> for PassPartitioner {
    fn partition(&self, key: SortKey, _reducer_count: usize) -> usize {
        if key.mean >= 60.0 { 0 } else { 1 }
    }
}

#[derive(Clone)]
struct SortReducer;

impl Reducer for SortReducer {
    type Key = SortKey;
    type Value = ();

    fn reduce(&mut self, key: SortKey, _values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(key.student, format!("{:.1}", key.mean));
        Ok(())
    }
}

fn chain() -> Chain {
    let means = Job::new("means", ScoreMapper).combiner(ScoreCombiner).reducer(MeanReducer);
    let sort = Job::new("sort", SortMapper).partitioner(PassPartitioner).reducers(2).reducer(SortReducer);
    Chain::new("grades").then(means).then(sort)
}

fn main() -> std::process::ExitCode {
    chain().wait_for_completion()
}

#[test]
fn passing_students_are_in_the_first_part_file() {
    let driver = mr_core::testing::Driver::chain(chain()).input("li\tart\t70\nwu\tart\t50\nli\tmaths\t85");
    assert_eq!(driver.parts(), [["li\t77.5"], ["wu\t50.0"]]);
}
