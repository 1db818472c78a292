//! Another process writes to an input while the job runs. The result is that of one version, or a clean error.

use std::{
    fs::{self, File},
    io::Write,
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc, Once,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use fastrand::Rng;
use itertools::Itertools;
use mr_core::{
    InputFormat, Job, JobError, MapContext, Mapper, NLineInputFormat, Options, Result, Text, TextInputFormat,
    WholeTextInputFormat,
};
use mr_tests::{Sandbox, assert_same_text, get_seeds};

use crate::generate::choose;

/// Divides the page size, so a write in progress exposes no torn line.
const LINE_LEN: usize = 512;

/// Generates lines that identify their version by `character`. The versions' characters differ in byte length, so a
/// torn line is invalid UTF-8.
fn generate_version(character: char, numbers: Range<usize>) -> String {
    let padding = character.to_string().repeat((LINE_LEN - 8) / character.len_utf8());
    numbers.map(|number| format!("{number:07}{padding}\n")).collect()
}

fn overwrite_file(path: &Path, text: &str) {
    File::options().write(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

fn set_modification_time(path: &Path, time: SystemTime) {
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

fn append_bytes(path: &Path, bytes: &[u8]) {
    File::options().append(true).open(path).unwrap().write_all(bytes).unwrap();
}

/// Copies its input lines, and calls `change` once: at `offset`, or in `setup` if that is `None`.
#[derive(Clone)]
struct FileModifyingMapper<const PARALLEL: bool> {
    offset: Option<u64>,
    change: Arc<dyn Fn() + Send + Sync>,
    once: Arc<Once>,
}

impl<const PARALLEL: bool> Mapper for FileModifyingMapper<PARALLEL> {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = ();
    const PARALLEL: bool = PARALLEL;

    fn setup(&mut self, _: &mut MapContext<Self>) -> Result<()> {
        if self.offset.is_none() {
            self.once.call_once(|| (self.change)());
        }
        Ok(())
    }

    fn map(&mut self, offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        if self.offset == Some(offset) {
            self.once.call_once(|| (self.change)());
        }
        context.write(line, ());
        Ok(())
    }
}

/// Copies the file `in` while `change` modifies it. Returns `None` if the job fails with an input error.
fn copy_during_change(
    random: &mut Rng,
    text: &[u8],
    offset: Option<u64>,
    change: impl Fn(&Path) + Send + Sync + 'static,
) -> Option<String> {
    let sandbox = Sandbox::default();
    let path = sandbox.path("in");
    sandbox.write("in", text);
    if random.bool() {
        // An old file is trusted as long as its time stamps stay the same.
        set_modification_time(&path, SystemTime::now() - Duration::from_secs(3600));
    }
    let mut options = Options::new([&path], sandbox.path("out"));
    options.threads = Some(choose(random, &[1, 2, 4]));
    options.split_size = Some(choose(random, &[50_000, 300_000, 1 << 30]));
    options.no_sync = true;
    let (change, once) = (Arc::new(move || change(&path)), Arc::new(Once::new()));
    let result = match random.bool() {
        true => Job::new("copy", FileModifyingMapper::<true> { offset, change, once: once.clone() }).run(&options),
        false => Job::new("copy", FileModifyingMapper::<false> { offset, change, once: once.clone() }).run(&options),
    };
    assert!(once.is_completed(), "the file was never changed");
    let Err(error) = result else { return Some(sandbox.read_parts("out").concat()) };
    let message = format!("{error:#}");
    assert!(matches!(error.downcast_ref(), Some(JobError::Input(_))), "{message}");
    assert!(message.contains("in: it shrank") || message.contains("in: it changed"), "{message}");
    sandbox.assert_entries("in");
    None
}

/// For each seed, applies `change` with `compute_new_line_count(old line count)` new lines while a job copies the file.
/// Returns the number of jobs that fail.
fn count_job_errors(
    compute_new_line_count: fn(usize) -> usize,
    change: fn(&Path, &str),
    is_valid_version: fn(&str, &str, &str) -> bool,
) -> usize {
    let mut error_count = 0;
    for seed in get_seeds(50) {
        let random = &mut Rng::with_seed(seed);
        // The sizes select a single read, a read in morsels, and a memory map.
        let line_count = choose(random, &[100, 400, 1300]);
        let (old, new) =
            (generate_version('é', 0..line_count), generate_version('中', 0..compute_new_line_count(line_count)));
        let (offset, new_text) = ((random.usize(..line_count) * LINE_LEN) as u64, new.clone());
        match copy_during_change(random, old.as_bytes(), Some(offset), move |path| change(path, &new_text)) {
            Some(copy) => assert!(copy == old || is_valid_version(&copy, &old, &new), "seed {seed}: a mix of versions"),
            None => error_count += 1,
        }
    }
    error_count
}

fn is_new_version(copy: &str, _: &str, new: &str) -> bool {
    copy == new
}

/// A write proceeds from the start of the file to its end, and may stall when it is partly done.
fn is_partly_overwritten(copy: &str, old: &str, new: &str) -> bool {
    let written_len = copy.lines().zip(new.lines()).take_while(|(left, right)| left == right).count() * LINE_LEN;
    copy[written_len..] == old[written_len..]
}

fn replace_file(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
}

#[test]
fn an_in_place_rewrite_is_detected() {
    assert!(count_job_errors(|count| count, overwrite_file, is_partly_overwritten) > 0);
}

#[test]
fn a_rewrite_with_the_old_modification_time_is_detected() {
    let change = |path: &Path, text: &str| {
        let time = path.metadata().unwrap().modified().unwrap();
        // The change time (ctime) has a coarse resolution.
        thread::sleep(Duration::from_millis(12));
        overwrite_file(path, text);
        set_modification_time(path, time);
    };
    assert!(count_job_errors(|count| count, change, is_partly_overwritten) > 0);
}

#[test]
fn truncation_is_detected() {
    let change =
        |path: &Path, text: &str| File::options().write(true).open(path).unwrap().set_len(text.len() as u64).unwrap();
    assert!(count_job_errors(|count| count / 3, change, |_, _, _| false) > 0);
}

#[test]
fn a_longer_rewrite_is_detected() {
    assert!(count_job_errors(|count| count + 77, replace_file, is_new_version) > 0);
}

#[test]
fn a_shorter_rewrite_is_detected() {
    assert!(count_job_errors(|count| count - 1, replace_file, is_new_version) > 0);
}

#[test]
fn a_bad_line_is_reported_only_if_the_file_still_contains_it() {
    let fix_bad_line: fn(&Path) = |path| overwrite_file(path, "a\nb\n");
    let append_line: fn(&Path) = |path| append_bytes(path, b"c\n");
    for (change, expected) in [(fix_bad_line, "in: it changed"), (append_line, "line 2")] {
        let sandbox = Sandbox::default();
        let path = sandbox.path("in");
        // The second line is in the job's buffer by the time that the file changes.
        sandbox.write("in", [b"a\n\xff\n".as_slice(), &b"z\n".repeat(200_000)].concat());
        let options = Options::new([&path], sandbox.path("out"));
        let mapper = FileModifyingMapper::<false> {
            offset: Some(0),
            change: Arc::new(move || change(&path)),
            once: Once::new().into(),
        };
        let message = format!("{:#}", Job::new("copy", mapper).run(&options).unwrap_err());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "Wine renames nothing over an open file")]
fn replacement_by_rename_causes_no_error() {
    let change = |path: &Path, text: &str| {
        replace_file(&path.with_extension("new"), text);
        fs::rename(path.with_extension("new"), path).unwrap();
    };
    assert_eq!(count_job_errors(|count| count + 77, change, is_new_version), 0);
}

#[test]
fn a_partial_line_of_a_growing_file_is_skipped() {
    for seed in get_seeds(50) {
        let random = &mut Rng::with_seed(seed);
        let line_count = choose(random, &[1, 100, 400, 1300]);
        let (log, initial_len) =
            (generate_version('中', 0..line_count + 3), line_count * LINE_LEN + random.usize(1..LINE_LEN - 1));
        let remaining_bytes = log.as_bytes()[initial_len..log.len() - 100].to_vec();
        let copy = copy_during_change(random, &log.as_bytes()[..initial_len], None, move |path| {
            append_bytes(path, &remaining_bytes)
        });
        assert_same_text(&copy.expect("a log may grow"), &log[..line_count * LINE_LEN], &format!("seed {seed}"));
    }
}

/// Calls `run` repeatedly while another thread appends to a log, and asserts that it returns a prefix of the log's
/// lines.
fn assert_complete_lines_while_appending(run: impl Fn(&Sandbox) -> String) {
    let format_line = |number: usize| format!("{number:07} 中文\n");
    for _ in get_seeds(30) {
        let (sandbox, is_done) = (Sandbox::default(), AtomicBool::new(false));
        sandbox.write("in", (0..2000).map(format_line).join(""));
        let append_lines = || {
            let mut slow_line_indices = Vec::new();
            for number in (2000..20_000).take_while(|_| !is_done.load(SeqCst)) {
                let start_time = Instant::now();
                for chunk in format_line(number).as_bytes().chunks(8) {
                    append_bytes(&sandbox.path("in"), chunk);
                    thread::sleep(Duration::from_micros(50));
                }
                if start_time.elapsed() > Duration::from_millis(35) {
                    slow_line_indices.push(number);
                }
            }
            slow_line_indices
        };
        let (copy, slow_line_indices) = thread::scope(|scope| {
            let writer = scope.spawn(append_lines);
            let copy = run(&sandbox);
            is_done.store(true, SeqCst);
            (copy, writer.join().unwrap())
        });
        let (mut lines, last_index) = (copy.split_inclusive('\n').collect_vec(), copy.lines().count() - 1);
        // A writer that is descheduled in the middle of a line is indistinguishable from one that has finished.
        if slow_line_indices.contains(&last_index) {
            lines.pop();
        }
        assert_same_text(&lines.concat(), &(0..lines.len().max(2000)).map(format_line).join(""), "whole lines");
    }
}

#[test]
fn an_append_only_log_yields_complete_lines() {
    assert_complete_lines_while_appending(|sandbox| {
        sandbox.run("kv-text --reducers 0 --separator , in -").assert_success().stdout.replace("\t1", "")
    });
}

#[test]
fn a_growing_log_can_be_split_by_lines() {
    #[derive(Clone)]
    struct CopyLines;

    impl Mapper for CopyLines {
        type Input = NLineInputFormat;
        type Key = Text;
        type Value = ();

        fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
            context.write(line, ());
            Ok(())
        }
    }

    assert_complete_lines_while_appending(|sandbox| {
        Job::new("copy", CopyLines).run(&Options::new([sandbox.path("in")], sandbox.path("out"))).unwrap();
        sandbox.read_parts("out").concat()
    });
}

#[test]
fn a_growing_file_that_is_one_record_is_not_skipped() {
    #[derive(Clone)]
    struct Appender(PathBuf);

    impl Mapper for Appender {
        type Input = WholeTextInputFormat;
        type Key = Text;
        type Value = ();

        fn setup(&mut self, _: &mut MapContext<Self>) -> Result<()> {
            append_bytes(&self.0, b"more");
            Ok(())
        }

        fn map(&mut self, _: &str, _: <Self::Input as InputFormat>::Value<'_>, _: &mut MapContext<Self>) -> Result<()> {
            Ok(())
        }
    }

    let sandbox = Sandbox::from_script(r"put in 'a\nb\n'");
    let result =
        Job::new("whole", Appender(sandbox.path("in"))).run(&Options::new([sandbox.path("in")], sandbox.path("out")));
    assert!(format!("{:#}", result.unwrap_err()).contains("in: it changed"));
}

/// Runs a word job while this process overwrites its input. The length stays the same, so the job reports a change only
/// if the write overlaps its read. The write's delay is adjusted until that has happened `MIN_OVERLAP_COUNT` times.
#[test]
fn a_word_job_tolerates_a_writer_in_another_process() {
    const MIN_OVERLAP_COUNT: usize = 3;
    const MAX_ATTEMPTS: usize = 200;
    let (old_text, new_text) = (generate_version('中', 0..1500), generate_version('é', 0..1500));
    for (seed, thread_count) in get_seeds(1).cartesian_product([1, 3]) {
        let (mut random, mut max_delay_micros, mut overlap_count) = (Rng::with_seed(seed), 30_000, 0);
        for _ in 0..MAX_ATTEMPTS {
            let sandbox = Sandbox::default();
            sandbox.write("in", &old_text);
            let job = sandbox.start_paused_job("gate", &format!("invert-index -q --threads {thread_count} gate in -"));
            let delay = Duration::from_micros(random.u64(..=max_delay_micros));
            let outcome = thread::scope(|scope| {
                scope.spawn(|| {
                    thread::sleep(delay);
                    overwrite_file(&sandbox.path("in"), &new_text);
                });
                job.resume("")
            });
            if outcome.status.success() {
                let copy = outcome.stdout.replace("\tin->1", "");
                assert!(
                    copy.len() == old_text.len() && is_partly_overwritten(&copy, &old_text, &new_text),
                    "seed {seed}: {outcome}"
                );
                let was_too_late = copy == old_text;
                max_delay_micros =
                    if was_too_late { max_delay_micros / 2 } else { (2 * max_delay_micros).clamp(100, 500_000) };
            } else {
                outcome.assert_failure(&["cannot read in: it changed", "while the job was reading it"]);
                overlap_count += 1;
            }
            if overlap_count == MIN_OVERLAP_COUNT {
                break;
            }
        }
        assert_eq!(
            overlap_count, MIN_OVERLAP_COUNT,
            "seed {seed}, --threads {thread_count}: too few writes overlapped"
        );
    }
}

#[test]
fn a_file_replaced_after_listing_is_read_completely() {
    for (old_text, new_text, ranks) in
        [("1000\n1001\n", "5000000\n5000001\n", "1\t5000000\n2\t5000001\n"), ("", "7\n", "1\t7\n")]
    {
        let sandbox = Sandbox::default();
        sandbox.write("log", old_text);
        let job = sandbox.start_paused_job("gate", "number-sort --threads 1 gate log -");
        sandbox.write("new", new_text);
        fs::rename(sandbox.path("new"), sandbox.path("log")).unwrap();
        job.resume("").assert_stdout(ranks);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, bindfs and strace"]
fn a_read_error_names_the_file() {
    // The file system's own reads fail: from the first on, or after the job has seen the file's start and end.
    for (first_failure, threads, name) in [(1, 1, "f"), (5, 1, "f"), (12, 1, "f"), (12, 4, "f"), (4, 2, "f.gz")] {
        let script = format!(
            "mkdir real in; seq 1500000 >real/f; gzip -1k real/f
            strace -f -o /dev/null -P $PWD/real/{name} -e inject=pread64:error=EIO:when={first_failure}+ bindfs -f -s real in &
            until test -e in/f; do kill -0 $!; sleep 0.05; done
            timeout -s KILL 100 kv-text --threads {threads} in/{name} out"
        );
        let outcome = crate::file_systems::run_in_mount_namespace(&Sandbox::default(), &script);
        outcome
            .assert_exit_code(1)
            .assert_stderr_contains(&format!("cannot read in/{name}"))
            .assert_stderr_contains("Input/output error");
    }
}
