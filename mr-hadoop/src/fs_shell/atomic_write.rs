//! Writes a file under a temporary name and renames it when it is complete, so that no partial file is ever visible.

use std::{
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind, Write},
    mem,
    sync::Mutex,
    thread,
};

use anyhow::Result;
use mr_core::launcher::{is_interrupted, register_interrupt_handler};
use mr_io::{
    fs::{FileKind, FileWriter, FsPath},
    sync::lock,
};

use super::path_data::{PathData, create_directories, remove_checksum_file};

/// It starts with a dot, so that jobs skip a file that is being written or that `kill -9` left behind.
const TEMPORARY_PREFIX: &str = "._COPYING_.";

/// The file that is being written. It is created and renamed under this lock, which an interrupt never releases.
static TEMPORARY_FILE: Mutex<Option<FsPath>> = Mutex::new(None);

/// Creates or replaces `target`, and its missing ancestors, with the bytes that `write_content` writes.
pub(super) fn write_file(target: &PathData, write_content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let convert_error = |error| target.convert_error(error);
    if let Some(mut stream) = open_descriptor(&target.location).map_err(convert_error)? {
        write_content(&mut stream)?;
        return stream.flush().map_err(convert_error);
    }
    // A rename would replace a device such as `/dev/null`, or a symbolic link, instead of writing through it.
    if target.has_kind(FileKind::Special) {
        return write_content(&mut File::create(&target.location.path).map_err(convert_error)?);
    }
    let is_link = target.attributes.as_ref().is_some_and(|attributes| attributes.status.is_link);
    let location = if is_link { target.location.canonicalize()? } else { target.location.clone() };
    let directory = location.with_path(location.path.parent().unwrap_or(&location.path));
    let temporary_path = directory.join(format!("{TEMPORARY_PREFIX}{:016x}", RandomState::new().hash_one(0)));

    register_interrupt_handler(|| {
        let mut temporary_file = lock(&TEMPORARY_FILE);
        remove_temporary_file(&mut temporary_file);
        mem::forget(temporary_file);
    });
    let write_and_rename = || {
        let mut writer = create_temporary_file(&directory, &temporary_path).map_err(convert_error)?;
        write_content(&mut writer)?;
        writer.close().and_then(|()| commit_file(&directory, &temporary_path, &location)).map_err(convert_error)
    };
    write_and_rename().inspect_err(|_| remove_temporary_file(&mut lock(&TEMPORARY_FILE)))
}

/// Returns a writer if `location` names an inherited file descriptor. The shell may have redirected it to a regular
/// file, whose content a rename would discard.
fn open_descriptor(location: &FsPath) -> io::Result<Option<Box<dyn Write>>> {
    let Some(path) = location.path.to_str().filter(|_| !location.is_hdfs()) else { return Ok(None) };
    let descriptor = path.strip_prefix("/dev/fd/").or_else(|| path.strip_prefix("/proc/self/fd/"));
    let writer: Box<dyn Write> = match (path, descriptor) {
        ("/dev/stdout", _) | (_, Some("1")) => Box::new(io::stdout()),
        ("/dev/stderr", _) | (_, Some("2")) => Box::new(io::stderr()),
        (_, Some(_)) => Box::new(File::options().append(true).open(path)?),
        (_, None) => return Ok(None),
    };
    Ok(Some(writer))
}

fn create_temporary_file(directory: &FsPath, temporary_path: &FsPath) -> io::Result<Box<dyn FileWriter>> {
    let mut temporary_file = lock(&TEMPORARY_FILE);
    *temporary_file = Some(temporary_path.clone());
    let create_file = || temporary_path.file_system.create(&temporary_path.path, false);
    match create_file() {
        Err(error) if error.kind() == ErrorKind::NotFound || !directory.is_hdfs() => {
            create_directories(directory).and_then(|()| create_file())
        }
        result => result,
    }
}

fn commit_file(directory: &FsPath, temporary_path: &FsPath, target: &FsPath) -> io::Result<()> {
    directory.file_system.complete_files(&directory.path, false)?;
    // Ctrl-C also terminates the process that writes to `-put -`, so the end of the input may be premature. The
    // interrupt handler then terminates this process.
    while is_interrupted() {
        thread::park();
    }
    let mut temporary_file = lock(&TEMPORARY_FILE);
    target.file_system.rename(&temporary_path.path, &target.path)?;
    *temporary_file = None;
    remove_checksum_file(target);
    Ok(())
}

fn remove_temporary_file(temporary_file: &mut Option<FsPath>) {
    if let Some(file) = temporary_file.take() {
        let _ = file.file_system.remove_file(&file.path);
    }
}
