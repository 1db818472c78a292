//! The graph that `page-rank` and `shortest-paths` read: each row is a node, followed by the nodes that it links to.

use mr_core::{CsvInputFormat, CsvRow, Job, MapContext, Mapper, Result, Text, Writable, ensure};

use crate::table::create_data_format;

#[derive(Writable)]
#[writable(borrowed = LinkRef)]
pub struct Link {
    pub node: Text,
    /// `None` only records that the node exists.
    pub target: Option<Text>,
}

#[derive(Clone)]
pub struct LinkMapper;

impl Mapper for LinkMapper {
    type Input = CsvInputFormat;
    type Key = Link;
    type Value = ();

    fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        let node = row.text(0)?;
        ensure!(
            !node.is_empty() && !node.contains(is_list_separator),
            "expected a name and its links; a name cannot be empty or contain a space or a comma"
        );
        context.write(LinkRef { node, target: None }, ());
        // One cell may hold several links, as in `A⇥B,C`.
        for cell in row.iter().skip(1) {
            for target in cell.split(is_list_separator).filter(|target| !target.is_empty()) {
                context.write(LinkRef { node, target: Some(target) }, ());
                context.write(LinkRef { node: target, target: None }, ());
            }
        }
        Ok(())
    }
}

fn is_list_separator(character: char) -> bool {
    character == ',' || character.is_whitespace()
}

/// Returns a job whose reducer, which the caller adds, receives one group for each node, even one that is only linked to.
#[rustfmt::skip]
pub fn create_gather_job() -> Job<LinkMapper> {
    Job::with_format("gather", create_data_format().comment(b'#'), LinkMapper)
        .group_by_first_field()
        .without_word_options()
}
