//! How much work a job does, and on how many threads. These tests use counters and barriers, and measure no durations.

use std::{
    io::{Read, Write},
    process::Stdio,
    sync::{
        Arc, Condvar, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread::{self, ThreadId},
    time::Duration,
};

use itertools::Itertools;
use mr_core::{
    Job, KeyValueTextInputFormat, MapContext, Mapper, ReduceContext, Reducer, Result, Text, TextInputFormat, Values,
    ensure, join,
};
use mr_tests::{Sandbox, assert_same_text, get_seeds};

use crate::own_jobs::{create_options, mapper, reducer, try_run_job};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Blocks each calling thread until two distinct threads have arrived.
struct Rendezvous(Mutex<Vec<ThreadId>>, Condvar);

impl Rendezvous {
    const fn new() -> Self {
        Self(Mutex::new(Vec::new()), Condvar::new())
    }

    fn wait_for_second_thread(&self) -> Result<()> {
        let mut thread_ids = self.0.lock().unwrap();
        if !thread_ids.contains(&thread::current().id()) {
            thread_ids.push(thread::current().id());
            self.1.notify_all();
        }
        let (thread_ids, _) =
            self.1.wait_timeout_while(thread_ids, TIMEOUT, |thread_ids| thread_ids.len() < 2).unwrap();
        ensure!(thread_ids.len() >= 2, "no other thread came");
        Ok(())
    }
}

mapper!(Pairs: KeyValueTextInputFormat => Text, Text = |key, value, context| context.write(key, value));

#[test]
fn stateful_reducers_run_concurrently() {
    #[derive(Clone)]
    struct BlockingReducer(Arc<Rendezvous>);

    impl Reducer for BlockingReducer {
        type Key = Text;
        type Value = Text;

        fn reduce(&mut self, _: &str, _: Values<Self>, _: &mut ReduceContext) -> Result<()> {
            self.0.wait_for_second_thread()
        }
    }

    let create_job = || Job::new("meet", Pairs).reducer(BlockingReducer(Rendezvous::new().into()));
    for job in [create_job().reducers(2), create_job().reducers(100), create_job().reducers(2).total_order()] {
        try_run_job(&job, (0..1000).join("\n"), |options| options.threads = Some(2)).unwrap();
    }
}

#[test]
fn a_mapper_and_a_reducer_with_no_fields_share_one_split_and_one_partition() {
    static MAPPER_RENDEZVOUS: Rendezvous = Rendezvous::new();
    static REDUCER_RENDEZVOUS: Rendezvous = Rendezvous::new();
    mapper!(BlockingMapper: TextInputFormat => Text, () = |_, line, context| MAPPER_RENDEZVOUS.wait_for_second_thread().map(|()| context.write(line, ()))?);
    reducer!(StatelessReducer: Text, () = |_, _, _| REDUCER_RENDEZVOUS.wait_for_second_thread()?);

    let result =
        try_run_job(&Job::new("meet", BlockingMapper).reducer(StatelessReducer), (0..50_000).join("\n"), |options| {
            (options.threads, options.shuffle_memory) = (Some(2), Some(2 << 20));
        });
    assert_eq!(result.unwrap().1.get("Reduce input groups"), 50_000);
}

#[test]
fn a_table_is_loaded_once_for_a_split_and_cloned_at_most_once_for_a_thread() {
    #[derive(Default)]
    struct LookupMapper<const PARALLEL: bool> {
        clone_count: Arc<AtomicUsize>,
    }

    impl<const PARALLEL: bool> Clone for LookupMapper<PARALLEL> {
        fn clone(&self) -> Self {
            self.clone_count.fetch_add(1, SeqCst);
            Self { clone_count: self.clone_count.clone() }
        }
    }

    impl<const PARALLEL: bool> Mapper for LookupMapper<PARALLEL> {
        type Input = TextInputFormat;
        type Key = ();
        type Value = ();
        const PARALLEL: bool = PARALLEL;

        fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
            context.increment("Lookup", "Loads", 1);
            Ok(())
        }

        fn map(&mut self, _: u64, _: &str, _: &mut MapContext<Self>) -> Result<()> {
            Ok(())
        }
    }

    fn count_loads_and_clones<const PARALLEL: bool>() -> (u64, usize) {
        let clone_count = Arc::<AtomicUsize>::default();
        let job = Job::new("lookup", LookupMapper::<PARALLEL> { clone_count: clone_count.clone() });
        let result = try_run_job(&job, format!("{:99}\n", "").repeat(47_000), |options| options.threads = Some(4));
        (result.unwrap().1.get("Loads"), clone_count.load(SeqCst))
    }

    assert_eq!(count_loads_and_clones::<false>(), (1, 1));
    assert!(matches!(count_loads_and_clones::<true>(), (1, 2..=5)));
}

#[test]
fn a_map_only_job_prints_before_its_input_ends() {
    let sandbox = Sandbox::default();
    for features in ["", "parallel-mapper"] {
        let mut command =
            sandbox.parse_command(&format!("env PROGRAM=life-cycle:{features} test-program --reducers 0 - -"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (sender, receiver) = mpsc::channel();
        let writer = thread::spawn(move || {
            stdin.write_all(format!("{:999}\n", "a").repeat(4000).as_bytes()).unwrap();
            receiver.recv_timeout(TIMEOUT).is_ok()
        });
        stdout.read_exact(&mut vec![0; 1 << 20]).unwrap();
        sender.send(()).expect("the input is still open");
        stdout.read_to_end(&mut Vec::new()).unwrap();
        assert!(writer.join().unwrap());
        let outcome = mr_tests::Outcome::new(&command, child.wait_with_output().unwrap());
        assert_eq!(outcome.assert_success().get_counter("Spilled Records"), 0);
    }
}

#[test]
fn output_blocked_by_a_slow_mapper_is_spilled_in_order() {
    const LINE_COUNT: u64 = 30_000;
    static LAST_LINE_RENDEZVOUS: Rendezvous = Rendezvous::new();
    // The first line blocks until another thread has mapped the last.
    mapper!(SlowMapper: TextInputFormat => Text, () = |_, line, context| {
        if [0, LINE_COUNT - 1].contains(&line.parse()?) {
            LAST_LINE_RENDEZVOUS.wait_for_second_thread()?;
        }
        context.write(line, ());
        context.write_named("copy", line, ())
    });

    let (sandbox, text) = (Sandbox::default(), (0..LINE_COUNT).map(|number| format!("{number}\n")).join(""));
    sandbox.write("in", &text);
    let mut options = create_options(&sandbox);
    (options.threads, options.shuffle_memory) = (Some(3), Some(20_000));
    Job::new("slow", SlowMapper).named_output("copy").run(&options).unwrap();
    assert_same_text(&sandbox.read("out/part-m-00000"), &text, "the part");
    assert_same_text(&sandbox.read("out/copy-m-00000"), &text, "the named output");
}

#[test]
fn distinct_preserves_first_occurrences_in_memory_and_when_spilling() {
    reducer!(DistinctReducer: Text, Text = |key, values, context| context.write(key, join(values.distinct(), ",")));

    for seed in get_seeds(6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut text, mut expected) = (String::new(), String::new());
        for cardinality in [1, 7, 8, 9, 10, 33, 60, 500, 3000] {
            let values =
                (0..2 * cardinality).map(|_| random.usize(..cardinality)).map(|n| "v".repeat(n % 11) + &n.to_string());
            let values = values.collect_vec();
            text += &values.iter().map(|value| format!("{cardinality:04}\t{value}\n")).join("");
            expected += &format!("{cardinality:04}\t{}\n", values.iter().rev().unique().join(","));
        }
        let result = try_run_job(&Job::new("unique", Pairs).reducer(DistinctReducer), text, |options| {
            options.shuffle_memory = [None, Some(20_000), Some(400_000)][seed as usize % 3];
        });
        assert_same_text(&result.unwrap().0, &expected, &format!("seed {seed}"));
    }
}

/// A nested shuffle takes new pages from the system, and a small hash set does not.
#[test]
#[cfg(target_os = "linux")]
fn distinct_starts_no_shuffle_for_values_that_fit_in_memory() {
    fn count_page_faults() -> u64 {
        // SAFETY: all zeros is a valid `rusage`, and the call only fills it in.
        unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            usage.ru_minflt as u64
        }
    }
    reducer!(PageFaultReducer: Text, Text = |_, values, context| {
        let initial_fault_count = count_page_faults();
        assert_eq!(values.distinct().count(), 40);
        context.increment("Distinct", "Page faults", count_page_faults() - initial_fault_count)
    });

    const GROUP_COUNT: u64 = 500;
    let text = (0..GROUP_COUNT).cartesian_product(0..40).map(|(key, value)| format!("{key}\t{value}\n")).join("");
    let measure_page_faults = |shuffle_memory| {
        let result = try_run_job(&Job::new("measure", Pairs).reducer(PageFaultReducer), &text, |options| {
            (options.threads, options.shuffle_memory) = (Some(1), shuffle_memory);
        });
        result.unwrap().1.get("Page faults")
    };
    assert!(measure_page_faults(None) < GROUP_COUNT / 2);
    assert!(measure_page_faults(Some(20_000)) >= GROUP_COUNT, "the count does not show a shuffle");
}

#[test]
fn a_failed_setup_is_not_retried_by_other_threads() {
    static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);

    #[derive(Clone)]
    struct FailingMapper;

    impl Mapper for FailingMapper {
        type Input = TextInputFormat;
        type Key = ();
        type Value = ();

        fn setup(&mut self, _: &mut MapContext<Self>) -> Result<()> {
            CALL_COUNT.fetch_add(1, SeqCst);
            // Meanwhile the other threads claim their morsels.
            thread::sleep(Duration::from_millis(100));
            mr_core::bail!("no table")
        }

        fn map(&mut self, _: u64, _: &str, _: &mut MapContext<Self>) -> Result<()> {
            Ok(())
        }
    }

    let result =
        try_run_job(&Job::new("failing", FailingMapper), "line\n".repeat(100_000), |options| options.threads = Some(4));
    assert!(format!("{:#}", result.unwrap_err()).ends_with("no table"));
    assert_eq!(CALL_COUNT.load(SeqCst), 1);
}
