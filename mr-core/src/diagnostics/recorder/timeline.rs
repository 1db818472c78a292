//! Each thread's activity over time, in a fixed number of time slots whose width doubles as the run gets longer.

use std::{collections::BTreeMap, time::Instant};

const SLOT_COUNT: usize = 400;
/// Workers with a higher index are not displayed.
const MAX_LANES: usize = 32;
/// The lane of whichever thread is writing a part file.
pub(crate) const OUTPUT_LANE: usize = usize::MAX;

/// `page/words.js` names these in the same order.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    Map,
    Sort,
    Spill,
    Merge,
    Reduce,
    Write,
}

/// The nanoseconds spent on each [`Activity`].
pub(crate) type Slot = [u64; Activity::Write as usize + 1];

pub(crate) struct Timeline {
    start: Instant,
    pub slot_nanos: u64,
    pub lanes: BTreeMap<usize, Vec<Slot>>,
    /// Each phase's name and start time in nanoseconds.
    pub phases: Vec<(&'static str, u64)>,
    pub total_nanos: u64,
}

impl Timeline {
    /// `phases` are the names and start times of the phases so far. The clock starts with the first.
    pub fn new(phases: &[(&'static str, Instant)]) -> Self {
        let mut timeline =
            Self { start: phases[0].1, slot_nanos: 256, lanes: BTreeMap::new(), phases: Vec::new(), total_nanos: 0 };
        for &(name, start_time) in phases {
            timeline.begin_phase(name, start_time);
        }
        timeline
    }

    fn compute_elapsed_nanos(&self, time: Instant) -> u64 {
        time.duration_since(self.start).as_nanos() as u64
    }

    pub fn begin_phase(&mut self, name: &'static str, start_time: Instant) {
        self.phases.push((name, self.compute_elapsed_nanos(start_time)));
    }

    pub fn end(&mut self) {
        self.total_nanos = self.compute_elapsed_nanos(Instant::now());
    }

    pub fn add(&mut self, lane: usize, activity: Activity, start_time: Instant, end_time: Instant) {
        if (MAX_LANES..OUTPUT_LANE).contains(&lane) {
            return;
        }
        let (mut start_nanos, end_nanos) =
            (self.compute_elapsed_nanos(start_time), self.compute_elapsed_nanos(end_time));
        while end_nanos >= self.slot_nanos * SLOT_COUNT as u64 {
            self.double_slot_width();
        }
        let slots = self.lanes.entry(lane).or_insert_with(|| vec![Slot::default(); SLOT_COUNT]);
        while start_nanos < end_nanos {
            let slot = start_nanos / self.slot_nanos;
            let slot_end_nanos = end_nanos.min((slot + 1) * self.slot_nanos);
            slots[slot as usize][activity as usize] += slot_end_nanos - start_nanos;
            start_nanos = slot_end_nanos;
        }
    }

    fn double_slot_width(&mut self) {
        self.slot_nanos *= 2;
        for slots in self.lanes.values_mut() {
            *slots = slots
                .chunks(2)
                .map(|pair| std::array::from_fn(|activity| pair[0][activity] + pair[1][activity]))
                .collect();
            slots.resize(SLOT_COUNT, Slot::default());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn doubling_slot_width_preserves_total_time() {
        let mut timeline = Timeline::new(&[("map", Instant::now())]);
        let start = timeline.start;
        let to_instant = |micros| start + Duration::from_micros(micros);
        timeline.add(0, Activity::Map, to_instant(3), to_instant(10));
        timeline.add(0, Activity::Reduce, to_instant(10), to_instant(86_400_000_000));
        let total_nanos =
            |activity: Activity| timeline.lanes[&0].iter().map(|slot| slot[activity as usize]).sum::<u64>();
        assert_eq!([total_nanos(Activity::Map), total_nanos(Activity::Reduce)], [7_000, 86_399_999_990_000]);
        assert_eq!(timeline.lanes[&0].len(), SLOT_COUNT);
    }
}
