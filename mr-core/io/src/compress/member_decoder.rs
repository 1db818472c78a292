//! The interface that each compression format implements for one member of a stream.

use std::io::{self, BufRead, ErrorKind};

use super::make_corruption_error;

/// Decodes one member at a time of one format.
pub(super) trait MemberDecoder: Send {
    /// Initializes the decoder for a new member. May consume its header.
    fn start(&mut self, input: &mut dyn BufRead) -> io::Result<()>;

    /// Decodes some more of the member. `out` is not empty.
    fn advance(&mut self, input: &mut dyn BufRead, out: &mut [u8]) -> io::Result<Progress>;

    /// Skips any padding after a member, and returns whether another member follows.
    fn has_next_member(&mut self, input: &mut dyn BufRead) -> io::Result<bool> {
        has_data_after_padding(input)
    }
}

pub(super) struct Progress {
    pub written_len: usize,
    pub is_member_end: bool,
}

/// Skips trailing zero padding, as in the last block of a tape or disk, and returns whether input remains. Data after
/// padding is an error.
pub(super) fn has_data_after_padding(input: &mut dyn BufRead) -> io::Result<bool> {
    let has_padding = skip_zeros(input)?;
    let has_more_input = !input.fill_buf()?.is_empty();
    if has_padding && has_more_input {
        Err(make_corruption_error("unexpected data after zero padding"))
    } else {
        Ok(has_more_input)
    }
}

/// Consumes the `read_len` bytes that one call of a library's decoder read. A call that made no progress means
/// truncated input.
pub(super) fn record_progress(
    input: &mut dyn BufRead,
    read_len: usize,
    written_len: usize,
    is_member_end: bool,
) -> io::Result<Progress> {
    if read_len == 0 && written_len == 0 && !is_member_end {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    input.consume(read_len);
    Ok(Progress { written_len, is_member_end })
}

/// Consumes leading zero bytes, and returns whether there were any.
pub(super) fn skip_zeros(input: &mut dyn BufRead) -> io::Result<bool> {
    let mut has_skipped_zeros = false;
    loop {
        let zero_count = input.fill_buf()?.iter().take_while(|&&byte| byte == 0).count();
        if zero_count == 0 {
            return Ok(has_skipped_zeros);
        }
        input.consume(zero_count);
        has_skipped_zeros = true;
    }
}
