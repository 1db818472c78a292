//! How a bean prints. The manual and lesson 5 quote `Traffic`.

use std::fmt;

use mr_core::{Job, MapContext, Mapper, Result, TextInputFormat, TextSink, ToText, Writable, testing::Driver};

#[derive(Writable)]
#[writable(own_text)]
struct Traffic {
    up: u64,
    down: u64,
}

impl ToText for Traffic {
    fn write_to(self, out: &mut impl TextSink) {
        out.write(format_args!("{} up, {} down", self.up, self.down));
    }
}

#[derive(Writable)]
struct DisplayBean(u64, u64);

impl fmt::Display for DisplayBean {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.0, self.1)
    }
}

#[derive(Clone)]
struct BeanMapper;

impl Mapper for BeanMapper {
    type Input = TextInputFormat;
    type Key = Traffic;
    type Value = DisplayBean;

    fn map(&mut self, _offset: u64, _line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(Traffic { up: 1, down: 2 }, DisplayBean(3, 4));
        Ok(())
    }
}

#[test]
fn own_text_attribute_overrides_the_output_format_but_display_does_not() {
    for reducer_count in [0, 1] {
        let job = Job::new("beans", BeanMapper).reducers(reducer_count);
        assert_eq!(Driver::job(job).input("a").run(), ["1 up, 2 down\t3\t4"]);
    }
}
