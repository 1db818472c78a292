//! Hadoop's XML configuration files.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf, Prefix},
};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use roxmltree::{Document, Node, ParsingOptions};

use super::hadoop_keys;
use crate::encoding::parse_encoding;

/// Includes that are nested deeper than this are treated as circular.
const MAX_INCLUDE_DEPTH: usize = 16;

#[derive(Debug, PartialEq)]
struct Property {
    name: String,
    value: String,
    is_final: bool,
}

/// Returns the settings of `paths` and their includes, lowest precedence first. `role` labels a file in errors.
pub fn read_settings(paths: &[PathBuf], role: &str) -> Result<Vec<(String, String)>> {
    let mut settings = Vec::new();
    // As in Hadoop, later files cannot override a `<final>` property.
    let mut final_keys = BTreeSet::new();
    for path in paths {
        let properties = SourceFile { path, depth: 0 }.read();
        for property in properties.with_context(|| format!("cannot read {role} {}", path.display()))? {
            let key = hadoop_keys::get_aliases(&property.name.as_str())[0].to_owned();
            if !final_keys.contains(&key) {
                settings.push((property.name, property.value));
            }
            final_keys.extend(property.is_final.then_some(key));
        }
    }
    Ok(settings)
}

/// Serializes keys and values as a file from which [`read_settings`] returns them.
pub fn to_xml(settings: &[(String, String)]) -> String {
    let escape_text =
        |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;");
    let mut xml = String::from("<configuration>");
    for (key, value) in settings {
        xml += &format!("<property><name>{}</name><value>{}</value></property>", escape_text(key), escape_text(value));
    }
    xml + "</configuration>"
}

/// The file that some XML came from.
#[derive(Clone, Copy)]
struct SourceFile<'a> {
    path: &'a Path,
    /// The include nesting depth.
    depth: usize,
}

impl SourceFile<'_> {
    fn read(self) -> Result<Vec<Property>> {
        self.parse(&decode_xml(&fs::read(self.path)?)?)
    }

    fn parse(self, xml: &str) -> Result<Vec<Property>> {
        let entity_resolver =
            |_: Option<&str>, href: &str| self.read_entity(href).map(Some).map_err(|error| format!("{error:#}"));
        let options = ParsingOptions { allow_dtd: true, entity_resolver: Some(&entity_resolver), ..Default::default() };
        let document = Document::parse_with_options(xml, options)?;
        let root = document.root_element();
        let is_included_property = self.depth > 0 && root.has_tag_name("property");
        let root_name = root.tag_name().name();
        ensure!(root_name == "configuration" || is_included_property, "expected <configuration>, found <{root_name}>");
        self.collect_properties(document.root())
    }

    fn collect_properties(self, parent: Node) -> Result<Vec<Property>> {
        let mut properties = Vec::new();
        for node in parent.children() {
            let format_line_number = || format!("line {}", node.document().text_pos_at(node.range().start).row);
            match node.tag_name().name() {
                "property" => properties.extend(parse_property(node).with_context(format_line_number)?),
                "include" => properties.extend(self.read_include(node).with_context(format_line_number)?),
                _ => properties.extend(self.collect_properties(node)?),
            }
        }
        Ok(properties)
    }

    fn resolve_href(self, href: &str) -> Result<PathBuf> {
        let href_path = crate::fs::uri::parse_local_path(href);
        // Opening `\\host\share` would make Windows send the user's credentials to that host.
        let has_host = matches!(href_path.components().next(), Some(Component::Prefix(prefix))
            if !matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_)));
        let is_local = !has_host && (href.starts_with("file:") || !href.contains("://"));
        ensure!(is_local, "cannot include {href}: only local files can be included");
        let path = self.path.parent().unwrap_or(self.path).join(href_path);
        // A device may be unbounded, and `/dev/stdin` may be the job's input.
        ensure!(path.is_file() || !path.exists(), "cannot include {href}: it is not a regular file");
        Ok(path)
    }

    /// Reads the text of an `<!ENTITY name SYSTEM "href">`. It is leaked, because the parser borrows it.
    fn read_entity<'text>(self, href: &str) -> Result<&'text str> {
        let bytes = fs::read(self.resolve_href(href)?).with_context(|| format!("cannot include {href}"))?;
        Ok(decode_xml(&bytes)?.leak())
    }

    /// The properties of an XInclude's file, or of its `<fallback>` if there is no such file.
    fn read_include(self, include: Node) -> Result<Vec<Property>> {
        let href = include.attribute("href").context("an <include> has no href")?;
        ensure!(self.depth < MAX_INCLUDE_DEPTH, "circular include: the nesting depth exceeds {MAX_INCLUDE_DEPTH}");
        let path = self.resolve_href(href)?;
        match include.children().find(|child| child.has_tag_name("fallback")) {
            Some(fallback) if !path.exists() => self.collect_properties(fallback),
            _ => SourceFile { path: &path, depth: self.depth + 1 }
                .read()
                .with_context(|| format!("cannot include {href}")),
        }
    }
}

/// The text of an XML file, whose encoding is that of its byte-order mark or its declaration, or else UTF-8.
fn decode_xml(bytes: &[u8]) -> Result<String> {
    let encoding = match bytes {
        [b'<', 0, ..] => UTF_16LE,
        [0, b'<', ..] => UTF_16BE,
        _ => match parse_declared_encoding(&String::from_utf8_lossy(bytes)) {
            // A declaration that is readable as ASCII is not in UTF-16, regardless of its label.
            Some(label) => Encoding::for_label_no_replacement(label.as_bytes())
                .or(parse_encoding(label).ok())
                .map(Encoding::output_encoding)
                .with_context(|| format!("unknown encoding {label} in the XML declaration"))?,
            None => UTF_8,
        },
    };
    let (text, encoding, has_errors) = encoding.decode(bytes);
    ensure!(!has_errors, "the file is not valid {}; declare its encoding in <?xml encoding=...?>", encoding.name());
    Ok(text.into_owned())
}

/// The `GBK` of `<?xml version="1.0" encoding="GBK"?>`.
fn parse_declared_encoding(xml: &str) -> Option<&str> {
    let (declaration, _) = xml.strip_prefix("<?xml")?.split_once("?>")?;
    let (_, remaining_text) = declaration.split_once("encoding")?;
    remaining_text.split(['"', '\'']).nth(1)
}

/// As in Hadoop, a value keeps its white space (it may be a separator), and an empty one sets nothing.
fn parse_property(node: Node) -> Result<Option<Property>> {
    let value = get_property_field(node, "value");
    if value.is_empty() {
        return Ok(None);
    }
    let name = get_property_field(node, "name").trim().to_owned();
    ensure!(!name.is_empty(), "a <property> has no <name>");
    Ok(Some(Property { name, value, is_final: get_property_field(node, "final").trim() == "true" }))
}

/// A part of a property, which may be written as an element or as an attribute.
fn get_property_field(property: Node, name: &str) -> String {
    match property.children().find(|child| child.has_tag_name(name)) {
        Some(element) => element.children().filter(Node::is_text).filter_map(|text| text.text()).collect(),
        None => property.attribute(name).unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(xml: &str) -> Result<Vec<Property>> {
        SourceFile { path: Path::new("site.xml"), depth: 0 }.parse(xml)
    }

    #[test]
    fn site_file_properties_are_parsed() {
        let xml = "\u{feff}<?xml version='1.0'?><?xml-stylesheet href='configuration.xsl'?><configuration>
            <property><name> a </name><value> <!-- why -->&#9;<![CDATA[<]]></value><final>true</final></property>
            <property><name>unset</name><value/><description>nothing</description></property></configuration>";
        assert_eq!(parse(xml).unwrap(), [Property { name: "a".into(), value: " \t<".into(), is_final: true }]);
    }

    #[test]
    fn invalid_file_reports_the_cause() {
        for (xml, message) in [
            ("<html/>", "found <html>"),
            ("<configuration>\n<property value='1'/></configuration>", "line 2: a <property> has no <name>"),
            ("<configuration xmlns:xi='x'><xi:include href='b.xml'/></configuration>", "cannot include b.xml"),
            ("<configuration>\n<property></configuration>", "at 2:"),
        ] {
            assert!(format!("{:#}", parse(xml).unwrap_err()).contains(message), "{xml}");
        }
    }

    #[test]
    fn any_value_round_trips_through_xml() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let value: String = (0..random.usize(1..9)).map(|_| random.choice(SPECIAL_CHARACTERS).unwrap()).collect();
            let xml = to_xml(&[("k".into(), value.clone())]);
            assert_eq!(parse(&xml).unwrap()[0].value, value);
        }
    }

    const SPECIAL_CHARACTERS: [char; 12] = [']', '>', ' ', '\t', '\r', '\n', '&', '<', '"', '$', 'a', '中'];
}
