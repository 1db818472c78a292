//! The trait through which a job that runs external programs adapts `--trace`, `--report` and `--check`.

use crate::record::Writable;

/// Describes a job whose mapper and reducer pipe their records as text to external programs, as in Hadoop Streaming.
/// `K` and `V` are the map output types. Set it with [`Job::extension`](crate::Job::extension).
///
/// It affects only `--trace`, `--report` and `--check`, never the job's output. Each default describes a job in Rust.
pub trait JobExtension<K: Writable, V: Writable>: Send + Sync + 'static {
    /// Whether output is asynchronous: a record may be written after later input has been passed to the program. The
    /// trace and the report then attribute output to a whole task, instead of to the most recent line or key.
    const ASYNCHRONOUS_OUTPUT: bool = false;

    /// Whether each task starts a process. `--check` then executes fewer runs.
    const PROCESS_PER_TASK: bool = false;

    /// Whether the reducer reads sorted records and detects the group boundaries itself. `--check` then infers the
    /// groups from the partitioner, and tolerates output lines that follow the order of the values.
    const UNGROUPED_REDUCE: bool = false;

    /// Whether `--check` always runs as `--check=strict`.
    const STRICT_CHECK: bool = false;

    /// Whether `K` encodes only a sort order, and the program's key is stored in `V`. Records are then displayed with
    /// [`Self::get_text_record`], and a [`ValuePartitioner`](crate::ValuePartitioner) must read only the program's key.
    const SORT_KEYS: bool = false;

    /// Returns the key and the value that the program wrote for a shuffle record.
    fn get_text_record<'a>(key: K::Ref<'a>, value: V::Ref<'a>) -> (&'a [u8], &'a [u8]);

    /// Returns the separator of the key's fields, if the key has several and the partitioner hashes all of them. A
    /// reducer that groups by the first field then has [`Defect::PartitionsByWholeKey`].
    fn get_hashed_field_separator(&self) -> Option<&[u8]> {
        None
    }

    /// Returns the delimiters that can separate the fields of a program's key, or its key from its value. `--trace-key`
    /// uses them to match a key's leading fields, and the report to match output lines with keys. The default is a tab.
    fn get_field_separators(&self) -> Vec<String> {
        vec!["\t".into()]
    }

    /// Returns the fix that `--check` prints for `defect`, or `None` for the fix that applies to Rust.
    fn get_advice(&self, _defect: Defect) -> Option<&'static str> {
        None
    }
}

/// The likely cause of a failed `--check`, where the fix depends on the job's programming language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Defect {
    /// The output differs between identical runs.
    Nondeterminism,
    /// The output depends on the order of a key's values.
    DependsOnValueOrder,
    /// The mapper fails if a file has several splits.
    FailsOnSplit,
    /// The mapper writes fewer records if a file has several splits.
    DropsRecordPerSplit,
    /// The mapper writes the same number of records, but with different contents, if a file has several splits.
    KeepsStateAcrossRecords,
    /// The mapper writes more records if a file has several splits.
    AggregatesPerSplit,
    /// The reducer processes its first key differently from the others.
    MishandlesFirstKey,
    /// The reducer processes its last key differently from the others.
    MishandlesLastKey,
    /// The reducer never writes its last key.
    DropsLastKey,
    /// Each reducer writes a total or a top N for its own partition, instead of a global one.
    AggregatesPerReducer,
    /// Each reducer ranks the keys of its own partition from 1, instead of globally.
    RanksPerReducer,
    /// The reducer's output for a key depends on its earlier keys.
    KeepsStateAcrossKeys,
    /// The reducer groups by the first field of the key, while the partitioner hashes the whole key.
    PartitionsByWholeKey,
}
