//! Formats floating-point numbers like Java's `toString`: `3.0`, `0.001`, `1.0E-4`, `1.0E7`, `Infinity`.

use std::fmt::UpperExp;

use super::TextSink;

pub(super) fn write<F: zmij::Float + UpperExp + Into<f64> + Copy>(out: &mut (impl TextSink + ?Sized), number: F) {
    let value: f64 = number.into();
    if value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        return out.text(zmij::Buffer::new().format_finite(number));
    }
    if !value.is_finite() {
        let infinity = if value > 0.0 { "Infinity" } else { "-Infinity" };
        return out.text(if value.is_nan() { "NaN" } else { infinity });
    }
    // zmij positions the decimal point differently from Java, but `format!` would make `page-rank` 10% slower.
    let mut buffer = zmij::Buffer::new();
    let shortest_text = buffer.format_finite(number).trim_start_matches('-');
    let (mantissa, exponent) = shortest_text.split_once('e').unwrap_or((shortest_text, "0"));
    let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent: i32 = exponent.parse().expect("the exponent is a number");
    let ((first, rest), fraction) = if integer_part == "0" {
        let digits = fraction.trim_start_matches('0');
        exponent -= (fraction.len() - digits.len() + 1) as i32;
        (digits.split_at(1), "")
    } else {
        exponent += integer_part.len() as i32 - 1;
        (integer_part.split_at(1), fraction.trim_end_matches('0'))
    };
    let rest = if fraction.is_empty() { rest.trim_end_matches('0') } else { rest };
    if rest.is_empty() && fraction.is_empty() {
        // Java prints at least two digits, and the second is the nearest, which need not be 0.
        return out.text(&format!("{number:.1E}"));
    }
    for part in [if value < 0.0 { "-" } else { "" }, first, ".", rest, fraction, "E"] {
        out.text(part);
    }
    out.integer(exponent < 0, exponent.unsigned_abs().into());
}

#[cfg(test)]
mod tests {
    use crate::{record::text::ToText, util::buffer::Buffer};

    fn format_number(number: impl ToText) -> String {
        let mut out = Buffer::default();
        number.write_to(&mut out);
        String::from_utf8(out.to_vec()).unwrap()
    }

    #[test]
    fn format_matches_java() {
        let doubles = [3.0, -0.0, 0.001, 0.0001, 9_999_999.5, 1e7, -1.25e16, 5e-324, f64::NEG_INFINITY, f64::NAN];
        let expected = "3.0 -0.0 0.001 1.0E-4 9999999.5 1.0E7 -1.25E16 4.9E-324 -Infinity NaN";
        assert_eq!(doubles.map(format_number).join(" "), expected);
        assert_eq!([0.1_f32, 0.001, 1e10, 1e-45].map(format_number).join(" "), "0.1 0.001 1.0E10 1.4E-45");
    }

    #[test]
    fn formatting_round_trips() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let number = rng.f64() * 10_f64.powi(rng.i32(-12..12));
            assert_eq!(format_number(number).parse::<f64>().unwrap(), number);
        }
    }

    #[test]
    fn scientific_notation_is_normalized_and_shortest() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let digits = rng.i32(-999_999..=999_999) >> rng.u32(..20);
            let text = format!("{digits}e{}", rng.i32(-25..25));
            let (double, float): (f64, f32) = (text.parse().unwrap(), text.parse().unwrap());
            if double != 0.0 && !(1e-3..1e7).contains(&double.abs()) {
                let std_text = format!("{double:E}");
                let expected = if std_text.contains('.') { std_text } else { std_text.replace('E', ".0E") };
                assert_eq!([format_number(double), format_number(float)], [&*expected; 2]);
            }
        }
    }
}
