use super::{fields::Fields, tag, writer::write_ordinal};
use crate::{
    api::hash_partition,
    record::{Bytes, Descending, Encode, Schema, Slot, Text, Writable},
    util::buffer::Buffer,
};

fn read_fields<W: Writable>(mut line: &[u8]) -> Option<Vec<u8>> {
    let mut encoded_bytes = Buffer::default();
    Fields::from_schema(W::SCHEMA).read(&mut line, &mut encoded_bytes).map(|()| encoded_bytes.to_vec())
}

#[test]
fn fields_round_trip_any_bytes_and_preserve_sort_order() {
    type NestedKey = ((Text, i32, ()), (f64, Text), u64, (Descending<Text>, Option<Bytes>, Vec<bool>), Text);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut generate_key = || {
        let letters = ['\0', '\u{1}', '\t', '\n', '\r', '\u{1f}', ' ', '@', '\\', 'é'];
        let mut generate_text = || (0..rng.usize(0..3)).map(|_| rng.choice(letters).unwrap()).collect::<String>();
        let (first_text, inner_text, last_text) = (generate_text(), generate_text(), generate_text());
        let other_fields = (
            Descending(generate_text()),
            Some(generate_text().into_bytes()).filter(|bytes| bytes.len() != 1),
            vec![true; inner_text.len()],
        );
        let key: NestedKey = (
            (first_text, rng.i32(-1..=1), ()),
            (f64::from(rng.i8(-1..=1)), inner_text),
            rng.u64(..2) << 40,
            other_fields,
            last_text,
        );
        let (mut encoded_bytes, mut key_line, mut value_line) =
            (Buffer::default(), Buffer::default(), Buffer::default());
        Encode::<NestedKey>::encode(key, &mut encoded_bytes, Slot::WHOLE);
        Fields::from_schema(NestedKey::SCHEMA).write(&encoded_bytes, true, &mut key_line);
        Fields::from_schema(NestedKey::SCHEMA).write(&encoded_bytes, false, &mut value_line);
        assert!(!key_line.contains(&b'\n') && !key_line.contains(&b'\r'));
        assert_eq!(read_fields::<NestedKey>(&key_line).unwrap(), *encoded_bytes);
        assert_eq!(read_fields::<NestedKey>(&value_line).unwrap(), *encoded_bytes);
        (encoded_bytes.to_vec(), key_line.to_vec())
    };
    let mut keys: Vec<_> = (0..3000).map(|_| generate_key()).collect();
    keys.sort();
    assert!(keys.is_sorted_by_key(|(_, line)| line));
}

#[test]
fn invalid_fields_are_rejected() {
    for text in [&b"\xff\t"[..], b"\xc3\t", b"\x1f\t", b"\x1f~\t", b"\x1f@\xff\t", b"no end"] {
        assert_eq!(read_fields::<Text>(text), None, "{text:?}");
    }
    for number in ["\t", "g\t", "-1\t", "123456789\t"] {
        assert_eq!(read_fields::<u32>(number.as_bytes()), None, "{number:?}");
    }
}

#[test]
fn hadoop_hashes_a_tag_to_its_partition() {
    for reducer_count in [2, 3, 31, 1000, 65_535] {
        let tags: Vec<_> = (0..reducer_count).map(|partition| tag::encode(partition, reducer_count)).collect();
        assert!(tags.is_sorted());
        for (partition, tag) in tags.into_iter().enumerate() {
            assert_eq!(hash_partition(Schema::Text.hash(&tag, 1), reducer_count), partition);
            assert_eq!(tag::decode(tag, reducer_count), Some(partition));
        }
    }
}

#[test]
fn ordinals_sort_as_numbers() {
    let texts = [0, 1, 9, 10, 15, 16, 255, 256, u64::MAX].map(|number| {
        let mut text = Buffer::default();
        write_ordinal(number, &mut text);
        text.to_vec()
    });
    assert!(texts.is_sorted_by(|previous, next| previous < next));
}
