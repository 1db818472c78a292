//! Reports a task's status and counters to Hadoop on standard error.

use std::{
    io::{self, Write},
    sync::Mutex,
    time::{Duration, Instant},
};

use mr_io::sync::lock;

use super::get_hadoop_setting;
use crate::{api::counters::Counters, exec::ProgressListener};

/// Hadoop kills a task that has been silent for ten minutes, and a map task writes only at its end.
const STATUS_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Reporter {
    /// `None` if the task is not running under Hadoop.
    last_status_time: Option<Mutex<Instant>>,
}

impl Reporter {
    pub fn new() -> Self {
        Self { last_status_time: get_hadoop_setting("mapreduce.task.id").map(|_| Mutex::new(Instant::now())) }
    }

    pub fn is_under_hadoop(&self) -> bool {
        self.last_status_time.is_some()
    }

    pub(super) fn send_heartbeat(&self) {
        if let Some(mut last_time) = self.last_status_time.as_ref().map(lock)
            && last_time.elapsed() >= STATUS_INTERVAL
        {
            *last_time = Instant::now();
            write_report("status:working");
        }
    }

    /// The engine's counters get a group of their own, since Hadoop has counters of the same names.
    pub fn report_counters(&self, counters: &Counters) {
        let engine_counter_count = counters.iter().count() - counters.iter_user_defined().count();
        let sanitize_name =
            |name: &str| name.replace(|character: char| character == ',' || character.is_control(), " ");
        for (index, (group, name, value)) in counters.signed().enumerate().filter(|(_, counter)| counter.2 != 0) {
            let group = if index < engine_counter_count { "mr-core" } else { group };
            if i64::try_from(value).is_ok() {
                write_report(&format!("counter:{},{},{value}", sanitize_name(group), sanitize_name(name)));
            } else {
                log::warn!("counter {name:?} is not reported to Hadoop: {value} overflows a Java long");
            }
        }
    }
}

fn write_report(message: &str) {
    // A write error is ignored: with standard error closed, it cannot be reported.
    let _ = writeln!(io::stderr(), "reporter:{message}");
}

impl ProgressListener for Reporter {
    fn on_progress(&self, _: u64) {
        self.send_heartbeat();
    }
}
