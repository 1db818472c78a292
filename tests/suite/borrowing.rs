//! Features that avoid per-record or per-split work: structs that borrow their text, and settings that are parsed once.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    str::FromStr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use mr_core::{
    Bytes, Combiner, Job, MapContext, Mapper, Result, Text, TextInputFormat, TextSink, ToText, Writable,
    testing::Driver, text,
};

#[derive(Writable)]
#[writable(borrowed = NameRef)]
struct Name(#[writable(descending)] Text, Bytes);

#[derive(Writable)]
#[writable(borrowed = KeyRef)]
struct Key {
    name: Name,
    tags: Vec<Text>,
    counts: BTreeMap<Text, u32>,
}

#[derive(Writable)]
#[writable(borrowed = MinWordRef, own_text)]
struct MinWord {
    word: Text,
}

impl ToText for MinWordRef<'_> {
    fn write_to(self, out: &mut impl TextSink) {
        out.write(text!("<", self.word, ">"));
    }
}

impl ToText for MinWord {
    fn write_to(self, out: &mut impl TextSink) {
        out.write(MinWordRef { word: &self.word });
    }
}

#[derive(Clone)]
struct KeyMapper;

impl Mapper for KeyMapper {
    type Input = TextInputFormat;
    type Key = Key;
    type Value = MinWord;

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let (name, word) = line.split_once(' ').unwrap();
        let borrowed_key = KeyRef { name: NameRef(name, &[0, 1]), tags: vec!["x", "y"], counts: [("z", 1)].into() };
        context.write(borrowed_key, MinWordRef { word });
        let (tags, counts) = (vec!["x".into(), "y".into()], [("z".into(), 1)].into());
        context.write(Key { name: Name(name.into(), vec![0, 1]), tags, counts }, MinWord { word: "m".into() });
        Ok(())
    }
}

struct MinWordCombiner;

impl Combiner<Key, MinWord> for MinWordCombiner {
    fn combine(&self, _: KeyRef, values: impl Iterator<Item = MinWord>) -> MinWord {
        values.min_by(|left, right| left.word.cmp(&right.word)).unwrap()
    }
}

#[test]
fn a_struct_and_its_borrowed_form_are_the_same_key() {
    let driver = Driver::job(Job::new("test", KeyMapper).combiner(MinWordCombiner).reducers(1)).input("a c\nab z\na b");
    assert_eq!(driver.run(), ["ab\t00 01\tx,y\tz:1\t<m>", "a\t00 01\tx,y\tz:1\t<b>"]);
}

static PARSE_COUNT: AtomicUsize = AtomicUsize::new(0);

struct CountedSetting(String);

impl FromStr for CountedSetting {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        PARSE_COUNT.fetch_add(1, Relaxed);
        Ok(Self(text.into()))
    }
}

#[derive(Clone)]
struct SettingMapper;

impl Mapper for SettingMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = ();

    fn map(&mut self, _: u64, key: &str, context: &mut MapContext<Self>) -> Result<()> {
        let setting = context.shared_setting::<CountedSetting>(key)?;
        context.write(&setting.0, ());
        Ok(())
    }
}

#[test]
fn each_shared_setting_is_parsed_once() {
    let job = Job::new("test", SettingMapper).set("a", 1).set("b", 2);
    assert_eq!(Driver::job(job).file("one", "a\nb").file("two", "b\na").run(), ["1", "2", "2", "1"]);
    assert_eq!(PARSE_COUNT.load(Relaxed), 2);
}
