use super::{WritableClass::*, *};
use crate::sequence_file::WritableValue;

/// Returns boundary values for `class`.
pub(super) fn create_samples(class: WritableClass) -> Vec<WritableValue<'static>> {
    let create_integers = |bit_count: u32| {
        let powers = (0..bit_count).flat_map(|shift| [(1 << shift) - 1, -(1 << shift)]);
        powers.chain([-112, -113, -120, -121]).map(WritableValue::Integer).collect()
    };
    match class {
        Text => ["", "a b", "北京😀"].map(WritableValue::Text).to_vec(),
        BytesWritable => [&b""[..], b"\0\xff", &[7; 300]].map(WritableValue::Bytes).to_vec(),
        IntWritable | VIntWritable => create_integers(32),
        LongWritable | VLongWritable => create_integers(64),
        ShortWritable => create_integers(16),
        ByteWritable => create_integers(8),
        FloatWritable => [0.0, -0.0, 1.5, -0.1].map(WritableValue::Float).to_vec(),
        DoubleWritable => [0.0, -0.0, 1.5, -0.1].map(WritableValue::Double).to_vec(),
        BooleanWritable => [false, true].map(WritableValue::Boolean).to_vec(),
        NullWritable => vec![WritableValue::Null],
    }
}

pub(super) fn encode_value(class: WritableClass, value: WritableValue) -> Vec<u8> {
    let mut bytes = Vec::new();
    class.encode(value, &mut bytes).unwrap();
    bytes
}

#[test]
fn decode_rejects_truncated_and_trailing_bytes() {
    for class in WritableClass::ALL {
        assert_eq!(WritableClass::from_class_name(&class.class_name()), Some(class));
        for value in create_samples(class) {
            let bytes = encode_value(class, value);
            assert_eq!(class.decode(&bytes).unwrap(), value);
            assert!(class.decode(&[&bytes[..], &[0]].concat()).is_err(), "{class:?} {value:?}");
            assert!((0..bytes.len()).all(|len| class.decode(&bytes[..len]).is_err()), "{class:?} {value:?}");
        }
    }
}

#[test]
fn varint_encoding_matches_hadoop() {
    for (number, bytes) in [(127, &b"\x7f"[..]), (128, b"\x8f\x80"), (-112, b"\x90"), (-113, b"\x87\x70")] {
        assert_eq!(encode_value(VLongWritable, WritableValue::Integer(number)), bytes);
    }
}

#[test]
fn unrepresentable_value_is_an_error() {
    for (class, value, message) in [
        (IntWritable, WritableValue::Integer(1 << 31), "2147483648 is out of range for IntWritable"),
        (VLongWritable, WritableValue::Integer(1 << 63), "9223372036854775808 is out of range for VLongWritable"),
        (ByteWritable, WritableValue::Integer(-129), "-129 is out of range for ByteWritable"),
        (FloatWritable, WritableValue::Double(0.1), "FloatWritable cannot represent an f64"),
        (LongWritable, WritableValue::Text("1"), "LongWritable cannot represent text"),
    ] {
        let mut bytes = Vec::new();
        assert_eq!(class.encode(value, &mut bytes).unwrap_err().to_string(), message);
        assert!(bytes.is_empty());
    }
    assert!(VIntWritable.decode(&encode_value(VLongWritable, WritableValue::Integer(1 << 31))).is_err());
}

#[test]
fn invalid_utf8_text_decodes_as_bytes() {
    assert!(Text.decode(b"\x02a\xff").is_err());
    assert_eq!(decode_text_bytes(b"\x02a\xff").unwrap(), b"a\xff");
}
