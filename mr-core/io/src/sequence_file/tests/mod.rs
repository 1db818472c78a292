mod container;
#[cfg(unix)]
mod hadoop;
mod writables;

use std::io::{self, Cursor};

use super::*;
use crate::compress::{Codec, DecoderMemory};

type Compression = Option<(Codec, CompressionType)>;
type Record = (Vec<u8>, Vec<u8>);

fn list_layouts() -> Vec<Compression> {
    let compressed_layouts = itertools::iproduct!(Codec::ALL, [CompressionType::Record, CompressionType::Block]);
    compressed_layouts.map(Some).chain([None]).collect()
}

fn write_records(mut writer: Writer, records: &[Record]) -> Vec<u8> {
    let mut file = Vec::new();
    for (key, value) in records {
        writer.append(key, value, &mut file).unwrap();
    }
    writer.finish(&mut file).unwrap();
    file
}

fn read_records(file: &[u8], max_record_len: usize) -> io::Result<(Header, Vec<Record>)> {
    let memory = DecoderMemory::new(DecoderMemory::MIN_BYTES);
    let mut reader = Reader::new(Box::new(Cursor::new(file.to_vec())), max_record_len, &memory)?;
    let mut records = Vec::new();
    while let Some((key, value)) = reader.next_record()? {
        records.push((key.to_vec(), value.to_vec()));
    }
    Ok((reader.header().clone(), records))
}
