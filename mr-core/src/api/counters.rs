//! Job counters, with Hadoop's names and groups.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};

use crate::{error::JobError, util::escape::quote};

/// The built-in counters, which the engine maintains.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Counter {
    MapInputRecords,
    MapOutputRecords,
    MapOutputBytes,
    CombineInputRecords,
    CombineOutputRecords,
    ReduceInputGroups,
    ReduceInputRecords,
    ReduceOutputRecords,
    SpilledRecords,
    BadRecords,
    BytesRead,
    BytesWritten,
}

const FRAMEWORK_GROUP: &str = "Map-Reduce Framework";

/// Group and name of each [`Counter`], indexed by discriminant.
const BUILT_IN_NAMES: [(&str, &str); 12] = [
    (FRAMEWORK_GROUP, "Map input records"),
    (FRAMEWORK_GROUP, "Map output records"),
    (FRAMEWORK_GROUP, "Map output bytes"),
    (FRAMEWORK_GROUP, "Combine input records"),
    (FRAMEWORK_GROUP, "Combine output records"),
    (FRAMEWORK_GROUP, "Reduce input groups"),
    (FRAMEWORK_GROUP, "Reduce input records"),
    (FRAMEWORK_GROUP, "Reduce output records"),
    (FRAMEWORK_GROUP, "Spilled Records"),
    (FRAMEWORK_GROUP, "Bad records skipped"),
    ("File Input Format Counters", "Bytes Read"),
    ("File Output Format Counters", "Bytes Written"),
];

/// Each worker holds a copy of the user-defined counters, so these limits keep them within `--memory`.
const MAX_COUNTERS: usize = 10_000;
const MAX_GROUPS: usize = 1_000;
const MAX_NAME_BYTES: usize = 512 << 10;

/// The built-in and user-defined counters of a job, like Hadoop's `Counters`.
///
/// A job fails if it has more than 10,000 user-defined counters, 1,000 groups or 512 KiB of names, or if a counter's
/// total is below `i64::MIN` or above `u64::MAX`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    built_in_values: [u64; BUILT_IN_NAMES.len()],
    /// The amounts that the job has added to the built-in counters by name.
    built_in_adjustments: [i128; BUILT_IN_NAMES.len()],
    user_defined_groups: BTreeMap<String, BTreeMap<String, i128>>,
    user_defined_count: usize,
    /// The total length of the group and counter names in `user_defined_groups`.
    name_bytes: usize,
    /// The quoted group and name of the first counter that was dropped because of a limit.
    first_dropped_counter: Option<(String, String)>,
}

impl Counters {
    /// Returns the value of the counter `name`, such as `"Map input records"`, or 0 if there is none.
    ///
    /// # Panics
    /// If counters in several groups have that name. [`Self::find`] distinguishes them by group.
    #[track_caller]
    pub fn get(&self, name: &str) -> u64 {
        let mut matches = self.iter().filter(|counter| counter.1 == name);
        let Some((group, _, value)) = matches.next() else { return 0 };
        if let Some((other, ..)) = matches.next() {
            panic!("both {group:?} and {other:?} have a counter called {name:?}; use find(group, name)");
        }
        value
    }

    /// Returns the value of the counter `name` of `group`, or 0 if there is none, like Hadoop's
    /// `findCounter(group, name).getValue()`.
    pub fn find(&self, group: &str, name: &str) -> u64 {
        self.iter().find(|counter| (counter.0, counter.1) == (group, name)).map_or(0, |counter| counter.2)
    }

    /// Iterates over the counters as (group, name, value): the built-in ones, then the user-defined ones.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, u64)> {
        self.signed().map(|(group, name, value)| (group, name, value.try_into().unwrap_or(0)))
    }

    /// Like [`Self::iter`], but returns negative totals, for which that method returns 0.
    pub fn signed(&self) -> impl Iterator<Item = (&str, &str, i128)> {
        let built_in_values = BUILT_IN_NAMES.iter().enumerate().map(|(index, &(group, name))| {
            (group, name, i128::from(self.built_in_values[index]) + self.built_in_adjustments[index])
        });
        built_in_values.chain(self.iter_user_defined_signed())
    }

    /// The user-defined counters as (group, name, value).
    pub(crate) fn iter_user_defined(&self) -> impl Iterator<Item = (&str, &str, u64)> {
        self.iter_user_defined_signed().map(|(group, name, value)| (group, name, value.try_into().unwrap_or(0)))
    }

    fn iter_user_defined_signed(&self) -> impl Iterator<Item = (&str, &str, i128)> {
        self.user_defined_groups
            .iter()
            .flat_map(|(group, names)| names.iter().map(|(name, &value)| (group.as_str(), name.as_str(), value)))
    }

    pub(crate) fn value(&self, counter: Counter) -> u64 {
        let index = counter as usize;
        (i128::from(self.built_in_values[index]) + self.built_in_adjustments[index]).try_into().unwrap_or(0)
    }

    /// Like [`Self::value`], without the amounts that the job has added by name.
    pub(crate) fn get_measured_value(&self, counter: Counter) -> u64 {
        self.built_in_values[counter as usize]
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, counter: Counter, amount: u64) {
        self.built_in_values[counter as usize] += amount;
    }

    pub(crate) fn subtract(&mut self, counter: Counter, amount: u64) {
        self.built_in_values[counter as usize] = self.built_in_values[counter as usize].saturating_sub(amount);
    }

    /// Adds `amount` to the built-in counter with this `group` and `name` if there is one, or else to a user-defined
    /// one.
    pub(crate) fn add_named_counter(&mut self, group: &str, name: &str, amount: u64) {
        self.adjust_named_counter(group, name, amount.into());
    }

    /// Sums are exact, so the result does not depend on the order of the additions. [`Self::check_limits`] must follow.
    pub(crate) fn adjust_named_counter(&mut self, group: &str, name: &str, amount: i128) {
        // A lookup before the insertion avoids two allocations on every call but the first.
        if let Some(value) = self.user_defined_groups.get_mut(group).and_then(|names| names.get_mut(name)) {
            *value += amount;
        } else if let Some(index) = BUILT_IN_NAMES.iter().position(|entry| *entry == (group, name)) {
            self.built_in_adjustments[index] += amount;
        } else {
            self.insert_user_counter(group, name, amount);
        }
    }

    fn insert_user_counter(&mut self, group: &str, name: &str, amount: i128) {
        let is_new_group = !self.user_defined_groups.contains_key(group);
        let name_bytes = self.name_bytes + name.len() + if is_new_group { group.len() } else { 0 };
        if self.user_defined_count == MAX_COUNTERS
            || is_new_group && self.user_defined_groups.len() == MAX_GROUPS
            || name_bytes > MAX_NAME_BYTES
        {
            self.first_dropped_counter.get_or_insert_with(|| (quote(group.as_bytes()), quote(name.as_bytes())));
            return;
        }
        self.user_defined_groups.entry(group.into()).or_default().insert(name.into(), amount);
        self.user_defined_count += 1;
        self.name_bytes = name_bytes;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for index in 0..BUILT_IN_NAMES.len() {
            self.built_in_values[index] += other.built_in_values[index];
            self.built_in_adjustments[index] += other.built_in_adjustments[index];
        }
        for (group, name, amount) in other.iter_user_defined_signed() {
            self.adjust_named_counter(group, name, amount);
        }
        self.first_dropped_counter = self.first_dropped_counter.take().or_else(|| other.first_dropped_counter.clone());
    }

    /// Fails if a counter was dropped because there are too many.
    pub(crate) fn check_counter_count(&self) -> Result<()> {
        let Some((group, name)) = &self.first_dropped_counter else { return Ok(()) };
        let error = anyhow!(
            "too many counters: {name} in group {group} exceeds the limit of {MAX_COUNTERS} counters, {MAX_GROUPS} \
             groups and {} KiB of names; write per-key counts as records instead",
            MAX_NAME_BYTES >> 10
        );
        Err(JobError::Resources(error).into())
    }

    /// Like [`Self::check_counter_count`], and also fails if a total does not fit in 64 bits. This is for a job's final totals.
    pub(crate) fn check_limits(&self) -> Result<()> {
        self.check_counter_count()?;
        let range = i128::from(i64::MIN)..=i128::from(u64::MAX);
        let Some((group, name, total)) = self.signed().find(|counter| !range.contains(&counter.2)) else {
            return Ok(());
        };
        let error = anyhow!("counter {name:?} in group {group:?} overflows 64 bits: its total is {total}");
        Err(JobError::Resources(error).into())
    }
}
