//! The invariants that a job's output must satisfy, and the execution variants that test each.

use itertools::Itertools;
use mr_io::conf::hadoop_keys;

use super::{Strictness, budget::CheckBudget};
use crate::{
    diagnostics::simulator::execution_variant::{CombineMode, ExecutionVariant, MapVariant, ValueOrder},
    job::{
        settings::ResolvedJob,
        spec::{JobSpec, Partitioning},
    },
    shuffle::Partition,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Invariant {
    Combiner,
    Commutative,
    ValueOrder,
    Splits,
    /// Whether the partitioner of a secondary sort keeps each group together.
    Partitioner,
    Reducers,
    Parallel,
}

/// Two execution variants that test a single invariant, each with its label in the report.
#[derive(Clone)]
pub(super) struct Variation {
    pub invariant: Invariant,
    pub baseline: ExecutionVariant,
    pub baseline_label: &'static str,
    pub varied_variant: ExecutionVariant,
    pub varied_label: String,
}

impl Invariant {
    pub const ALL: [Self; 7] = [
        Self::Combiner,
        Self::Commutative,
        Self::ValueOrder,
        Self::Splits,
        Self::Partitioner,
        Self::Reducers,
        Self::Parallel,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Combiner => "combiner count",
            Self::Commutative => "COMMUTATIVE",
            Self::ValueOrder => "value order",
            Self::Splits => "splits",
            Self::Partitioner => "partitioner",
            Self::Reducers => "reducer count",
            Self::Parallel => "PARALLEL",
        }
    }

    /// Whether the invariant applies to `job`. A property that the job does not declare is not tested.
    pub fn applies_to(self, job: &ResolvedJob) -> bool {
        let spec = job.spec;
        match self {
            Self::Commutative => job.has_commutative_combiner(),
            Self::Partitioner => {
                spec.grouping_field_count.is_some()
                    && matches!(spec.partitioning, Partitioning::Custom { reads_values: false, .. })
            }
            Self::Parallel => has_parallel_mapper(spec) || has_parallel_reducer(spec),
            _ => true,
        }
    }

    /// Returns the invariant whose violation would also be reported as a violation of this one.
    pub fn get_implying_invariant(self) -> Option<Self> {
        match self {
            Self::Commutative => Some(Self::Combiner),
            Self::Reducers => Some(Self::Partitioner),
            _ => None,
        }
    }

    pub fn requires_multiple_values(self) -> bool {
        matches!(self, Self::Combiner | Self::Commutative | Self::ValueOrder)
    }

    /// Whether a violation fails the check. Value order is deterministic in this engine, though not in Hadoop.
    pub fn is_violation_fatal(self, strictness: Strictness) -> bool {
        self != Self::ValueOrder || strictness == Strictness::Strict
    }
}

/// A type with no fields is stateless, so only one with fields can declare `PARALLEL` incorrectly.
fn has_parallel_mapper(spec: &JobSpec) -> bool {
    spec.inputs.iter().any(|input| input.mapper.is_parallel() && input.mapper.has_fields())
}

fn has_parallel_reducer(spec: &JobSpec) -> bool {
    spec.reducer.is_parallel() && size_of_val(&*spec.reducer) > 0
}

/// Returns the reason why the job need only work with the run's reducer count, or `None` if it must work with any.
pub(super) fn explain_fixed_reducer_count(job: &ResolvedJob) -> Option<&'static str> {
    let is_explicit = job.settings.reducer_count.is_some();
    let parse_default = || job.spec.defaults.peek(hadoop_keys::REDUCERS[0])?.trim().parse().ok();
    if job.spec.reducer_count.or_else(parse_default) == Some(job.reducer_count) {
        Some("the job sets the number of reducers")
    } else if is_explicit && job.reducer_count == 1 {
        Some("the command line requests one reducer")
    } else if is_explicit && job.has_custom_partitioner() {
        Some("the job has its own partitioner and a given number of reducers")
    } else {
        None
    }
}

/// Lists the variations for one job and sample.
pub(super) struct VariationPlanner<'a> {
    pub job: &'a ResolvedJob<'a>,
    pub budget: CheckBudget,
    pub file_count: usize,
    /// Set if no sampled file may be split differently.
    pub fixed_splits_reason: Option<&'static str>,
    /// The run with which the others are compared.
    pub baseline: ExecutionVariant,
    /// The map variant for tests that need repeated keys. In-mapper combining writes a key only once per split.
    pub repeated_key_mapping: MapVariant,
    /// A reducer that drops a key is incorrect with any reducer count, so it is tested even if the count is fixed.
    pub drops_last_key: bool,
}

impl VariationPlanner<'_> {
    /// Returns the variations that test `invariant`, or the reason why there are none.
    pub fn plan_variations(&self, invariant: Invariant) -> Result<Vec<Variation>, &'static str> {
        let (job, spec) = (self.job, self.job.spec);
        let baseline = match invariant {
            Invariant::Partitioner | Invariant::Reducers => ExecutionVariant { reducers: 1, ..self.baseline },
            _ if invariant.requires_multiple_values() => {
                ExecutionVariant { mapping: self.repeated_key_mapping, ..self.baseline }
            }
            _ => self.baseline,
        };
        let create_variation = |baseline_label, varied_variant, text: &str| Variation {
            invariant,
            baseline,
            baseline_label,
            varied_variant,
            varied_label: text.into(),
        };
        let create_combiner_variation = |combining, order, text| {
            create_variation("no combiner", ExecutionVariant { combining, order, ..baseline }, text)
        };
        let create_order_variation = |order, text| {
            create_variation("values in reverse input order", ExecutionVariant { order, ..baseline }, text)
        };
        let (latest_first_order, earliest_first_order, interleaved_order) =
            (ValueOrder::LatestFirst, ValueOrder::EarliestFirst, ValueOrder::Interleaved);

        let mut variations = Vec::new();
        match invariant {
            Invariant::Splits => {
                if let Some(reason) = self.fixed_splits_reason {
                    return Err(reason);
                }
                for count in self.budget.split_counts.iter().map(|&count| self.compute_splits_per_file(count)).dedup() {
                    let mapping = MapVariant { splits_per_file: Some(count), ..baseline.mapping };
                    let text = format!("up to {count} splits per file");
                    variations.push(create_variation(
                        "one split per file",
                        ExecutionVariant { mapping, ..baseline },
                        &text,
                    ));
                }
            }
            Invariant::Parallel => {
                for clone_count in [2, 5] {
                    if has_parallel_mapper(spec) {
                        let varied_variant =
                            ExecutionVariant { mapping: MapVariant { clone_count, ..baseline.mapping }, ..baseline };
                        let text = format!("the records distributed among {clone_count} clones of the mapper");
                        variations.push(create_variation("one mapper for all records", varied_variant, &text));
                    }
                    if has_parallel_reducer(spec) && job.reducer_count > 0 {
                        let text = format!("the keys distributed among {clone_count} clones of the reducer");
                        variations.push(create_variation(
                            "one reducer for all keys",
                            ExecutionVariant { reducer_clone_count: clone_count, ..baseline },
                            &text,
                        ));
                    }
                }
                if variations.is_empty() {
                    return Err("the run has no reducer");
                }
            }
            _ if job.reducer_count == 0 => return Err("the run has no reducer"),
            Invariant::Combiner | Invariant::Commutative if !job.uses_combiner_for(job.reducer_count) => {
                return Err("the run has no combiner");
            }
            Invariant::Combiner => variations.extend([
                create_combiner_variation(CombineMode::OncePerSplit, latest_first_order, "the combiner once per split"),
                create_combiner_variation(CombineMode::InPairs, latest_first_order, "the combiner on pairs of values"),
                create_combiner_variation(CombineMode::Repeatedly, latest_first_order, "the combiner after each value"),
            ]),
            Invariant::Commutative => variations.extend([
                create_combiner_variation(
                    CombineMode::Repeatedly,
                    earliest_first_order,
                    "values combined in input order",
                ),
                create_combiner_variation(CombineMode::InPairs, interleaved_order, "non-adjacent values combined"),
            ]),
            Invariant::ValueOrder => {
                variations.extend([
                    create_order_variation(earliest_first_order, "values in input order"),
                    create_order_variation(interleaved_order, "values interleaved"),
                ]);
            }
            Invariant::Partitioner | Invariant::Reducers => {
                for reducers in self.select_reducer_counts(invariant)? {
                    variations.push(create_variation(
                        "1 reducer",
                        ExecutionVariant { reducers, ..baseline },
                        &format!("{reducers} reducers"),
                    ));
                }
            }
        }
        Ok(variations)
    }

    /// Returns at least 2, so that every file is split regardless of how many files share `split_count`.
    pub fn compute_splits_per_file(&self, split_count: usize) -> usize {
        (split_count / self.file_count.max(1)).max(2)
    }

    fn select_reducer_counts(&self, invariant: Invariant) -> Result<Vec<usize>, &'static str> {
        let configured_count = Some(self.job.reducer_count).filter(|&count| count > 1);
        let list_all_counts = || self.budget.reducer_counts.iter().copied().chain(configured_count).unique().collect();
        match explain_fixed_reducer_count(self.job) {
            _ if invariant == Invariant::Reducers && self.drops_last_key => Ok(list_all_counts()),
            Some(reason) => {
                configured_count.filter(|_| invariant == Invariant::Partitioner).map(|count| vec![count]).ok_or(reason)
            }
            // A script's partitioner sees only the script's key, although with a comparator that key is stored in the
            // value.
            None if self.job.reads_values()
                && self.job.has_custom_partitioner()
                && !self.job.spec.extension.has_sort_keys() =>
            {
                Err("the job's partitioner may send a key's values to several reducers")
            }
            None => Ok(list_all_counts()),
        }
    }
}
