//! Identifies the format of a binary file. `head` is always the file's first 8 KiB, decompressed but not decoded.

use infer::MatcherType;

use crate::sequence_file::is_sequence_file;

/// The error message for a line whose bytes are invalid in the encoding.
pub const UNDECODABLE_LINE_MESSAGE: &str = "cannot decode the text: it is corrupt or in another encoding; --encoding, \
                                            such as gbk or latin1, applies to every file without a byte-order mark";

/// Common data warehouse formats that the `infer` crate does not detect.
const DATA_FORMATS: [(&[u8], &str); 7] = [
    (b"PAR1\x15", "Parquet"),
    (b"Obj\x01\x02\x16avro.", "Avro"),
    (b"Obj\x01\x04\x14avro.", "Avro"),
    (b"Obj\x01\x04\x16avro.", "Avro"),
    (b"ARROW1\0\0", "Arrow"),
    (b"\xff\xfe\0\0", "UTF-32, which must be converted to UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32, which must be converted to UTF-8"),
];

/// Signatures that also start ordinary words, and so count only in a file that has NULs.
const AMBIGUOUS_DATA_FORMATS: [(&[u8], &str); 3] = [(b"PAR1", "Parquet"), (b"ORC", "ORC"), (b"Obj\x01", "Avro")];

/// The suffixes of the formats whose signatures no text starts with. `BM`, `MZ` or `GIF` may well start a text.
const UNAMBIGUOUS_EXTENSIONS: [&str; 15] =
    ["zip", "docx", "xlsx", "pptx", "odt", "ods", "odp", "epub", "7z", "rar", "png", "jpg", "elf", "wasm", "xz"];

/// Whether `head` has an unambiguous binary signature, regardless of NUL bytes and of `--encoding`.
pub fn is_binary(head: &[u8]) -> bool {
    is_sequence_file(head)
        || find_data_format(head, &DATA_FORMATS).is_some()
        || starts_with_pdf_line(head)
        || starts_with_tar_header(head)
        || infer::get(head).is_some_and(|kind| UNAMBIGUOUS_EXTENSIONS.contains(&kind.extension()))
}

/// The name of the file's binary format, such as `PNG (image/png)`, if it has a known one.
fn describe_binary_format(head: &[u8]) -> Option<String> {
    if is_sequence_file(head) {
        return Some("Hadoop SequenceFile".to_owned());
    }
    if starts_with_tar_header(head) {
        return Some("TAR (application/x-tar)".to_owned());
    }
    // A single NUL is not enough to classify a text that starts with `BM` as an image.
    if !is_binary(head) && memchr::memchr_iter(0, head).nth(1).is_none() {
        return None;
    }
    if let Some(name) = find_data_format(head, &DATA_FORMATS).or(find_data_format(head, &AMBIGUOUS_DATA_FORMATS)) {
        return Some(name.to_owned());
    }
    let kind = infer::get(head).filter(|kind| kind.matcher_type() != MatcherType::Text)?;
    Some(format!("{} ({})", kind.extension().to_uppercase(), kind.mime_type()))
}

/// The name of the file's binary format, for a reader whose lines may contain NULs and invalid UTF-8.
///
/// A signature that may also start a text, such as `BM`, counts only if `head` is invalid UTF-8.
pub fn identify_container(head: &[u8]) -> Option<String> {
    let format = describe_binary_format(head).filter(|_| is_binary(head) || !is_utf8_prefix(head));
    format.or_else(|| {
        is_utf16_without_bom(head).then(|| "UTF-16 without a byte-order mark; convert it with iconv".into())
    })
}

/// Whether `head` has no byte-order mark, but is lines of mostly ASCII characters when it is read as UTF-16.
fn is_utf16_without_bom(head: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(head).is_none()
        && [u16::from_le_bytes, u16::from_be_bytes].iter().any(|decode| {
            let iter_code_units = || head.as_chunks().0.iter().map(|&bytes| decode(bytes));
            let ascii_count = iter_code_units().filter(|unit| (1..0x80).contains(unit)).count();
            iter_code_units().any(|unit| unit == u16::from(b'\n')) && 2 * ascii_count > iter_code_units().len()
        })
}

/// Whether `head` is valid UTF-8, except perhaps for a truncated last character.
pub fn is_utf8_prefix(head: &[u8]) -> bool {
    !str::from_utf8(head).is_err_and(|error| error.error_len().is_some())
}

/// Returns the error message for a binary file: its format if known, otherwise how to read it as UTF-16.
pub fn format_binary_file_error(head: &[u8]) -> String {
    match describe_binary_format(head) {
        Some(format) => format!("it is not text: its format is {format}"),
        None => "it is not text: it has a NUL in its first 8 KiB. If it is UTF-16, use --encoding utf-16le or \
                 utf-16be, which applies to every file without a byte-order mark"
            .to_owned(),
    }
}

fn find_data_format(head: &[u8], formats: &[(&[u8], &'static str)]) -> Option<&'static str> {
    formats.iter().find(|(signature, _)| head.starts_with(signature)).map(|&(_, name)| name)
}

/// Verifies the header's checksum, since the oldest tar format has no signature.
fn starts_with_tar_header(head: &[u8]) -> bool {
    const CHECKSUM_FIELD: std::ops::Range<usize> = 148..156;
    let Some(header) = head.first_chunk::<512>().filter(|header| header.ends_with(&[0])) else { return false };
    let digits = str::from_utf8(&header[CHECKSUM_FIELD]).unwrap_or_default().trim_matches([' ', '\0']);
    let sum_bytes = |bytes: &[u8]| bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>();
    // The sum counts the checksum field as spaces.
    u32::from_str_radix(digits, 8) == Ok(sum_bytes(header) - sum_bytes(&header[CHECKSUM_FIELD]) + sum_bytes(&[b' '; 8]))
}

/// A PDF may be entirely printable. Its first line has only the version, which distinguishes it from text about PDF.
fn starts_with_pdf_line(head: &[u8]) -> bool {
    let Some([b'1'..=b'9', b'.', b'0'..=b'9', rest @ ..]) = head.strip_prefix(b"%PDF-") else { return false };
    matches!(rest.iter().find(|&&byte| byte != b' '), Some(b'\r' | b'\n' | b'%'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_with_binary_signature_prefix_is_not_binary() {
        let prefixes =
            "BM|MZ|GIF89a|ID3|SQLite|%!|%PDF-1.4 is|see %PDF-1.4\n|PAR1|ORC|SEQ|Obj\x01|PK|Rar!|{\\rtf1|fLaC|BC|䵂";
        for prefix in prefixes.split('|') {
            let text = format!("{prefix} café\x01北京\n").repeat(40);
            let utf16le_bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let utf16be_bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            let (gbk_bytes, ..) = encoding_rs::GBK.encode(&text);
            for head in [text.as_bytes(), &gbk_bytes, &utf16le_bytes, &utf16be_bytes] {
                assert!(!is_binary(head), "{prefix}");
            }
            assert_eq!(describe_binary_format(text.as_bytes()), None);
        }
    }

    #[test]
    fn signature_is_identified_with_any_trailing_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        for (signature, name) in [(&b"\x89PNG\r\n\x1a\n"[..], "PNG"), (b"PK\x03\x04", "ZIP"), (b"PAR1\x15", "Parquet")]
        {
            for len in 0..300 {
                let head: Vec<u8> = signature.iter().copied().chain((0..len).map(|_| random.u8(..))).collect();
                assert!(is_binary(&head) && format_binary_file_error(&head).contains(name), "{head:?}");
            }
        }
    }
}
