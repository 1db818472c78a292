//! Extracts and verifies the files of `-archives`. Neither crate writes an entry outside the target directory.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use flate2::bufread::GzDecoder;
use mr_core::{Context, Result, ensure};
use zip::ZipArchive;

const TAR_BLOCK_BYTES: u64 = 512;
const ZIP_LOCAL_SIGNATURE: &[u8] = b"PK\x03\x04";
const ZIP_END_SIGNATURE: &[u8] = b"PK\x05\x06";
const ZIP_CENTRAL_SIGNATURE: &[u8] = b"PK\x01\x02";

/// Replaces `archive` by the directory `target`. The suffix of `name` selects the format.
/// As on a cluster, a directory or a file with another suffix becomes `target` unchanged.
pub fn extract(archive: &Path, name: &str, target: &Path, memory_limit: usize) -> Result<()> {
    let lowercase_name = name.to_lowercase();
    let has_suffix =
        |suffixes: &[&str]| archive.is_file() && suffixes.iter().any(|suffix| lowercase_name.ends_with(suffix));
    let open_archive = || File::open(archive).map(BufReader::new);
    let result = if has_suffix(&[".zip", ".jar"]) {
        extract_zip(archive, target, memory_limit)
    } else if has_suffix(&[".tar.gz", ".tgz"]) {
        extract_tar(GzipMembers(Some(GzDecoder::new(open_archive()?))), name, target)
    } else if has_suffix(&[".tar"]) {
        extract_tar(open_archive()?, name, target)
    } else {
        log::warn!("{name} is not extracted: Hadoop extracts only .zip, .jar, .tar, .tar.gz and .tgz files");
        return Ok(fs::rename(archive, target)?);
    };
    result.with_context(|| format!("cannot extract {name}"))?;
    Ok(fs::remove_file(archive)?)
}

fn extract_tar(reader: impl Read, name: &str, target: &Path) -> Result<()> {
    // The crate stops at the first of the zero blocks that end an archive, but also at a premature end of the file.
    let mut archive = tar::Archive::new(reader.chain(MissingEndMarker));
    archive.unpack(target)?;
    let (mut reader, mut second_block) = (BufReader::new(archive.into_inner().into_inner().0), Vec::new());
    reader.by_ref().take(TAR_BLOCK_BYTES).read_to_end(&mut second_block)?;
    ensure!(second_block.iter().all(|&byte| byte == 0), "corrupt data: a header block is all zeros");
    // Reading to the end also verifies the gzip checksum.
    if !skip_padding(&mut reader)? {
        io::copy(&mut reader, &mut io::sink())?;
        log::warn!("{name} has data after its end-of-archive marker, which is ignored, as on a cluster");
    }
    Ok(())
}

/// Fails a read past the end of a tar file.
struct MissingEndMarker;

impl Read for MissingEndMarker {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, "truncated data: the end-of-archive marker is missing"))
    }
}

/// Consumes zero bytes, and returns whether they extend to the end of `reader`.
fn skip_padding(reader: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffer = reader.fill_buf()?;
        let (len, zero_count) = (buffer.len(), buffer.iter().take_while(|&&byte| byte == 0).count());
        reader.consume(zero_count);
        if len == 0 || zero_count < len {
            return Ok(len == 0);
        }
    }
}

/// Decompresses concatenated gzip members. Unlike `MultiGzDecoder`, it accepts zero padding, as `gzip` does.
struct GzipMembers(Option<GzDecoder<BufReader<File>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let is_last = skip_padding(member.get_mut())?;
            self.0 = self.0.take().filter(|_| !is_last).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

fn extract_zip(path: &Path, target: &Path, memory_limit: usize) -> Result<()> {
    // The crate holds the whole directory in memory, in up to eight times its stored size.
    let directory_size = read_zip_directory_size(&mut File::open(path)?)?.unwrap_or(0);
    ensure!(
        directory_size as usize <= memory_limit / 16,
        "its central directory of {directory_size} bytes exceeds 1/16 of --memory; increase --memory"
    );
    let mut archive = ZipArchive::new(BufReader::new(File::open(path)?))?;
    verify_zip_directory(&archive, &mut File::open(path)?)?;
    fs::create_dir(target)?;
    // This verifies each entry's CRC-32.
    Ok(archive.extract(target)?)
}

/// Returns the size of the central directory, if the end record is found and does not defer to a ZIP64 record.
fn read_zip_directory_size(file: &mut File) -> io::Result<Option<u32>> {
    // The end record has 22 bytes, and a comment of less than 64 KiB.
    let (tail_start, mut tail) = (file.metadata()?.len().saturating_sub(22 + (64 << 10)), Vec::new());
    file.seek(SeekFrom::Start(tail_start))?;
    file.read_to_end(&mut tail)?;
    let field = memchr::memmem::rfind(&tail, ZIP_END_SIGNATURE).and_then(|start| tail.get(start + 12..)?.first_chunk());
    Ok(field.map(|&bytes| u32::from_le_bytes(bytes)).filter(|&size| size != u32::MAX))
}

/// No checksum covers the central directory, so it is compared with the local headers.
///
/// The crate's `validate_header_consistency` is too strict: it rejects duplicate names, which jar files often have.
fn verify_zip_directory(archive: &ZipArchive<BufReader<File>>, file: &mut File) -> Result<()> {
    let mut read_at = |offset: u64, len: u64| -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    };
    let read_len = |header: &[u8], offset: usize| u64::from(u16::from_le_bytes([header[offset], header[offset + 1]]));

    let (mut first_header_offset, mut directory_end) = (u64::MAX, archive.central_directory_start());
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        let (local_start, central_start) = (entry.header_start(), entry.central_header_start());
        // The fixed parts of the two headers have 30 and 46 bytes. The name follows.
        let (local_header, central_header) = (read_at(local_start, 30)?, read_at(central_start, 46)?);
        let [name_len, extra_len, comment_len] = [28, 30, 32].map(|offset| read_len(&central_header, offset));
        let name = read_at(central_start + 46, name_len)?;
        ensure!(
            name == read_at(local_start + 30, read_len(&local_header, 26))?,
            "corrupt data: the two headers of {:?} have different names",
            String::from_utf8_lossy(&name)
        );
        first_header_offset = first_header_offset.min(local_start);
        directory_end = directory_end.max(central_start + 46 + name_len + extra_len + comment_len);
    }
    ensure!(read_at(directory_end, 4)? != ZIP_CENTRAL_SIGNATURE, "corrupt data: the entry count is too small");
    // If the directory is missing, the crate finds that of a nested archive, such as a jar in a zip file.
    ensure!(
        first_header_offset == 0 || archive.offset() == 0 || read_at(0, 4)? != ZIP_LOCAL_SIGNATURE,
        "truncated or corrupt data: the central directory does not list the first entry"
    );
    Ok(())
}
