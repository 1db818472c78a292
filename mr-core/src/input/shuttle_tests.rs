//! Tests the morsel scheduler under controlled thread schedules.

#[expect(clippy::duplicate_mod, reason = "this copy uses shuttle's locks")]
#[path = "morsel_scheduler.rs"]
mod morsel_scheduler;

use std::{ops::Range, sync::Arc};

use itertools::Itertools;

use self::morsel_scheduler::{MorselScheduler, WorkItem};
use crate::util::shuttle_support::{explore_schedules, run_workers, sync};

const WORKER_COUNT: usize = 4;
const MORSEL_COUNT: usize = 9;
/// The morsels that turn out to be shared streams, each of `CHUNK_COUNT` chunks.
const STREAM_MORSELS: [usize; 2] = [1, 8];
const CHUNK_COUNT: usize = 3;

struct Stream {
    morsel: usize,
    unread_chunks: sync::Mutex<Range<usize>>,
}

/// Scans the input as `InputScanner` does. Returns the sorted (morsel, chunk) pairs that the workers have read.
fn scan_input(range_count: usize, failing_morsels: &[usize]) -> Vec<(usize, usize)> {
    let scheduler = MorselScheduler::new(MORSEL_COUNT, range_count);
    let streams =
        STREAM_MORSELS.map(|morsel| Arc::new(Stream { morsel, unread_chunks: sync::Mutex::new(0..CHUNK_COUNT) }));
    let chunks_by_worker = run_workers(WORKER_COUNT, |worker| {
        let mut visited_chunks = Vec::new();
        while let Some(work_item) = scheduler.next(worker) {
            let stream = match work_item {
                WorkItem::Stream(stream) => stream,
                WorkItem::Morsel(morsel, _) if failing_morsels.contains(&morsel) => {
                    scheduler.stop_at(morsel);
                    return visited_chunks;
                }
                WorkItem::Morsel(morsel, open_guard) => {
                    let Some(stream) = streams.iter().find(|stream| stream.morsel == morsel) else {
                        visited_chunks.push((morsel, 0));
                        continue;
                    };
                    open_guard.share_stream(morsel, stream);
                    Arc::clone(stream)
                }
            };
            while scheduler.is_active(stream.morsel) {
                let Some(chunk) = sync::lock(&stream.unread_chunks).next() else { break };
                visited_chunks.push((stream.morsel, chunk));
            }
            scheduler.remove_stream(stream.morsel);
        }
        for stream in streams.iter().filter(|stream| scheduler.is_active(stream.morsel)) {
            assert!(sync::lock(&stream.unread_chunks).is_empty(), "worker {worker} exited while work remained");
        }
        visited_chunks
    });
    assert_eq!(scheduler.has_stopped(), !failing_morsels.is_empty());
    chunks_by_worker.concat().into_iter().sorted().collect()
}

fn list_chunks(morsels: Range<usize>) -> Vec<(usize, usize)> {
    let count_chunks = |morsel| if STREAM_MORSELS.contains(&morsel) { CHUNK_COUNT } else { 1 };
    morsels.flat_map(|morsel| (0..count_chunks(morsel)).map(move |chunk| (morsel, chunk))).collect()
}

#[test]
fn each_morsel_and_chunk_is_read_exactly_once() {
    for range_count in [1, WORKER_COUNT] {
        explore_schedules(200, move || assert_eq!(scan_input(range_count, &[]), list_chunks(0..MORSEL_COUNT)));
    }
}

#[test]
fn all_morsels_before_the_earliest_failure_are_read() {
    for range_count in [1, WORKER_COUNT] {
        explore_schedules(200, move || {
            let visited_chunks = scan_input(range_count, &[4, 6]);
            assert!(
                visited_chunks.starts_with(&list_chunks(0..4)) && visited_chunks.iter().all_unique(),
                "{visited_chunks:?}"
            );
        });
    }
}
