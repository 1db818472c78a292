use std::{collections::BTreeMap, fmt::Debug};

use fastrand::Rng;

use super::*;
use crate::util::buffer::Buffer;

fn encode_value<W: Writable>(value: W) -> Vec<u8> {
    let mut out = Buffer::default();
    value.encode(&mut out, Slot::WHOLE);
    out.to_vec()
}

fn hash_value<W: Writable>(value: W) -> i32 {
    W::SCHEMA.hash(&encode_value(value), usize::MAX)
}

#[test]
fn hashes_match_hadoop() {
    let texts = ["", "a", "hello--a.txt", "é", "中文", "😀"].map(|text| hash_value(String::from(text)));
    assert_eq!(texts, [1, 128, 303_419_186, -1017, 16_892_895, 350_296]);
    assert_eq!([hash_value(-5_i32), hash_value(i32::MIN), hash_value(4_294_967_298_i64)], [-5, i32::MIN, 2]);
    assert_eq!(
        [hash_value(true), hash_value(1.0_f32), hash_value(Descending(String::from("a")))],
        [0, 0x3f80_0000, 128]
    );
}

#[test]
fn all_nans_are_equal_and_sort_last() {
    assert_eq!(encode_value(f64::NAN), encode_value(-f64::from_bits(0x7ff8_0000_0000_0001)));
    assert_eq!(encode_value(f32::NAN), encode_value(-f32::NAN));
    assert!([f64::NEG_INFINITY, -0.0, 0.0, f64::INFINITY, -f64::NAN].map(encode_value).is_sorted_by(|a, b| a < b));
}

fn generate_text(rng: &mut Rng) -> Text {
    (0..rng.usize(0..4)).map(|_| rng.choice(['\0', '\u{1}', '\u{2}', 'é']).unwrap()).collect()
}

fn assert_order_and_round_trip<W: Writable + Clone + Debug + PartialOrd>(mut generate: impl FnMut(&mut Rng) -> W) {
    let mut rng = Rng::with_seed(3);
    for _ in 0..4000 {
        let (a, b) = (generate(&mut rng), generate(&mut rng));
        let bytes = encode_value(a.clone());
        assert_eq!(bytes.partial_cmp(&encode_value(b.clone())), a.partial_cmp(&b), "{a:?} {b:?}");
        // SAFETY: `bytes` are the encoding of `a`.
        assert_eq!(<W as Writable>::into_owned(unsafe { decode::<W>(&bytes) }), a);
        let mut rest = &bytes[..];
        assert!(W::SCHEMA.skip(&mut rest, Slot::WHOLE, true).is_some() && rest.is_empty(), "{a:?}");
    }
}

#[test]
fn encoding_preserves_order_and_round_trips() {
    let generate_number = |rng: &mut Rng| rng.i64(-1..=1) << 62;
    let generate_list = |rng: &mut Rng| (0..rng.usize(..3)).map(|_| generate_text(rng)).collect::<Vec<_>>();
    assert_order_and_round_trip(|r| {
        (generate_text(r), generate_number(r), f64::from(r.i8(-2..=2)) / 3.0, generate_text(r))
    });
    assert_order_and_round_trip(|r| {
        (Descending(generate_text(r)), r.bool(), Descending(f32::from(r.i8(-2..=2))), Descending(generate_text(r)))
    });
    assert_order_and_round_trip(|r| {
        Descending((r.bool().then(|| generate_text(r)), Descending(generate_list(r)), generate_text(r).into_bytes()))
    });
    assert_order_and_round_trip(|r| {
        (generate_list(r).into_iter().map(|key| (key, generate_number(r))).collect::<BTreeMap<_, _>>(), r.u32(..2))
    });
}

#[test]
fn validated_bytes_decode_to_utf8() {
    type NestedKey = (Descending<Text>, Vec<Option<Text>>, Text);
    let (mut rng, mut valid_count) = (Rng::with_seed(4), 0);
    for _ in 0..200_000 {
        let bytes: Vec<u8> = (0..rng.usize(..9)).map(|_| *rng.choice(b"\0\0\x01\xfe\xff\xffa").unwrap()).collect();
        if NestedKey::SCHEMA.skip(&mut &bytes[..], Slot::WHOLE, true).is_some() {
            // SAFETY: `bytes` have passed the validation.
            let (first, items, last) = unsafe { decode::<NestedKey>(&bytes) };
            let mut texts = items.into_iter().flatten().chain([first.0, last]);
            assert!(texts.all(|text| str::from_utf8(text.as_bytes()).is_ok()));
            valid_count += 1;
        }
    }
    assert!(valid_count > 1000);
}
