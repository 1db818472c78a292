//! The differences between Hadoop's two Java APIs that are visible in a job's splits and part files.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HadoopApi {
    /// `org.apache.hadoop.mapreduce`
    New,
    /// `org.apache.hadoop.mapred`
    Old,
}

impl HadoopApi {
    /// Whether `mapreduce.job.maps` caps the size of a split.
    pub fn uses_map_count_hint(self) -> bool {
        self == Self::Old
    }

    /// Whether a map-only job writes one part file for each split, instead of one for each input file.
    pub fn has_part_per_split(self) -> bool {
        self == Self::Old
    }

    /// Whether the main output is named `part-r-00000` or `part-m-00000`, instead of `part-00000`.
    pub fn has_task_kind_in_part_name(self) -> bool {
        self == Self::New
    }
}
