//! The first job: from `person:friend,friend` to each friend with the people who list that friend.

use mr_core::{
    CsvInputFormat, CsvRow, Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values, Writable, bail,
    ensure,
};

#[derive(Writable)]
#[writable(borrowed = ListingRef)]
pub struct Listing {
    friend: Text,
    person: Text,
}

#[derive(Clone)]
pub struct ListMapper;

impl Mapper for ListMapper {
    type Input = CsvInputFormat;
    type Key = Listing;
    type Value = ();

    fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        // A spreadsheet saves the list either as one cell or as several.
        let mut names = row.iter().flat_map(|cell| cell.split(','));
        let Some((person, first_friend)) = names.next().and_then(|text| text.split_once(':')) else {
            bail!("expected a name, a colon and a list of names, such as A:B,C,D");
        };
        let person = person.trim();
        let friends = [first_friend].into_iter().chain(names).map(str::trim).filter(|friend| !friend.is_empty());
        // All names are validated first, so that --skip-bad-records skips all of a bad line.
        for name in friends.clone().chain([person]) {
            ensure!(!name.is_empty() && !name.contains([':', '\t', '\n', '\r']), "{name:?} is not one name");
        }
        for friend in friends {
            context.write(ListingRef { friend, person }, ());
        }
        Ok(())
    }
}

#[derive(Clone)]
struct PeopleReducer;

impl Reducer for PeopleReducer {
    type Key = Listing;
    type Value = ();

    fn reduce(&mut self, first: ListingRef, listings: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // A person who lists this friend twice has the same key twice.
        let people = listings.distinct_keys().map(|listing| listing.person);
        context.write_typed::<Text, Vec<Text>>(first.friend, people);
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<ListMapper> {
    Job::with_format("invert", CsvInputFormat::new().trim(), ListMapper)
        .group_by_first_field()
        .reducer(PeopleReducer)
        .without_word_options()
}
