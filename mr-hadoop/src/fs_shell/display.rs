//! `-cat`, `-text` and `-tail`.

use std::io::{self, BufReader, Seek, SeekFrom, Write};

use anyhow::{Context, Result, ensure};
use mr_core::Field;
use mr_io::{
    compress::{CompressedFormat, DecoderMemory, decompress},
    encoding::{self, ByteStream},
    fs::OpenedFile,
    sequence_file::{self, WritableClass, WritableValue},
};

use super::{arguments::Arguments, console::Console, path_data::PathData, shell::Shell, transfer};

const TAIL_LEN: u64 = 1024;
const AVRO_MAGIC: &[u8] = b"Obj\x01";

/// The limit for a decoder's window, and for one record of a SequenceFile. Memory is allocated only as needed.
const DECODER_MEMORY_LIMIT: usize = 1 << 30;

pub(super) fn run_cat(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    shell.for_each_match(&arguments.operands, |shell, item| {
        print_file(&mut shell.console, item, |file, console| Ok(transfer::copy_file(file, console)?))
    })
}

pub(super) fn run_text(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    shell.for_each_match(&arguments.operands, |shell, item| {
        print_file(&mut shell.console, item, |file, console| print_decoded_file(file, &item.file_name(), console))
    })
}

pub(super) fn run_tail(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let item = shell.look_up_path(arguments.operands[0])?;
    print_file(&mut shell.console, &item, |file, console| Ok(print_tail(file, console)?))
}

/// Opens `item` and passes it to `print_content`, unless standard output is closed.
fn print_file(
    console: &mut Console,
    item: &PathData,
    print_content: impl FnOnce(OpenedFile, &mut Console) -> Result<()>,
) -> Result<()> {
    if console.is_output_closed() {
        return Ok(());
    }
    match print_content(item.open()?, console) {
        Err(error) if !console.is_output_closed() => Err(item.error(format_args!("{error:#}"))),
        _ => Ok(()),
    }
}

fn print_tail(file: OpenedFile, console: &mut Console) -> io::Result<()> {
    match file {
        OpenedFile::Local(mut file) => {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_LEN)))?;
            transfer::copy_stream(file, console)
        }
        OpenedFile::Remote(file) => {
            if file.is_under_construction()? {
                return Err(mr_io::fs::make_open_for_writing_error());
            }
            let mut bytes = vec![0; file.len().min(TAIL_LEN) as usize];
            file.read_exact_at(&mut bytes, file.len().saturating_sub(TAIL_LEN))?;
            console.write_all(&bytes)
        }
        OpenedFile::Stream(_) => Err(io::ErrorKind::NotSeekable.into()),
    }
}

fn print_decoded_file(file: OpenedFile, file_name: &str, console: &mut Console) -> Result<()> {
    let (head, bytes) =
        encoding::peek_head(Box::new(BufReader::with_capacity(transfer::BUFFER_LEN, file.into_reader())))?;
    ensure!(!head.starts_with(AVRO_MAGIC), "Avro files are not supported by mr-hadoop");
    if sequence_file::is_sequence_file(&head) {
        return print_sequence_file(bytes, console);
    }
    let bytes = match CompressedFormat::detect(&head, file_name) {
        Some(format) => decompress(bytes, format, &DecoderMemory::new(DECODER_MEMORY_LIMIT)),
        None => bytes,
    };
    Ok(transfer::copy_stream(bytes, console)?)
}

/// Prints each record as `key⇥value`, in the format of Java's `toString`.
fn print_sequence_file(bytes: ByteStream, console: &mut Console) -> Result<()> {
    let memory = DecoderMemory::new(DECODER_MEMORY_LIMIT);
    let mut reader = sequence_file::Reader::new(bytes, DECODER_MEMORY_LIMIT, &memory)?;
    let parse_class = |name: &str| {
        WritableClass::from_class_name(name).with_context(|| format!("{name} is not one of Hadoop's basic Writables"))
    };
    let (key_class, value_class) =
        (parse_class(&reader.header().key_class)?, parse_class(&reader.header().value_class)?);
    while let Some((key, value)) = reader.next_record()? {
        for (class, field, terminator) in [(key_class, key, b"\t"), (value_class, value, b"\n")] {
            if class == WritableClass::Text {
                console.write_all(sequence_file::decode_text_bytes(field)?)?;
            } else {
                match class.decode(field)? {
                    WritableValue::Null => console.write_all(b"(null)")?,
                    writable => write!(console, "{}", Field::from_writable(writable))?,
                }
            }
            console.write_all(terminator)?;
        }
    }
    Ok(())
}
