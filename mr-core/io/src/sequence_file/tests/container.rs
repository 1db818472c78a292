use fastrand::Rng;

use super::*;

const MAX_RECORD_LEN: usize = 1 << 20;

/// Runs of one byte keep an unoptimised bzip2 quick.
fn generate_records(random: &mut Rng, record_count: usize, max_len: usize) -> Vec<Record> {
    let mut generate_bytes = || vec![random.u8(..); random.usize(..=max_len) >> random.u32(..8)];
    (0..record_count).map(|_| (generate_bytes(), generate_bytes())).collect()
}

fn create_file(compression: Compression, records: &[Record]) -> Vec<u8> {
    write_records(Writer::new("Key", "Value", compression, 0), records)
}

#[test]
fn records_round_trip_in_every_layout() {
    let random = &mut Rng::with_seed(1);
    for (compression, (record_count, max_len)) in
        itertools::iproduct!(list_layouts(), [(0, 0), (3, 0), (100, 300), (25, 400_000)])
    {
        let records = generate_records(random, record_count, max_len);
        let file = create_file(compression, &records);
        let header = Header { key_class: "Key".into(), value_class: "Value".into(), compression };
        assert!(
            is_sequence_file(&file) && read_records(&file, MAX_RECORD_LEN).unwrap() == (header, records),
            "{compression:?} {record_count}"
        );
    }
}

#[test]
fn a_record_that_contains_the_sync_marker_is_an_error() {
    let mut random = Rng::with_seed(2);
    let mut generate_bytes = |len| std::iter::repeat_with(|| random.u8(..)).take(len).collect::<Vec<u8>>();
    let first_record = (vec![], generate_bytes(1_000_000));
    for compression in [None, Some((Codec::Lz4, CompressionType::Record)), Some((Codec::Lz4, CompressionType::Block))] {
        let header_len = create_file(compression, &[]).len();
        let header = create_file(compression, std::slice::from_ref(&first_record))[..header_len].to_vec();
        // LZ4 stores incompressible data as it is.
        let value = [generate_bytes(1000), header, generate_bytes(1000)].concat();
        let write_with_seed = |marker_seed| {
            let (mut writer, mut file) = (Writer::new("Key", "Value", compression, marker_seed), Vec::new());
            writer.append(&first_record.0, &first_record.1, &mut file)?;
            assert!(!file.is_empty(), "a full segment is written at once");
            writer.append(&[], &value, &mut file)?;
            writer.finish(&mut file)
        };
        assert!(write_with_seed(0).unwrap_err().to_string().contains("contains the sync marker"), "{compression:?}");
        write_with_seed(1).unwrap();
    }
}

/// The marker of version 0.1.0 is a hash of the header alone, so a file that holds such a file holds its own marker.
#[test]
fn file_with_sync_marker_in_records_is_read_completely() {
    let inner_file = create_file(None, &[(vec![1], vec![2; 200_000]), (vec![3], vec![4])]);
    let mut file = inner_file[..create_file(None, &[]).len()].to_vec();
    for _ in 0..2 {
        file.extend([inner_file.len() as i32, 0].map(i32::to_be_bytes).as_flattened());
        file.extend(&inner_file);
    }
    assert!(read_records(&file, MAX_RECORD_LEN).unwrap().1 == vec![(vec![], inner_file); 2]);
}

#[test]
fn truncation_is_an_error_except_at_record_boundary() {
    let records = generate_records(&mut Rng::with_seed(3), 4, 60);
    for compression in list_layouts() {
        let file = create_file(compression, &records);
        for len in 0..file.len() {
            match read_records(&file[..len], MAX_RECORD_LEN) {
                Ok((_, prefix)) => assert!(
                    records.starts_with(&prefix) && create_file(compression, &prefix).len() == len,
                    "{compression:?} {len}"
                ),
                Err(error) => assert!(error.to_string().contains("truncated or corrupt"), "{compression:?} {error}"),
            }
        }
    }
}

#[test]
fn corruption_does_not_panic_and_checksummed_blocks_return_no_wrong_record() {
    let random = &mut Rng::with_seed(4);
    for compression in list_layouts() {
        let records = generate_records(random, 5, 200);
        let original_file = create_file(compression, &records);
        let has_checksums = matches!(compression, Some((codec, CompressionType::Block)) if ![Codec::Snappy, Codec::Lz4].contains(&codec));
        let mut error_count = 0;
        for _ in 0..400 {
            let mut file = original_file.clone();
            for _ in 0..random.usize(1..4) {
                let random_byte = random.u8(..);
                file[random.usize(..original_file.len())] =
                    random.choice([0, 0x7f, 0x80, 0x8c, 0xff, random_byte]).unwrap();
            }
            match read_records(&file, MAX_RECORD_LEN) {
                Ok((_, actual)) => assert!(!has_checksums || actual == records, "{compression:?} {file:?}"),
                Err(_) => error_count += 1,
            }
        }
        assert!(error_count > 0, "{compression:?}");
    }
}

#[test]
fn mismatched_sync_marker_is_an_error() {
    let records = vec![(vec![1; 60_000], vec![2]); 3];
    for compression in list_layouts() {
        let mut file = create_file(compression, &records);
        let header_len = create_file(compression, &[]).len();
        file[header_len - 1] ^= 1;
        assert!(
            read_records(&file, MAX_RECORD_LEN).unwrap_err().to_string().contains("sync marker"),
            "{compression:?}"
        );
    }
}

#[test]
fn oversized_record_is_rejected() {
    for compression in list_layouts() {
        let file = create_file(compression, &[(vec![0; 1000], vec![0; 9000])]);
        assert!(read_records(&file, 10_000).is_ok(), "{compression:?}");
        assert!(read_records(&file, 9999).unwrap_err().to_string().contains("increase --memory"), "{compression:?}");
    }
    let oversized_block_file = create_file(Some((Codec::Zstd, CompressionType::Block)), &[(vec![], vec![0; 20 << 20])]);
    assert!(read_records(&oversized_block_file, 1000).unwrap_err().to_string().contains("limit of 4.0 MiB"));
}

#[test]
fn unknown_codec_error_includes_class_name() {
    let error = read_records(b"SEQ\x06\x01K\x01V\x01\x00\x08LzoCodec", MAX_RECORD_LEN).unwrap_err();
    assert!(error.to_string().contains("unsupported codec \"LzoCodec\""), "{error}");
}
