//! The number format of ranks and scores.

use mr_core::{TextSink, ToText};

/// Prints six decimals, or more if a small number needs them for six significant digits.
pub struct Decimal(pub f64);

impl ToText for Decimal {
    fn write_to(self, out: &mut impl TextSink) {
        let Decimal(number) = self;
        // This is the exponent after rounding: with six significant digits, 0.09999995 becomes 0.100000.
        let exponent = if number == 0.0 { 0 } else { (number.abs() / 0.999_999_5).log10().floor() as i32 };
        let decimal_count = (5 - exponent).max(6) as usize;
        out.write(format_args!("{number:.decimal_count$}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_numbers_keep_six_significant_digits() {
        for (number, expected) in [
            (0.0, "0.000000"),
            (12.5, "12.500000"),
            (18.0 / 37.0, "0.486486"),
            (0.1, "0.100000"),
            (0.099999999, "0.100000"),
            (0.0999999, "0.0999999"),
            (0.0099999999, "0.0100000"),
            (0.012345678, "0.0123457"),
            (1.0 / 2_100_000.0, "0.000000476190"),
        ] {
            let mut text = String::new();
            text.write(Decimal(number));
            assert_eq!(text, expected);
        }
    }
}
