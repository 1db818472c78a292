//! The two tables that `reduce-join` and `map-join` read.

use mr_core::{Counters, CsvRow, Result, ensure};

/// A row of `id,name`.
pub struct Product<'a> {
    pub id: &'a str,
    pub name: &'a str,
}

impl<'a> Product<'a> {
    pub fn from_row(row: CsvRow<'a>) -> Result<Self> {
        let [id, name] = row.columns(["id", "name"])?;
        Ok(Product { id: id.as_field()?, name: name.as_field()? })
    }
}

/// A row of `order⇥product id⇥amount`. The joins only copy the amount, so it stays text.
pub struct Order<'a> {
    pub id: &'a str,
    pub product_id: &'a str,
    pub amount: &'a str,
}

impl<'a> Order<'a> {
    #[inline]
    pub fn from_row(row: CsvRow<'a>) -> Result<Self> {
        let [id, product_id, amount] = row.columns(["order", "product id", "amount"])?;
        let order = Order { id: id.as_field()?, product_id: product_id.as_field()?, amount: amount.as_field()? };
        // Otherwise a header row would be joined as data.
        ensure!(order.amount.contains(char::is_numeric), "the amount {:?} is not a number", order.amount);
        Ok(order)
    }
}

/// Warns if there were orders but no output. `output_counter` is the name of the counter of output records.
pub fn warn_if_nothing_matched(counters: &Counters, output_counter: &str) {
    let unmatched_count = counters.find("Join", "Orders without a product");
    if unmatched_count > 0 && counters.get(output_counter) == 0 {
        log::warn!("no order matches any product; ids are compared as text, so 07 and 7 differ");
    }
}
