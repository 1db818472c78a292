//! Notes for raw lines that are read correctly here, and that Hadoop would misread.

use std::sync::{
    Arc,
    atomic::{AtomicU8, Ordering::Relaxed},
};

use mr_io::compress::CompressedFormat;

/// Logs each note once for each input format, for the first file that needs it.
#[derive(Clone, Default)]
pub(super) struct HadoopNotes {
    /// One bit for each [`Topic`].
    logged_topics: Arc<AtomicU8>,
}

#[derive(Clone, Copy)]
enum Topic {
    Compression,
    Utf16,
    ByteOrderMark,
}

impl HadoopNotes {
    /// Hadoop selects one of its own codecs by the suffix alone.
    pub fn log_compression(&self, file_name: &str, compression: CompressedFormat) {
        let is_hadoop_codec = matches!(compression, CompressedFormat::Codec(_));
        if is_hadoop_codec && CompressedFormat::from_suffix(file_name) == Some(compression) {
            return;
        }
        if self.mark_topic_logged(Topic::Compression) {
            let suffix = compression.suffix();
            let reason = match is_hadoop_codec {
                true => format!("Hadoop selects the codec by the suffix, so name the file *.{suffix}"),
                false => "Hadoop has no codec for this format, so recompress the file with gzip".to_owned(),
            };
            log::warn!("{file_name} is decompressed as .{suffix} here, but would not be on a cluster: {reason}");
        }
    }

    pub fn log_utf16(&self, file_name: &str) {
        if self.mark_topic_logged(Topic::Utf16) {
            log::warn!(
                "{file_name} starts with a UTF-16 byte-order mark, and is decoded to UTF-8 here; a cluster would not \
                 decode it, so convert it with iconv -f UTF-16 -t UTF-8"
            );
        }
    }

    pub fn log_removed_byte_order_mark(&self, file_name: &str) {
        if self.mark_topic_logged(Topic::ByteOrderMark) {
            log::warn!(
                "{file_name} has a byte-order mark at the start of a later line, which is removed here; \
                 a cluster would remove only the one at the start of the file"
            );
        }
    }

    /// Returns `true` once for each topic. `--check` disables notes during its runs, which must not count.
    fn mark_topic_logged(&self, topic: Topic) -> bool {
        let bit = 1 << topic as u8;
        log::log_enabled!(log::Level::Warn) && self.logged_topics.fetch_or(bit, Relaxed) & bit == 0
    }
}
