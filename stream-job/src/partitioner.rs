//! Equivalents of Hadoop's `HashPartitioner` and `KeyFieldBasedPartitioner`.

use mr_core::{Bytes, Configuration, Context, Partitioner, RawStr, RawText, Result, ValuePartitioner};

use crate::{classes, java, key_fields::KeyFieldHelper, writable};

/// The hash function that assigns a key to a partition.
pub enum KeyHash {
    /// The key's bytes, by `HashPartitioner`.
    Text,
    /// The key's numeric value, by `HashPartitioner` in a job without a mapper, whose keys are byte offsets.
    Offset,
    /// The key as a Java string, by `KeyFieldBasedPartitioner` with no options.
    String,
    /// The key ranges that the `-k` options select, by `KeyFieldBasedPartitioner`.
    KeyFields(KeyFieldHelper),
}

impl KeyHash {
    pub fn from_class(class: &str, conf: &Configuration) -> Result<Self> {
        const OPTIONS_KEY: &str = "mapreduce.partition.keypartitioner.options";
        const FIELD_COUNT_KEY: &str = "num.key.fields.for.partition";
        if !classes::resolve_class(
            "-partitioner",
            class,
            &[("HashPartitioner", false), ("KeyFieldBasedPartitioner", true)],
        )? {
            for key in [OPTIONS_KEY, FIELD_COUNT_KEY].into_iter().filter(|key| conf.get(key).is_some()) {
                log::warn!(
                    "{key} has no effect without -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
                );
            }
            return Ok(Self::Text);
        }
        let options = match conf.parse::<u32>(FIELD_COUNT_KEY)? {
            Some(0) => String::new(),
            Some(count) => format!("-k1,{count}"),
            None => conf.get(OPTIONS_KEY).unwrap_or_default().into(),
        };
        Ok(KeyFieldHelper::new(&options, conf).context(OPTIONS_KEY)?.map_or(Self::String, Self::KeyFields))
    }

    fn hash_key(&self, key: &[u8]) -> i32 {
        let hash_bytes =
            |initial_hash, bytes: &[u8]| java::hash(initial_hash, bytes.iter().map(|byte| byte.cast_signed()));
        match self {
            Self::Text => hash_bytes(1, key),
            Self::Offset => java::decode(key).parse::<u64>().expect("the key is an offset") as i32,
            Self::String => java::hash(0, java::decode(key).encode_utf16()),
            Self::KeyFields(helper) => {
                let text = java::decode(key);
                let ranges = helper.specs.iter().filter_map(|spec| helper.find_range(text.as_bytes(), spec));
                ranges.fold(0, |hash, range| hash_bytes(hash, &text.as_bytes()[range]))
            }
        }
    }
}

fn select_partition(hash: i32, reducer_count: usize) -> usize {
    (hash & i32::MAX) as usize % reducer_count
}

/// `HashPartitioner` for keys in the natural order of their Writable class, whose sort keys encode that class.
pub struct WritableHash;

impl ValuePartitioner<Bytes, (RawText, RawText)> for WritableHash {
    fn partition(&self, sort_key: &[u8], _: (RawStr, RawStr), reducer_count: usize) -> usize {
        select_partition(writable::hash_sort_key(sort_key), reducer_count)
    }

    fn is_plain_hash(&self) -> bool {
        true
    }
}

impl Partitioner<RawText> for KeyHash {
    fn partition(&self, key: RawStr, reducer_count: usize) -> usize {
        select_partition(self.hash_key(key.0), reducer_count)
    }

    fn is_plain_hash(&self) -> bool {
        !matches!(self, Self::KeyFields(_))
    }
}

/// In a job with a comparator, the script's key is stored in the shuffle value.
impl ValuePartitioner<Bytes, (RawText, RawText)> for KeyHash {
    fn partition(&self, _sort_key: &[u8], (key, _): (RawStr, RawStr), reducer_count: usize) -> usize {
        Partitioner::partition(self, key, reducer_count)
    }

    fn is_plain_hash(&self) -> bool {
        Partitioner::is_plain_hash(self)
    }
}
