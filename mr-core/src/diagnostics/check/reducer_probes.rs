//! Distinguishes the defects that make a job depend on its reducer count, by running the reducer on chosen groups.

use std::slice;

use itertools::Itertools;

use super::{
    comparison::{CheckContext, Counterexample},
    rounding::subtract_multiset,
};
use crate::{api::Defect, diagnostics::simulator::MapRecord, job::spec::DisplayTypes};

/// The maximum number of unrelated groups, and of a counterexample's single groups, that are tested for independence.
const MAX_PROBED_GROUPS: usize = 3;

/// The records of one logical group.
type Group = Vec<MapRecord>;

/// Whether the reducer writes a key's output only when the next key arrives, and so never writes the last key's.
///
/// A reducer that compares adjacent keys also writes nothing for a single key, but its output depends on both keys.
pub(super) fn drops_last_key(context: &CheckContext, records: &[MapRecord]) -> bool {
    if context.job.reducer_count == 0 || context.job.spec.reducer.is_parallel() {
        return false;
    }
    drops_last_group(context, &context.split_into_groups(records.into()))
        || context.may_group_by_partial_key()
            && drops_last_group(context, &context.split_into_logical_groups(records.into()))
}

fn drops_last_group(context: &CheckContext, groups: &[Group]) -> bool {
    let [first, _, .., last] = groups else { return false };
    // The output for a single group must be constant: nothing, a header, or the reducer's initial state.
    let Ok(constant_lines) = context.reduce(first.clone()) else { return false };
    let has_constant_output =
        |groups: &[Group]| context.reduce(groups.concat()).is_ok_and(|lines| lines == constant_lines);
    if !has_constant_output(slice::from_ref(last)) {
        return false;
    }

    // The reducer may filter out groups, so search for the first one that has output once it has a successor.
    let last_index = groups.len() - 1;
    let written_index =
        (0..last_index).collect_vec().partition_point(|&index| has_constant_output(&groups[..index + 2]));
    if written_index == last_index {
        return false;
    }

    let reduce_pair = |group: &Group, next: &[MapRecord]| context.reduce_in_order(&[group.clone(), next.to_vec()]).ok();
    let written_group = &groups[written_index];
    let Some(written_lines) = reduce_pair(written_group, last) else { return false };
    // Two keys may have identical sampled values, so the last key is also tested with fewer and with more values. A
    // reducer may legitimately reject a duplicate record.
    let ignores_next_values = contains_all(&written_lines, &constant_lines)
        && written_lines.len() > constant_lines.len()
        && reduce_pair(written_group, &last[..1]).as_ref() == Some(&written_lines)
        && reduce_pair(written_group, &[&last[..], last].concat()).is_none_or(|lines| lines == written_lines);
    if !ignores_next_values {
        return false;
    }

    // The output for a pair must depend on its first group, and on that group only.
    let probed_indexes = [0, written_index, written_index + 1, last_index].into_iter().dedup().collect_vec();
    let reduce_with_any_successor = |&index: &usize| -> Option<Vec<String>> {
        let next_indexes = probed_indexes.iter().filter(|&&next_index| next_index != index);
        next_indexes.map(|&next_index| reduce_pair(&groups[index], &groups[next_index])).all_equal_value().ok()?
    };
    let outputs: Option<Vec<_>> = probed_indexes.iter().map(reduce_with_any_successor).collect();
    outputs.is_some_and(|outputs| !outputs.iter().all_equal())
}

/// Whether the multiset `lines` includes the multiset `part`.
fn contains_all(lines: &[String], part: &[String]) -> bool {
    subtract_multiset(part, lines).is_empty()
}

/// The reason why a job depends on its reducer count.
pub(super) enum ProbeResult {
    Defect(Defect),
    /// The reducer groups by a part of the key that is not the first of several key fields.
    GroupsByPartialKey,
}

/// Returns the defect that explains `counterexample`, or `None` if the probes are inconclusive. `sample` is map output
/// that supplies other groups for comparison.
pub(super) fn find_defect(
    context: &CheckContext,
    counterexample: &Counterexample,
    sample: &[MapRecord],
) -> Option<ProbeResult> {
    let mut dry_run = context.dry_run(&counterexample.input);
    let records = &dry_run.map(counterexample.variation.baseline.mapping).ok()?.records;
    let groups = context.split_into_logical_groups(records.clone());
    let (target, prefix) = groups.split_last().filter(|(_, prefix)| !prefix.is_empty())?;

    let get_id = |group: &Group| context.compute_logical_group_id(&group[0].key, &group[0].value);
    let mut other_groups = context.split_into_logical_groups(sample.into());
    other_groups.retain(|other| groups.iter().all(|group| get_id(group) != get_id(other)));
    let header_lines = context.reduce_empty_partition();
    let prober = Prober { context, other_groups, header_lines };

    let defect = prober.classify_dependency(prefix, target);
    if matches!(defect, Some(Defect::MishandlesFirstKey | Defect::MishandlesLastKey)) {
        return defect.map(ProbeResult::Defect);
    }
    let first_field = prober.get_first_field(target);
    let shares_first_field = |group: &Group| prober.get_first_field(group) == first_field;
    if first_field.is_none() || !prefix.iter().all(shares_first_field) {
        if defect.is_some() && prober.is_independent_of_unrelated_groups(&groups) {
            return Some(ProbeResult::GroupsByPartialKey);
        }
        return defect.map(ProbeResult::Defect);
    }
    // Partitioning by the first field is a fix only if keys with different first fields are independent.
    let unrelated_group = prober.other_groups.iter().find(|group| !shares_first_field(group));
    let remaining_defect = unrelated_group.and_then(|group| prober.classify_dependency(&groups, group));
    Some(ProbeResult::Defect(remaining_defect.unwrap_or(Defect::PartitionsByWholeKey)))
}

struct Prober<'a> {
    context: &'a CheckContext<'a>,
    /// Groups that are not in the counterexample.
    other_groups: Vec<Group>,
    /// The reducer's output for an empty partition.
    header_lines: Vec<String>,
}

/// The effect of appending the target group to a prefix of other groups.
struct Observation {
    prefix_group_count: usize,
    prefix_line_count: usize,
    added_lines: Vec<String>,
}

impl Prober<'_> {
    /// Returns the sorted output of one reducer that receives `groups` in this order, or `None` if it fails.
    fn reduce(&self, groups: &[Group]) -> Option<Vec<String>> {
        Some(self.context.reduce_in_order(groups).ok()?.into_iter().sorted().collect())
    }

    /// Whether `groups`, which depend on each other, are independent of the groups whose keys have the shortest common
    /// prefix with theirs. Both orders and single groups are tested, since a maximum or a tie can appear independent.
    fn is_independent_of_unrelated_groups(&self, groups: &[Group]) -> bool {
        let key = self.get_key(&groups[0]);
        let unrelated_groups = self
            .other_groups
            .iter()
            .min_set_by_key(|other| self.get_key(other).iter().zip(key).take_while(|(a, b)| a == b).count());
        // A group that the reducer filters out would be independent of any other.
        let has_output = |other: &[Group]| self.reduce_without_headers(other).is_some_and(|lines| !lines.is_empty());
        let probes = unrelated_groups.into_iter().take(MAX_PROBED_GROUPS).map(slice::from_ref);
        let probes = probes.filter(|other| has_output(other)).collect_vec();
        let subsets = groups.chunks(1).take(MAX_PROBED_GROUPS).chain([groups]);
        !probes.is_empty()
            && subsets
                .cartesian_product(probes)
                .all(|(subset, other)| self.are_independent(subset, other) && self.are_independent(other, subset))
    }

    /// Whether reducing `first` and then `second` together produces the same lines as reducing them separately.
    fn are_independent(&self, first: &[Group], second: &[Group]) -> bool {
        let separate_lines = self.reduce(first).zip(self.reduce_without_headers(second));
        separate_lines.is_some_and(|(first_lines, second_lines)| {
            let expected = first_lines.into_iter().chain(second_lines).sorted().collect_vec();
            self.reduce(&[first, second].concat()) == Some(expected)
        })
    }

    fn reduce_without_headers(&self, groups: &[Group]) -> Option<Vec<String>> {
        Some(subtract_multiset(&self.reduce(groups)?, &self.header_lines))
    }

    fn observe_target(&self, prefix: &[Group], target: &Group) -> Option<Observation> {
        let (lines_before, lines_after) =
            (self.reduce(prefix)?, self.reduce(&[prefix, slice::from_ref(target)].concat())?);
        let added_lines = subtract_multiset(&lines_after, &lines_before);
        Some(Observation { prefix_group_count: prefix.len(), prefix_line_count: lines_before.len(), added_lines })
    }

    /// Returns the way in which reducing `prefix` and `target` together differs from reducing them separately, or
    /// `None` if it does not differ or the reducer fails.
    fn classify_dependency(&self, prefix: &[Group], target: &Group) -> Option<Defect> {
        let target_only = slice::from_ref(target);
        let (prefix_lines, joint_lines) = (self.reduce(prefix)?, self.reduce(&[prefix, target_only].concat())?);
        let target_lines = self.reduce(target_only)?;
        let target_data_lines = subtract_multiset(&target_lines, &self.header_lines);
        let separate_lines = prefix_lines.iter().chain(&target_data_lines).cloned().sorted().collect_vec();
        if joint_lines == separate_lines {
            return None;
        }

        // A result over all keys has fewer lines than its parts, or is independent of the order of the keys.
        let swapped_lines = self.reduce(&[target_only, prefix].concat());
        if joint_lines.len() < separate_lines.len()
            || swapped_lines.as_ref() == Some(&joint_lines) && joint_lines.len() == separate_lines.len()
        {
            return Some(Defect::AggregatesPerReducer);
        }
        if !contains_all(&joint_lines, &prefix_lines) {
            let last_key_is_unchanged = contains_all(&joint_lines, &target_lines)
                && swapped_lines.is_some_and(|swapped_lines| contains_all(&swapped_lines, &prefix_lines));
            return Some(if last_key_is_unchanged { Defect::MishandlesLastKey } else { Defect::AggregatesPerReducer });
        }

        // Otherwise the output is only appended to, and the target's lines depend on some property of the prefix.
        let prefixes = self.vary_prefix(prefix, target);
        let observations = prefixes.iter().filter_map(|prefix| self.observe_target(prefix, target)).collect_vec();
        let is_determined_by = |property: fn(&Observation) -> usize| {
            let mut pairs = observations.iter().cartesian_product(&observations);
            pairs.all(|(a, b)| property(a) != property(b) || a.added_lines == b.added_lines)
        };
        let is_numbered = !target_data_lines.is_empty()
            && (is_determined_by(|observation| observation.prefix_group_count)
                || is_determined_by(|observation| observation.prefix_line_count));
        let ignores_target_values = || {
            let duplicated_target = [&target[..], target].concat();
            self.reduce(&[prefix, &[duplicated_target]].concat()).as_ref() == Some(&joint_lines)
        };
        Some(if observations.len() == prefixes.len() && is_determined_by(|_| 0) {
            Defect::MishandlesFirstKey
        } else if target_data_lines.is_empty() && self.other_groups.is_empty() && ignores_target_values() {
            // With more groups, `drops_last_key` has already excluded this defect.
            Defect::DropsLastKey
        } else if is_numbered {
            Defect::RanksPerReducer
        } else {
            Defect::KeepsStateAcrossKeys
        })
    }

    /// Returns `prefix`, and variants of it that have more values, more groups, other values or other keys.
    fn vary_prefix(&self, prefix: &[Group], target: &Group) -> Vec<Vec<Group>> {
        let duplicated_prefix = prefix.iter().map(|group| [&group[..], group].concat()).collect();
        let mut prefixes = vec![prefix.to_vec(), duplicated_prefix, [slice::from_ref(target), prefix].concat()];
        // With sort keys, a value also holds the key that the reducer sees.
        if !self.context.job.spec.extension.has_sort_keys() {
            let with_prefix_key = |record: &MapRecord| MapRecord { key: prefix[0][0].key.clone(), ..record.clone() };
            prefixes.push(vec![target.iter().map(with_prefix_key).collect()]);
        }
        let other_groups = self.other_groups.iter().filter(|other| other[0].key != target[0].key);
        prefixes
            .extend(other_groups.step_by(self.other_groups.len().div_ceil(3).max(1)).map(|other| vec![other.clone()]));
        prefixes
    }

    /// Returns the first field of the group's key, if the key has several fields and the partitioner hashes them all.
    fn get_first_field<'g>(&self, group: &'g Group) -> Option<&'g [u8]> {
        let separator = self.context.job.spec.extension.hashed_field_separator.as_ref()?;
        let key = self.get_key(group);
        Some(&key[..memchr::memmem::find(key, separator)?])
    }

    /// Returns the key that the reducer receives for the group's first record.
    fn get_key<'g>(&self, group: &'g Group) -> &'g [u8] {
        DisplayTypes::from_spec(self.context.job.spec).project_record(&group[0].key, &group[0].value).0
    }
}
