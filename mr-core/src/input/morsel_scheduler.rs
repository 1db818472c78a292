//! A work-stealing scheduler for the morsels of the input.
//!
//! Each worker owns a contiguous range of morsels, so that its map output can be combined and sorted as one run. A
//! worker whose range is empty steals the upper half of the longest range, and joins a shared stream when no morsels
//! remain. If mappers write job output, which must be ordered, all workers share one range.

use std::{ops::Range, sync::Arc};

use super::sync::{
    Condvar, Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
    lock, wait_while,
};

pub(super) enum WorkItem<'a, S> {
    Morsel(usize, OpenGuard<'a, S>),
    Stream(Arc<S>),
}

pub(super) struct MorselScheduler<S> {
    state: Mutex<State<S>>,
    state_changed: Condvar,
    /// The index of the first cancelled morsel.
    stop_index: AtomicUsize,
}

struct State<S> {
    ranges: Vec<Range<usize>>,
    /// The streams that have unread blocks, each with its morsel index.
    streams: Vec<(usize, Arc<S>)>,
    /// The number of morsels being opened, any of which may become a shared stream.
    opening_count: usize,
    idle_count: usize,
}

impl<S> MorselScheduler<S> {
    /// `range_count` is the number of workers, or 1 to assign the morsels in order.
    pub fn new(morsel_count: usize, range_count: usize) -> Self {
        let compute_start = |range: usize| (morsel_count * range).div_ceil(range_count);
        let ranges = (0..range_count).map(|range| compute_start(range)..compute_start(range + 1)).collect();
        let state = State { ranges, streams: Vec::new(), opening_count: 0, idle_count: 0 };
        Self { state: Mutex::new(state), state_changed: Condvar::new(), stop_index: AtomicUsize::new(usize::MAX) }
    }

    pub fn next(&self, worker: usize) -> Option<WorkItem<'_, S>> {
        let mut state = lock(&self.state);
        let range_index = worker % state.ranges.len();
        if state.ranges[range_index].is_empty() {
            let longest_range = state.ranges.iter_mut().max_by_key(|range| range.len())?;
            let upper_half = longest_range.start + longest_range.len() / 2..longest_range.end;
            longest_range.end = upper_half.start;
            state.ranges[range_index] = upper_half;
        }
        if let Some(morsel) = state.ranges[range_index].next() {
            state.opening_count += 1;
            return Some(WorkItem::Morsel(morsel, OpenGuard(self)));
        }
        state.idle_count += 1;
        let mut state =
            wait_while(&self.state_changed, state, |state| state.streams.is_empty() && state.opening_count > 0);
        state.idle_count -= 1;
        let stream_index = worker.checked_rem(state.streams.len())?;
        Some(WorkItem::Stream(Arc::clone(&state.streams[stream_index].1)))
    }

    /// Whether `morsel` has not been cancelled.
    pub fn is_active(&self, morsel: usize) -> bool {
        morsel < self.stop_index.load(Relaxed)
    }

    pub fn has_stopped(&self) -> bool {
        self.stop_index.load(Relaxed) < usize::MAX
    }

    pub fn remove_stream(&self, morsel: usize) {
        lock(&self.state).streams.retain(|stream| stream.0 != morsel);
    }

    /// Cancels `morsel` and all later morsels.
    pub fn stop_at(&self, morsel: usize) {
        let mut state = lock(&self.state);
        self.stop_index.fetch_min(morsel, Relaxed);
        state.streams.retain(|stream| stream.0 < morsel);
        for range in &mut state.ranges {
            *range = range.start.min(morsel)..range.end.min(morsel);
        }
    }
}

/// Blocks idle workers until it is known whether a morsel is a shared stream.
pub(super) struct OpenGuard<'a, S>(&'a MorselScheduler<S>);

impl<S> OpenGuard<'_, S> {
    pub fn share_stream(self, morsel: usize, stream: &Arc<S>) {
        let mut state = lock(&self.0.state);
        if self.0.is_active(morsel) {
            state.streams.push((morsel, Arc::clone(stream)));
        }
    }
}

impl<S> Drop for OpenGuard<'_, S> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.opening_count -= 1;
        if state.idle_count > 0 {
            self.0.state_changed.notify_all();
        }
    }
}
