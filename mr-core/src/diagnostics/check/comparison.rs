//! Runs a job on one input under two execution variants, and compares the results.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashSet},
    hash::BuildHasher,
};

use anyhow::Result;
use foldhash::fast::FixedState;
use itertools::Itertools;

use super::{
    Strictness,
    budget::CheckBudget,
    invariant::{Invariant, Variation},
    progress::CheckProgress,
    rounding::{Precision, RoundingTolerance, find_max_float_magnitude, subtract_multiset},
};
use crate::{
    api::counters::Counter,
    diagnostics::simulator::{
        MapRecord, MapResult, OutputLimitExceeded, SimulationResult, Simulator,
        execution_variant::{ExecutionVariant, MapVariant, ValueOrder},
        input_sample::SampleFile,
    },
    error::JobError,
    job::settings::ResolvedJob,
    record::Schema,
    util::buffer::Buffer,
};

/// A hash that distinguishes a group from the adjacent groups.
pub(super) type GroupId = u64;

/// The input of a dry run.
#[derive(Clone)]
pub(super) enum CheckInput {
    Files(Vec<SampleFile>),
    /// Records that go straight to the shuffle, the earliest first.
    MapOutput(Vec<MapRecord>),
}

impl CheckInput {
    pub fn record_count(&self) -> usize {
        match self {
            Self::Files(files) => files.iter().map(|file| file.records.len()).sum(),
            Self::MapOutput(records) => records.len(),
        }
    }
}

/// The output of a dry run.
#[derive(Clone, Default)]
pub(super) struct RunOutput {
    /// The main output, and then each named output with its name prefixed to every line.
    pub lines: Vec<String>,
    pub map_record_count: u64,
    pub reduce_group_count: u64,
}

impl From<SimulationResult> for RunOutput {
    fn from(result: SimulationResult) -> Self {
        let mut lines =
            result.parts.iter().flat_map(|part| part.split_terminator('\n')).map(String::from).collect_vec();
        for (name, text) in &result.named_outputs {
            lines.extend(text.split_terminator('\n').map(|line| format!("{name}: {line}")));
        }
        Self {
            lines,
            map_record_count: result.counters.value(Counter::MapOutputRecords),
            reduce_group_count: result.counters.value(Counter::ReduceInputGroups),
        }
    }
}

/// An input on which a variation changes the result.
pub(super) struct Counterexample {
    pub input: CheckInput,
    pub variation: Variation,
    pub baseline: RunOutput,
    pub varied_output: Result<RunOutput>,
    /// Whether shrinking has finished within its budget, so that no single record can be removed.
    pub is_minimal: bool,
}

/// State shared by all the dry runs of one job.
pub(super) struct CheckContext<'a> {
    pub job: &'a ResolvedJob<'a>,
    pub simulator: Simulator<'a>,
    pub budget: CheckBudget,
    pub strictness: Strictness,
    pub progress: &'a CheckProgress,
    /// Groups on which the reducer fails because the sample lacks records, such as the other side of a join.
    pub rejected_groups: HashSet<Vec<u8>>,
    /// `false` for a job that writes the entries of a `HashMap`, for example.
    pub has_fixed_line_order: bool,
    /// The headers and footers that comparisons have ignored, by the kind of task that writes them.
    pub ignored_headers: RefCell<BTreeMap<&'static str, BTreeSet<String>>>,
}

impl<'a> CheckContext<'a> {
    pub fn new(job: &'a ResolvedJob<'a>, strictness: Strictness, progress: &'a CheckProgress) -> Result<Self> {
        let (mut simulator, budget) = (Simulator::new(job)?, CheckBudget::for_job(job));
        simulator.max_bytes = budget.max_bytes;
        Ok(Self {
            job,
            simulator,
            budget,
            strictness,
            progress,
            rejected_groups: HashSet::new(),
            has_fixed_line_order: true,
            ignored_headers: RefCell::default(),
        })
    }

    pub fn dry_run<'t>(&'t self, input: &'t CheckInput) -> DryRun<'t> {
        DryRun { context: self, input, map_result: None, baseline: None }
    }

    /// The total cost of starting mappers and reducers so far.
    pub fn compute_startup_cost(&self) -> usize {
        self.simulator.task_count.get() * self.budget.task_cost
    }

    /// Returns the records of each `reduce` call.
    pub fn split_into_groups(&self, mut records: Vec<MapRecord>) -> Vec<Vec<MapRecord>> {
        records.sort_by(|a, b| a.key.cmp(&b.key));
        records.chunk_by(|a, b| self.get_grouping_key(a) == self.get_grouping_key(b)).map(Vec::from).collect()
    }

    /// Whether the job is a script's secondary sort. Its reducer is called for each full key, so only the partitioner
    /// indicates how the script groups records.
    pub fn may_group_by_partial_key(&self) -> bool {
        self.job.spec.extension.has_ungrouped_reduce && self.job.has_custom_partitioner()
    }

    /// Returns the records of each logical group: a group as the job's author defines it.
    pub fn split_into_logical_groups(&self, mut records: Vec<MapRecord>) -> Vec<Vec<MapRecord>> {
        records.sort_by(|a, b| a.key.cmp(&b.key));
        let groups = records.into_iter().chunk_by(|record| self.compute_logical_group_id(&record.key, &record.value));
        groups.into_iter().map(|(_, group)| group.collect()).collect()
    }

    pub fn compute_logical_group_id(&self, key: &[u8], value: &[u8]) -> GroupId {
        /// A reducer count large enough that two groups rarely collide.
        const LARGE_PRIME: usize = 65_521;
        if self.may_group_by_partial_key() {
            self.job.compute_partition(key, value, LARGE_PRIME).unwrap_or(0) as GroupId
        } else {
            FixedState::default().hash_one(self.job.compute_layout_for(1).group(key))
        }
    }

    fn get_grouping_key<'r>(&self, record: &'r MapRecord) -> &'r [u8] {
        self.job.compute_layout_for(1).group(&record.key)
    }

    /// Returns the empty partitions of a script, whose output Hadoop Streaming discards. A run that skips its records
    /// discards nothing, since its output identifies the headers and footers.
    fn find_discarded_partitions(&self, records: &[MapRecord], variant: ExecutionVariant) -> Vec<usize> {
        if !self.job.spec.extension.has_process_per_task || variant.reducers == 0 || variant.mapping.skips_records {
            return Vec::new();
        }
        let used_partitions: HashSet<usize> = records
            .iter()
            .map(|record| self.job.compute_partition(&record.key, &record.value, variant.reducers).unwrap_or(0))
            .collect();
        (0..variant.reducers).filter(|partition| !used_partitions.contains(partition)).collect()
    }

    /// Runs one reducer on `records` and returns its output lines.
    pub fn reduce(&self, records: Vec<MapRecord>) -> Result<Vec<String>> {
        Ok(self.dry_run(&CheckInput::MapOutput(records)).run(ExecutionVariant::baseline(1))?.lines)
    }

    /// Like [`Self::reduce`], but the reducer receives `groups` in the given order.
    pub fn reduce_in_order(&self, groups: &[Vec<MapRecord>]) -> Result<Vec<String>> {
        let result = self.simulator.reduce_in_order(groups);
        self.progress.increment_dry_run_count();
        Ok(RunOutput::from(result?).lines)
    }

    /// Returns the reducer's headers and footers, or no lines if it fails on empty input.
    pub fn reduce_empty_partition(&self) -> Vec<String> {
        self.reduce_in_order(&[]).unwrap_or_default()
    }

    /// Returns `records` without the groups on which the reducer fails.
    pub fn filter_rejected_groups(&mut self, mut records: Vec<MapRecord>) -> Vec<MapRecord> {
        if !records.is_empty() && self.reduce(records.clone()).is_err() {
            self.reject_failing_groups(records.clone());
        }
        records.retain(|record| !self.rejected_groups.contains(self.get_grouping_key(record)));
        records
    }

    /// Excludes each group on which the reducer fails from all later runs.
    pub fn reject_failing_groups(&mut self, records: Vec<MapRecord>) {
        let cost_limit = self.compute_startup_cost() + CheckBudget::MAX_SEARCH_COST;
        for group in self.split_into_groups(records) {
            let key = self.get_grouping_key(&group[0]).to_vec();
            if self.compute_startup_cost() < cost_limit && self.reduce(group).is_err() {
                self.rejected_groups.insert(key);
            }
        }
    }
}

/// Executes variants on one input. It caches the last map output and baseline result, which most variations share.
pub(super) struct DryRun<'t> {
    context: &'t CheckContext<'t>,
    input: &'t CheckInput,
    map_result: Option<(MapVariant, MapResult)>,
    baseline: Option<(ExecutionVariant, RunOutput)>,
}

impl DryRun<'_> {
    pub fn map(&mut self, mapping: MapVariant) -> Result<&MapResult> {
        let context = self.context;
        let cache_entry = match self.map_result.take().filter(|(cached_mapping, _)| *cached_mapping == mapping) {
            Some(cache_entry) => cache_entry,
            None => {
                let mut map_result = match self.input {
                    CheckInput::Files(files) => context.simulator.map(files, mapping)?,
                    CheckInput::MapOutput(_) if mapping.skips_records => Vec::new().into(),
                    CheckInput::MapOutput(records) => records.clone().into(),
                };
                map_result.records.retain(|record| !context.rejected_groups.contains(context.get_grouping_key(record)));
                (mapping, map_result)
            }
        };
        Ok(&self.map_result.insert(cache_entry).1)
    }

    pub fn run(&mut self, variant: ExecutionVariant) -> Result<RunOutput> {
        let map_result = self.map(variant.mapping)?.clone();
        let discarded_partitions = self.context.find_discarded_partitions(&map_result.records, variant);
        let result = self.context.simulator.finish(map_result, variant);
        self.context.progress.increment_dry_run_count();
        let mut result = result?;
        for partition in discarded_partitions {
            result.parts[partition].clear();
        }
        Ok(result.into())
    }

    /// Returns a counterexample for the first variation that changes the result, or an error if a baseline run fails.
    pub fn find_counterexample(&mut self, variations: &[Variation]) -> Result<Option<Counterexample>> {
        for variation in variations {
            if variation.invariant == Invariant::Partitioner && !self.splits_any_group(variation.varied_variant) {
                continue;
            }
            let baseline = match self.baseline.take().filter(|(variant, _)| *variant == variation.baseline) {
                Some((_, outcome)) => outcome,
                None => self.run(variation.baseline)?,
            };
            let varied_output = self.run(variation.varied_variant);
            let is_acceptable = match &varied_output {
                Ok(varied_output) => self.results_match(variation, &baseline.lines, &varied_output.lines),
                // A partitioner need only work for the run's own number of reducers.
                Err(error) if matches!(error.downcast_ref(), Some(JobError::Partitioner { .. })) => {
                    variation.varied_variant.reducers != self.context.job.reducer_count
                }
                Err(error) => error.is::<OutputLimitExceeded>(),
            };
            if !is_acceptable {
                return Ok(Some(Counterexample {
                    input: self.input.clone(),
                    variation: variation.clone(),
                    baseline,
                    varied_output,
                    is_minimal: false,
                }));
            }
            self.baseline = Some((variation.baseline, baseline));
        }
        Ok(None)
    }

    fn results_match(&mut self, variation: &Variation, baseline_lines: &[String], varied_lines: &[String]) -> bool {
        if baseline_lines == varied_lines {
            return true;
        }
        let (context, invariant) = (self.context, variation.invariant);
        let is_ordered = match invariant {
            // A script cannot opt out of this test, and a join or a filter legitimately writes its lines in value
            // order.
            Invariant::ValueOrder => !context.job.spec.extension.has_ungrouped_reduce,
            Invariant::Reducers => context.job.spec.is_total_order(),
            _ => false,
        };
        let tolerance = self.compute_tolerance(variation.varied_variant.mapping);
        let lines_match = |first: &[String], second: &[String]| match is_ordered && context.has_fixed_line_order {
            true => tolerance.matches_ordered(first, second),
            false => tolerance.matches_unordered(first, second),
        };
        if lines_match(baseline_lines, varied_lines) {
            return true;
        }

        let headers = self.collect_header_lines(variation);
        let strip_headers =
            |lines: &[String]| lines.iter().filter(|line| !headers.contains(*line)).cloned().collect_vec();
        if !headers.is_empty() && lines_match(&strip_headers(baseline_lines), &strip_headers(varied_lines)) {
            let task_name = if invariant == Invariant::Splits { "mapper" } else { "reducer" };
            let differing_lines =
                [subtract_multiset(varied_lines, baseline_lines), subtract_multiset(baseline_lines, varied_lines)];
            for line in differing_lines.into_iter().flatten().filter(|line| headers.contains(line)) {
                context.ignored_headers.borrow_mut().entry(task_name).or_default().insert(line);
            }
            return true;
        }

        // A combiner, or a mapper that keeps its top records, may break a tie as another value order would.
        let may_break_ties =
            matches!(invariant, Invariant::Combiner | Invariant::Splits) && variation.varied_variant.reducers > 0;
        if !may_break_ties || Invariant::ValueOrder.is_violation_fatal(context.strictness) {
            return false;
        }
        let mut matches_when_reversed = |variant: ExecutionVariant, lines: &[String]| {
            let reversed_output = self.run(ExecutionVariant { order: ValueOrder::EarliestFirst, ..variant });
            reversed_output
                .is_ok_and(|reversed_output| lines_match(&strip_headers(lines), &strip_headers(&reversed_output.lines)))
        };
        // If the output without a combiner is independent of value order, a match in reverse order is a coincidence.
        if invariant == Invariant::Combiner && matches_when_reversed(variation.baseline, baseline_lines) {
            return false;
        }
        matches_when_reversed(variation.varied_variant, baseline_lines)
    }

    /// Returns the lines that the job writes even with no records. They legitimately occur once per split or partition.
    fn collect_header_lines(&mut self, variation: &Variation) -> HashSet<String> {
        let is_stateless = self.context.job.spec.inputs.iter().all(|input| input.mapper.is_parallel());
        let variants = match variation.invariant {
            // A stateful mapper's `cleanup` output summarizes its records, so counting that output is a bug.
            Invariant::Splits if !is_stateless => vec![variation.baseline],
            Invariant::Splits | Invariant::Partitioner | Invariant::Reducers => {
                vec![variation.baseline, variation.varied_variant]
            }
            _ => Vec::new(),
        };
        let skip_records = |variant: ExecutionVariant| ExecutionVariant {
            mapping: MapVariant { skips_records: true, ..variant.mapping },
            ..variant
        };
        let mut dry_run = self.context.dry_run(self.input);
        variants.into_iter().flat_map(|variant| dry_run.run(skip_records(variant)).unwrap_or_default().lines).collect()
    }

    fn splits_any_group(&mut self, variant: ExecutionVariant) -> bool {
        let context = self.context;
        let Ok(map_result) = self.map(variant.mapping) else { return false };
        let compute_partition =
            |record: &MapRecord| context.job.compute_partition(&record.key, &record.value, variant.reducers).ok();
        context
            .split_into_groups(map_result.records.clone())
            .iter()
            .any(|group| !group.iter().filter_map(compute_partition).all_equal())
    }

    /// Whether any of the variations sends the records to more than one reducer. A partitioner error counts as `true`.
    pub fn uses_multiple_reducers(&mut self, variations: &[Variation]) -> bool {
        let job = self.context.job;
        variations.iter().any(|Variation { varied_variant, .. }| {
            let Ok(map_result) = self.map(varied_variant.mapping) else { return true };
            let compute_partition =
                |record: &MapRecord| job.compute_partition(&record.key, &record.value, varied_variant.reducers).ok();
            let partitions = map_result.records.iter().map(compute_partition).dedup().take(2).collect_vec();
            !matches!(partitions[..], [] | [Some(_)])
        })
    }

    /// Returns the bound on rounding errors in sums over this input.
    pub fn compute_tolerance(&mut self, mapping: MapVariant) -> RoundingTolerance {
        let value = self.context.job.spec.value;
        let Ok(map_result) = self.map(mapping) else { return RoundingTolerance::default() };
        let (mut text, mut max_term) = (Buffer::default(), 0.0);
        if !value.schema.is_integer() {
            for record in &map_result.records {
                text.clear();
                (value.print)(&record.value, &mut text);
                max_term = find_max_float_magnitude(&String::from_utf8_lossy(&text)).max(max_term);
            }
        }
        // With in-mapper combining, a mapper writes fewer records than it has summed.
        let term_count = map_result.records.len().max(map_result.counters.value(Counter::MapInputRecords) as usize);
        RoundingTolerance { precision: find_lowest_precision(&value.schema), term_count, max_term }
    }
}

/// The lowest precision among the floating-point numbers of a type.
fn find_lowest_precision(schema: &Schema) -> Option<Precision> {
    match schema {
        Schema::F32 => Some(Precision::Single),
        Schema::F64 => Some(Precision::Double),
        Schema::Option(inner) | Schema::List(inner) | Schema::Descending(inner) => find_lowest_precision(inner),
        Schema::Struct { fields, .. } => {
            fields.iter().filter_map(find_lowest_precision).min_by_key(|&precision| precision == Precision::Double)
        }
        _ => None,
    }
}
