//! Runs a spill combiner in the simulator.

use anyhow::Result;

use super::{MapRecord, execution_variant::CombineMode};
use crate::{
    api::{
        CombineOutput, InputSplit,
        counters::{Counter, Counters},
    },
    record::Layout,
    shuffle::CombineSpill,
    util::buffer::Buffer,
};

/// Combines `records`, whose keys are in sorted-run encoding and which are in reverse input order.
///
/// A pass may start a process, so there are at most a few passes per split.
pub(super) fn combine_spills(
    combiner: &dyn CombineSpill,
    layout: Layout,
    records: Vec<MapRecord>,
    combining: CombineMode,
    splits: &[InputSplit],
    counters: &mut Counters,
) -> Result<Vec<MapRecord>> {
    let mut combined_records = Vec::new();
    for split_records in records.chunk_by(|a, b| a.split == b.split) {
        let split = splits.get(split_records[0].split).cloned().unwrap_or_default();
        let mut run_pass = |spill: &[MapRecord]| combine_spill(combiner, layout, spill, &split, counters);
        let (later_records, earlier_records) = split_records.split_at(split_records.len() / 2);
        combined_records.extend(match combining {
            CombineMode::Never => split_records.to_vec(),
            CombineMode::OncePerSplit => run_pass(split_records)?,
            CombineMode::InPairs => [run_pass(later_records)?, run_pass(earlier_records)?].concat(),
            CombineMode::Repeatedly => {
                let first_pass = run_pass(earlier_records)?;
                run_pass(&[later_records, &first_pass].concat())?
            }
        });
    }
    Ok(combined_records)
}

fn combine_spill(
    combiner: &dyn CombineSpill,
    layout: Layout,
    spill: &[MapRecord],
    split: &InputSplit,
    counters: &mut Counters,
) -> Result<Vec<MapRecord>> {
    let mut sorted_records: Vec<&MapRecord> = spill.iter().collect();
    sorted_records.sort_by_key(|record| &record.key);
    let mut sorted_run = Buffer::default();
    for record in sorted_records {
        layout.run_framing().append(&mut sorted_run, |out| out.append(&record.key), |out| out.append(&record.value));
    }
    counters.add(Counter::CombineInputRecords, spill.len() as u64);

    let mut combined_records = Vec::new();
    let mut collect_output = |output_buffer: &mut Buffer, _| {
        for (key, value) in layout.run_framing().records(output_buffer) {
            combined_records.push(MapRecord { key: key.into(), value: value.into(), ..spill[0].clone() });
        }
        Ok(())
    };
    let mut output = CombineOutput::new(layout, split.clone(), counters, &mut collect_output);
    output.is_dry_run = true;
    combiner.combine(&sorted_run, &mut output)?;
    output.finish()?;
    Ok(combined_records)
}
