//! The first job: multiplies each cell of the left matrix's column k by each cell of the right matrix's row k.

use course::table::create_data_format;
use mr_core::{Arg, CsvInputFormat, CsvRow, Job, MapContext, Mapper, ReduceContext, Reducer, Result, Values, Writable};

use crate::Position;

/// Within a group, the cells of the right matrix sort first.
#[derive(Writable)]
pub struct Factor {
    /// The column in the left matrix, or the row in the right one.
    inner_index: u64,
    is_left: bool,
    /// The row in the left matrix, or the column in the right one.
    outer_index: u64,
    /// As part of the key, it also orders the values of a repeated cell.
    value: f64,
}

#[derive(Clone)]
pub struct CellMapper {
    is_left: bool,
}

impl Mapper for CellMapper {
    type Input = CsvInputFormat;
    type Key = Factor;
    type Value = ();

    // The field never changes.
    const PARALLEL: bool = true;

    fn map(&mut self, _offset: u64, cell: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        let [row, column, value] = cell.columns(["row", "column", "value"])?;
        let (row, column, value) = (row.parse::<u64>()?, column.parse::<u64>()?, value.parse::<f64>()?);
        let (inner_index, outer_index) = if self.is_left { (column, row) } else { (row, column) };
        if value != 0.0 {
            context.write(Factor { inner_index, is_left: self.is_left, outer_index, value }, ());
        }
        Ok(())
    }
}

#[derive(Clone)]
struct ProductReducer;

impl Reducer for ProductReducer {
    type Key = Factor;
    type Value = ();

    fn reduce(&mut self, _first: Factor, cells: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // Each clone of this iterator reads the row again, so the row need not fit in memory.
        let right_row = cells.lookahead().take_while(|(factor, ())| !factor.is_left);
        for (left, ()) in cells.with_keys().filter(|(factor, ())| factor.is_left) {
            for (right, ()) in right_row.clone() {
                let position = Position { row: left.outer_index, column: right.outer_index };
                context.write_typed::<Position, f64>(position, left.value * right.value);
            }
        }
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<CellMapper> {
    let right = Arg::new("right")
        .long("right")
        .value_name("PATH")
        .required(true)
        .help("The right matrix, in the same form as the input");

    Job::with_format("multiply", create_data_format(), CellMapper { is_left: true })
        .add_input_with_format("right", create_data_format(), CellMapper { is_left: false })
        .option(right)
        .group_by_first_field()
        .reducer(ProductReducer)
        .without_word_options()
}
