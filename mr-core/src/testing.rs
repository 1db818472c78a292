//! Unit tests for jobs, modeled on MRUnit: they take records and return output lines, without input or output files.
//!
//! A [`Driver`] runs a mapper, a reducer, a whole job or a chain in memory. In each case the result is the output
//! records, formatted as lines: a key, a tab and a value.
//!
//! ```
//! use mr_core::{SumReducer, testing::Driver};
//!
//! let driver = Driver::reducer(SumReducer).values("be", [1, 2]).values("to", [4]);
//! assert_eq!(driver.run(), ["be\t3", "to\t4"]);
//! ```

use std::{ffi::OsString, io, marker::PhantomData, sync::Arc};

use anyhow::{Context, Result};
use itertools::Itertools;
use mr_io::{compress::DecoderMemory, encoding::ByteStream};

use crate::{
    Chain, Encode, Job, MapContext, Mapper, Options, Reducer, TextInputFormat, Writable,
    cli::args,
    diagnostics::{
        check,
        simulator::{
            MapRecord, OwnedRecord, SimulationResult, Simulator,
            execution_variant::{CombineMode, ExecutionVariant},
            input_sample::SampleFile,
        },
    },
    exec::chain::{StepOutput, for_each_round},
    input::{InputFile, InputSource, MAX_RECORD_LEN, ReadLimits, read_records},
    job::settings::ResolvedJob,
    record::{Framing, Invariant, Slot},
    util::buffer::Buffer,
};

/// A test driver, like MRUnit's: a mapper, a reducer, a job or a chain, with its test input. `K` and `V` are the map
/// output types.
///
/// The input splits are those of a real run, and the combiner runs once per split. Every method that runs the job
/// panics if the job fails, except for [`Self::error`].
#[must_use = "a driver does nothing until `run` or the like is called"]
pub struct Driver<K, V> {
    chain: Chain,
    args: Vec<OsString>,
    files: Vec<TestFile>,
    side_files: Vec<(String, Vec<u8>)>,
    reducer_input: Vec<MapRecord>,
    types: Invariant<(K, V)>,
}

#[derive(Clone)]
struct TestFile {
    /// The setting that names this file's input, or `None` for the main input.
    input: Option<String>,
    name: String,
    bytes: Vec<u8>,
}

impl InputSource for TestFile {
    fn open(&self) -> io::Result<ByteStream> {
        Ok(Box::new(io::Cursor::new(self.bytes.clone())))
    }
}

impl Driver<(), ()> {
    /// Tests a chain, like MRUnit's `PipelineMapReduceDriver`. The result and the counters are those of its last job.
    pub fn chain(chain: Chain) -> Self {
        Self::from_chain(chain)
    }
}

impl<K: Writable, V: Writable> Driver<K, V> {
    fn from_chain(chain: Chain) -> Self {
        let (args, files, side_files, reducer_input, types) = Default::default();
        Self { chain, args, files, side_files, reducer_input, types }
    }

    /// Tests a whole job, like MRUnit's `MapReduceDriver`.
    pub fn job(job: Job<impl Mapper<Key = K, Value = V>>) -> Self {
        Self::from_chain(Chain::new(job.spec.metadata.name.as_str()).then(job))
    }

    /// Tests a mapper in isolation, like MRUnit's `MapDriver`. The result is the map output, in the order written.
    pub fn mapper(mapper: impl Mapper<Key = K, Value = V>) -> Self {
        Self::job(Job::new("test", mapper))
    }

    /// Tests a reducer in isolation, like MRUnit's `ReduceDriver`, on the input from [`Self::values`].
    pub fn reducer(reducer: impl Reducer<Key = K, Value = V>) -> Self {
        Self::job(Job::new("test", NoMapper(PhantomData)).reducer(reducer))
    }

    /// Appends the lines of `text` to the input file `input.txt`.
    pub fn input(self, text: &str) -> Self {
        self.file("input.txt", text)
    }

    /// Appends the lines of `text` to the input file `name`. Files are read in the order of their names.
    pub fn file(self, name: &str, text: &str) -> Self {
        self.add_lines(None, name, text)
    }

    /// Adds a binary input file, such as a SequenceFile.
    pub fn file_of_bytes(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.push(TestFile { input: None, name: name.into(), bytes: bytes.into() });
        self
    }

    /// Adds a record for a mapper that reads [`TypedInputFormat<A, B>`](crate::TypedInputFormat).
    pub fn typed_input<A: Writable, B: Writable>(mut self, key: impl Encode<A>, value: impl Encode<B>) -> Self {
        const FILE_NAME: &str = "part-r-00000";
        let mut record = Buffer::default();
        Framing::Lengths.append_encoded(&mut record, &[], key, value);
        match self.files.iter_mut().find(|file| file.name == FILE_NAME) {
            Some(file) => file.bytes.extend_from_slice(&record),
            None => return self.file_of_bytes(FILE_NAME, &record[..]),
        }
        self
    }

    /// Appends the lines of `text` to the input that [`Job::add_input`] has declared with `setting`.
    pub fn input_for(self, setting: &str, text: &str) -> Self {
        self.add_lines(Some(setting.into()), setting, text)
    }

    fn add_lines(mut self, input: Option<String>, name: &str, text: &str) -> Self {
        match self.files.iter_mut().find(|file| file.input == input && file.name == name) {
            Some(file) => {
                file.bytes.extend(file.bytes.last().filter(|&&last| last != b'\n').map(|_| b'\n'));
                file.bytes.extend(text.as_bytes());
            }
            None => self.files.push(TestFile { input, name: name.into(), bytes: text.into() }),
        }
        self
    }

    /// Adds a side file, like `-files PATH#name` or MRUnit's `withCacheFile`.
    pub fn side_file(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.side_files.push((name.into(), bytes.into()));
        self
    }

    /// Adds a key and its values for the reducer, which receives them in this order.
    pub fn values(mut self, key: impl Encode<K>, values: impl IntoIterator<Item: Encode<V>>) -> Self {
        let key = encode_to_vec(key);
        let records =
            values.into_iter().map(|value| MapRecord { key: key.clone(), value: encode_to_vec(value), split: 0 });
        // The shuffle delivers values in reverse input order.
        self.reducer_input.splice(0..0, records.collect::<Vec<_>>().into_iter().rev());
        self
    }

    /// Adds options as on the command line, such as `["--reducers", "2"]` or `["-D", "key=value"]`.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Returns the output lines of all part files, in partition order.
    #[track_caller]
    pub fn run(&self) -> Vec<String> {
        self.parts().concat()
    }

    /// Returns the lines of each reducer's part file. A map-only job has a single part.
    #[track_caller]
    pub fn parts(&self) -> Vec<Vec<String>> {
        expect_success(self.simulate()).parts.iter().map(|part| split_lines(part)).collect()
    }

    /// Returns the lines of all files of the named output or base output path `name`, concatenated.
    #[track_caller]
    pub fn named(&self, name: &str) -> Vec<String> {
        let simulation = expect_success(self.simulate());
        let text = simulation.named_outputs.get(name).with_context(|| format!("it has no output called {name}"));
        split_lines(expect_success(text).as_str())
    }

    /// Returns the names that [`Self::named`] accepts, in sorted order.
    #[track_caller]
    pub fn output_names(&self) -> Vec<String> {
        expect_success(self.simulate()).named_outputs.into_keys().collect()
    }

    /// Returns the value of a user-defined counter, or of a built-in counter of records or groups.
    #[track_caller]
    pub fn counter(&self, name: &str) -> u64 {
        expect_success(self.simulate()).counters.get(name)
    }

    /// Returns the job's error message. Panics if the job succeeds.
    #[track_caller]
    pub fn error(&self) -> String {
        match self.simulate() {
            Ok(SimulationResult { parts, .. }) => panic!("the job should have failed, but wrote {:?}", parts.concat()),
            Err(error) => format!("{error:#}"),
        }
    }

    /// Runs `--check` on the input lines, and returns the name of every factor that changes the job's result:
    /// `"combiner count"`, `"COMMUTATIVE"`, `"value order"`, `"splits"`, `"partitioner"`, `"reducer count"` or
    /// `"PARALLEL"`. It prints the counterexamples, which appear in the output of a failing test.
    #[track_caller]
    #[must_use = "assert on the list, which is empty for a job that depends on nothing"]
    pub fn depends_on(&self) -> Vec<&'static str> {
        assert!(!self.files.is_empty(), "the check needs lines, from `input` or `file`");
        let mut dependencies = Vec::new();
        expect_success(self.simulate_with(|job, files| {
            let report = check::check_files(job, files)?;
            print!("{report}");
            dependencies.extend(report.depends_on());
            Ok(())
        }));
        dependencies.into_iter().unique().collect()
    }

    fn simulate(&self) -> Result<SimulationResult> {
        self.simulate_with(|_, _| Ok(()))
    }

    /// Runs each job of the chain, after calling `inspect_job` with the job and its input files.
    fn simulate_with(
        &self,
        mut inspect_job: impl FnMut(&ResolvedJob, &[SampleFile]) -> Result<()>,
    ) -> Result<SimulationResult> {
        // Side files are loaded by the same code as in a real run, so they must exist on disk.
        let mut directory = None;
        let mut write_side_file = |file_name: &str, bytes: &[u8]| -> Result<OsString> {
            let directory = match &mut directory {
                Some(directory) => directory,
                none => none.insert(tempfile::tempdir()?),
            };
            let path = directory.path().join(file_name);
            std::fs::write(&path, bytes)?;
            Ok(mr_io::fs::uri::to_local_uri(&path)?)
        };
        let mut options = self.options()?;
        for (index, (name, bytes)) in self.side_files.iter().enumerate() {
            let uri = write_side_file(&index.to_string(), bytes)?;
            options.files.push(OsString::from_iter([uri, format!("#{name}").into()]));
        }

        let (mut outputs, mut last_result) = (Vec::<Vec<TestFile>>::new(), None);
        for_each_round(&self.chain.steps(), &options, &mut |spec, mut options| {
            if options.chain.writes_intermediate {
                options.output = "next".into();
            }
            // The path of an intermediate result is its index in `outputs`.
            let find_output = |path: &OsString| outputs.get(path.to_str()?.parse::<usize>().ok()?);
            if let Some((_, uri)) = &mut options.chain.io.side_file
                && let Some(parts) = find_output(uri)
            {
                *uri = write_side_file("round", &parts.iter().map(|part| part.bytes.clone()).concat())?;
            }
            let job = ResolvedJob::new(spec, &options)?;
            let intermediate_files = find_output(&options.inputs[0]);
            let test_files = self.files.iter().filter(|file| file.input.is_some() || intermediate_files.is_none());
            let files = read_files(&job, test_files.chain(intermediate_files.into_iter().flatten()))?;
            inspect_job(&job, &files)?;
            let variant = ExecutionVariant {
                combining: CombineMode::OncePerSplit,
                ..ExecutionVariant::baseline(job.reducer_count)
            };
            let simulation = last_result.insert(Simulator::new(&job)?.run(&files, &self.reducer_input, variant)?);
            let to_test_file =
                |(name, bytes): (&String, &Vec<u8>)| TestFile { input: None, name: name.clone(), bytes: bytes.clone() };
            outputs.push(simulation.part_files.iter().map(to_test_file).collect());
            Ok((simulation.counters.clone(), StepOutput::from_uri((outputs.len() - 1).to_string().into())))
        })?;
        last_result.context("the chain has no job")
    }

    fn options(&self) -> Result<Options> {
        let mut metadata = self.chain.metadata.clone();
        // The driver supplies the additional inputs, so their options are not required in `args`.
        let inputs = self.files.iter().filter_map(|file| file.input.as_deref()).collect_vec();
        for option in metadata.custom_options.iter_mut().filter(|option| inputs.contains(&option.get_id().as_str())) {
            *option = option.clone().required(false);
        }
        let name_and_paths = [&metadata.name, "-", "output"].map(OsString::from);
        let mut options = args::parse(&metadata, name_and_paths.into_iter().chain(self.args.iter().cloned()))?.options;
        inputs.iter().for_each(|&input| options.command_line.literal_values.set(input, input));
        Ok(options)
    }
}

/// Plans the splits of `files` and reads their records, in the order of a real run.
fn read_files<'f>(job: &ResolvedJob, files: impl Iterator<Item = &'f TestFile>) -> Result<Vec<SampleFile>> {
    let mut files_by_mapper = vec![Vec::new(); job.spec.inputs.len()];
    for file in files.sorted_by_key(|file| &file.name) {
        if let Some(mapper) = job.spec.inputs.iter().position(|input_spec| input_spec.path_key == file.input) {
            let len = file.bytes.len() as u64;
            files_by_mapper[mapper].push(InputFile::from_source(&file.name, len, Arc::new(file.clone())));
        }
    }
    let input = crate::exec::plan_input(job, files_by_mapper)?;

    let limits = ReadLimits::single_threaded(MAX_RECORD_LEN, 16 * DecoderMemory::MIN_BYTES);
    let mut sample_files = Vec::new();
    for (index, file) in input.files.iter().enumerate() {
        let mut records = Vec::new();
        let read_result = read_records(file, input.reader_config(index), &limits, |block| {
            records.extend(OwnedRecord::copy_from_block(block));
            Ok(true)
        });
        read_result.with_context(|| file.to_string())?;
        let uri = format!("file:/{file}").into();
        sample_files.push(SampleFile { uri, ..SampleFile::from_input(job, &input, index, records) });
    }
    Ok(sample_files)
}

fn split_lines(text: &str) -> Vec<String> {
    text.split_terminator('\n').map(Into::into).collect()
}

#[track_caller]
fn expect_success<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("the job failed: {error:#}"),
    }
}

fn encode_to_vec<W>(value: impl Encode<W>) -> Vec<u8> {
    let mut bytes = Buffer::default();
    value.encode(&mut bytes, Slot::WHOLE);
    bytes.to_vec()
}

/// The placeholder mapper for a reducer that is tested in isolation.
struct NoMapper<K, V>(PhantomData<fn(K, V)>);

impl<K, V> Clone for NoMapper<K, V> {
    fn clone(&self) -> Self {
        Self(PhantomData)
    }
}

impl<K: Writable, V: Writable> Mapper for NoMapper<K, V> {
    type Input = TextInputFormat;
    type Key = K;
    type Value = V;

    fn map(&mut self, _: u64, _: &str, _: &mut MapContext<Self>) -> Result<()> {
        anyhow::bail!("a reducer that is tested alone takes `values`, not lines")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ReduceContext, SumReducer, Text, Values, join};

    #[derive(Clone)]
    struct ListReducer;

    impl Reducer for ListReducer {
        type Key = Text;
        type Value = i32;

        fn reduce(&mut self, key: &str, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
            let values: Vec<i32> = values.collect();
            context.write(key, join(&values, ","));
            Ok(())
        }
    }

    #[test]
    fn values_preserve_insertion_order_and_may_be_borrowed() {
        let driver = Driver::reducer(ListReducer).values("b", [2, 1]).values("a", [7].iter()).values("b", [-3]);
        assert_eq!(driver.run(), ["a\t7", "b\t2,1,-3"]);
    }

    #[test]
    fn error_message_includes_cause() {
        let overflow_driver = Driver::reducer(SumReducer).values("a", [u64::MAX, 1]);
        assert_eq!(overflow_driver.error(), "the reducer failed at key \"a\": the sum overflows u64");
        assert!(Driver::reducer(ListReducer).input("a").error().ends_with("takes `values`, not lines"));
        assert!(Driver::reducer(ListReducer).args(["--reducres"]).error().contains("--reducres"));
    }
}
