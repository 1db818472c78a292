//! Parses the names of text encodings.

use anyhow::{Result, bail};
use encoding_rs::{
    BIG5, EUC_KR, Encoding, GB18030, GBK, MACINTOSH, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_874, X_USER_DEFINED,
};

/// Parses the value of `--encoding`: a WHATWG label, or a Windows, Java or Python encoding name.
///
/// WHATWG maps some labels to an encoding that the name does not suggest. They would corrupt text, and are rejected.
pub fn parse_encoding(label: &str) -> Result<&'static Encoding> {
    let label = label.trim().to_ascii_lowercase();
    let normalized_label = label.replace(['-', '_', ' '], "");
    // A Windows code page is a number with an optional prefix.
    let code_page = ["cp", "ms", "windows", "xwindows"].iter().find_map(|prefix| normalized_label.strip_prefix(prefix));
    let encoding = match code_page.unwrap_or(&normalized_label) {
        "ascii" | "usascii" | "ansix3.41968" => {
            bail!("use utf-8, which includes ASCII, or latin1 for Western European text with one byte per character")
        }
        "utf16" | "unicode" | "csunicode" | "ucs2" | "iso10646ucs2" => {
            bail!("ambiguous byte order; use utf-16le or utf-16be (a byte-order mark overrides either)")
        }
        "utf32" | "utf32le" | "utf32be" | "ucs4" => bail!("UTF-32 is not supported; convert the text to utf-8 first"),
        "65001" | "utf8sig" => Some(UTF_8),
        "1200" | "utf16le" => Some(UTF_16LE),
        "1201" | "utf16be" => Some(UTF_16BE),
        "874" => Some(WINDOWS_874),
        "932" => Some(SHIFT_JIS),
        "936" | "euccn" => Some(GBK),
        "949" | "uhc" => Some(EUC_KR),
        "950" => Some(BIG5),
        "54936" => Some(GB18030),
        "macroman" => Some(MACINTOSH),
        _ => [&label, &label.replace('_', "-"), &normalized_label]
            .into_iter()
            .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())),
    };
    match encoding {
        Some(encoding) if encoding != X_USER_DEFINED => Ok(encoding),
        _ => bail!("unknown encoding; try utf-8, utf-16le, gbk, big5, shift_jis or latin1"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn platform_aliases_are_recognized() {
        for (labels, name) in [
            ("cp936 CP-936 ms936 windows-936 gb2312 EUC_CN", "GBK"),
            ("cp932 MS932 sjis shift-jis windows-31j", "Shift_JIS"),
            ("cp949 euc_kr", "EUC-KR"),
            ("cp950 x-windows-950", "Big5"),
            ("latin-1 latin_1 ISO8859_1 cp1252", "windows-1252"),
            ("utf8 utf_8 utf-8-sig cp65001", "UTF-8"),
            ("utf-16-be UTF16BE", "UTF-16BE"),
        ] {
            for label in labels.split(' ') {
                assert_eq!(parse_encoding(label).unwrap().name(), name, "{label}");
            }
        }
    }

    #[test]
    fn ambiguous_label_is_rejected_with_suggestions() {
        for (labels, suggestion) in
            [("ascii US-ASCII ANSI_X3.4-1968", "utf-8"), ("UTF-16 utf16 ucs-2 unicode", "utf-16be")]
        {
            for label in labels.split(' ') {
                assert!(parse_encoding(label).unwrap_err().to_string().contains(suggestion), "{label}");
            }
        }
    }
}
