//! Checks that the records of a file equal those of a sequential read, however it is split.

use std::sync::Mutex;

use fastrand::Rng;
use itertools::Itertools;

use super::*;
use crate::{api::RecordKind, util::workers};

type Records = Vec<(u64, Vec<u8>)>;

/// Reads `bytes` with three workers, and returns each split's records.
fn read_splits(bytes: &[u8], delimiter: Option<&str>, split_size: u64, is_parallel: bool) -> Vec<Records> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
    let config = ReaderConfig { is_parallel, ..ReaderConfig::new(RecordKind::Line, delimiter, None) };
    let mut input = InputPlan::new(vec![(listing::list_with_defaults(&[file.path().into()]).unwrap(), config)]);
    let limits = ReadLimits::single_threaded(MAX_RECORD_LEN, 0);
    input
        .plan_splits(
            SplitRule { min: 1, max: split_size, map_count: None, local_block_size: None },
            3,
            usize::MAX,
            &limits,
        )
        .unwrap();

    let (scanner, actual) = (InputScanner::new(&input, &limits, 3, &|_| Ok(())), Mutex::new(Vec::new()));
    let visit = |morsel: Morsel, blocks: &mut BlockReader| {
        while let Some(block) = blocks.next()? {
            let records = (0..block.len()).map(|index| block.get(index));
            actual.lock().unwrap().extend(records.map(|(offset, bytes)| (morsel.position, (offset, bytes.to_vec()))));
        }
        Ok(())
    };
    workers::run(3, || {}, |worker| scanner.read(worker, &mut { visit }).map_err(|(_, error)| error)).unwrap();
    let mut splits = vec![Vec::new(); input.splits.len()];
    for (position, record) in actual.into_inner().unwrap().into_iter().sorted_by_key(|(position, _)| *position) {
        splits[position.split].push(record);
    }
    splits
}

fn read_offsets(text: &str, delimiter: Option<&str>, split_size: u64) -> Vec<Vec<u64>> {
    let splits = read_splits(text.as_bytes(), delimiter, split_size, false);
    splits.iter().map(|records| records.iter().map(|record| record.0).collect()).collect()
}

#[test]
fn splits_and_offsets_match_hadoop() {
    assert_eq!(read_offsets("aaa\nbbb\nccc\n", None, 4), [vec![0, 4], vec![8], vec![]]);
    assert_eq!(read_offsets("a\r\nb\rc\n\nd", None, 100), [[0, 3, 5, 7, 8]]);
    assert_eq!(read_offsets("a||b\nc||||d\n", Some("||"), 100), [[0, 3, 8, 10]]);
    assert_eq!(read_offsets("\u{feff}a\nb", None, 100), [[0, 5]]);
    assert_eq!(read_offsets("\u{feff}\0\0\0\0\r\na\nb", None, 100), [[9, 11]]);
    assert_eq!(read_offsets("a\0\0\0\0\u{feff}\0\0\0\0b", None, 100), [[0, 12]]);
    assert_eq!(read_offsets("\u{feff}", None, 100), [[0; 0]]);
    assert_eq!([read_offsets("0123456789\n", None, 10).len(), read_offsets("0123456789a\n", None, 10).len()], [1, 2]);
}

#[test]
fn records_are_independent_of_morsel_chunk_and_block_boundaries() {
    let mut rng = Rng::with_seed(5);
    for round in 0..90 {
        let mean_gap = [2, 40, 30_000][round % 3];
        let terminators =
            ["\n", "\r", "\r\n", "|", "||", "\0\0\0\0", &"\0".repeat(if mean_gap > 40 { 200_000 } else { 9 })];
        let mut generate_token =
            || if rng.usize(..mean_gap) == 0 { terminators[rng.usize(..terminators.len())] } else { "é" };
        let text: String = (0..60_000).map(|_| generate_token()).collect();
        let (split_size, delimiter) = ([997, 50_000, 1 << 30][rng.usize(..3)], rng.bool().then_some("||"));

        let lines = text.replace("\r\n", "\n").replace('\r', "\n");
        let records = match delimiter {
            Some(delimiter) => text.split_terminator(delimiter).collect_vec(),
            None => lines.split_terminator('\n').collect_vec(),
        };
        let split_at_holes = |record: &'_ str| {
            record.split('\0').filter(|part| record.is_empty() || !part.is_empty()).map(Vec::from).collect_vec()
        };
        let expected = records.into_iter().flat_map(split_at_holes).collect_vec();
        let actual = read_splits(text.as_bytes(), delimiter, split_size, rng.bool()).concat();
        assert!(
            actual.iter().all(|(offset, bytes)| text.as_bytes()[*offset as usize..].starts_with(bytes)),
            "round {round}"
        );
        assert!(actual.into_iter().map(|(_, bytes)| bytes).eq(expected), "round {round}");
    }
}
