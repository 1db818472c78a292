//! `--trace` and `--report`: one [`Recorder`] observes the real run, and its recording is rendered as text or HTML.
//!
//! The recorder samples some input records, and tracks their map output keys through the later stages. A small run is
//! sampled completely, and most records of a large run are never inspected. Every stage also has exact totals, from
//! which [`stages`] computes the count of whatever is not displayed.

// Formatting of user data.
pub(crate) mod excerpt;
pub(crate) mod fields;
mod setup;

// Recording.
mod hot_key_counter;
mod key_counts;
pub(crate) mod lineage;
mod map_recorder;
mod map_sampler;
pub(crate) mod output_files;
pub(crate) mod recording;
pub(crate) mod reduce_recorder;
mod run_counts;
pub(crate) mod sample;
pub(crate) mod script_output;
mod sink;
pub(crate) mod timeline;
mod top_keys;
mod traced_key;
pub(crate) mod written_lines;

// Views of a recording, which the trace and the report share.
pub(crate) mod combiner_calls;
pub(crate) mod stages;

pub(crate) use self::sink::{Recorder, RecorderOptions};
use crate::{input::InputPlan, job::settings::ResolvedJob};

/// Defaults to one thread for a small input. With more threads, timing would determine which splits are combined
/// together.
pub(crate) fn enable_deterministic_execution(job: &mut ResolvedJob, input: &InputPlan) {
    if sample::is_small_input(&input.files) == Some(true) {
        job.settings.resources.thread_count.get_or_insert(1);
    }
}
