//! Does only a library's share of a job, on every core, for `scripts/bench` to compare with.
//!
//! Usage: `library_alone gz|zst|bz2|gbk|unicode|chinese FILE...`

use std::{
    env, fs,
    hint::black_box,
    io::{self, Read},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use anyhow::{Context, Result, bail};
use jieba_rs::Jieba;
use unicode_segmentation::UnicodeSegmentation;

static JIEBA: LazyLock<Jieba> = LazyLock::new(Jieba::new);

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (workload, paths) = arguments.split_first().context("expected the kind of work, then files")?;
    let next_index = AtomicUsize::new(0);
    let worker = || -> Result<()> {
        while let Some(path) = paths.get(next_index.fetch_add(1, Ordering::Relaxed)) {
            black_box(run_workload(workload, &fs::read(path)?)?);
        }
        Ok(())
    };
    let thread_count = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let workers: Vec<_> = (0..thread_count).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })
}

/// Returns the number of bytes or words that came out.
fn run_workload(workload: &str, bytes: &[u8]) -> Result<usize> {
    Ok(match workload {
        "gz" => count_decoded_bytes(flate2::bufread::MultiGzDecoder::new(bytes))?,
        "zst" => count_decoded_bytes(zstd::Decoder::with_buffer(bytes)?)?,
        "bz2" => count_decoded_bytes(bzip2::bufread::MultiBzDecoder::new(bytes))?,
        "gbk" => encoding_rs::GBK.decode(bytes).0.len(),
        "unicode" => str::from_utf8(bytes)?.lines().map(|line| line.unicode_words().count()).sum(),
        "chinese" => str::from_utf8(bytes)?.lines().map(|line| JIEBA.cut(line, true).len()).sum(),
        _ => bail!("no such work: {workload}"),
    })
}

fn count_decoded_bytes(decoder: impl Read) -> Result<usize> {
    Ok(io::copy(&mut io::BufReader::with_capacity(1 << 20, decoder), &mut io::sink())? as usize)
}
