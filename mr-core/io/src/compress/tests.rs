use std::{
    io::{self, Cursor, ErrorKind, Read, Write},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use fastrand::Rng;

use super::{compressor::get_block_size, *};

fn compress_bytes(codec: Codec, text: &[u8], chunk_len: usize, thread_count: usize) -> Vec<u8> {
    let (mut compressor, mut file) = (Compressor::new(codec, thread_count, 1 << 30), Vec::new());
    for chunk in text.chunks(chunk_len) {
        compressor.write(chunk, &mut file).unwrap();
    }
    compressor.finish(&mut file).unwrap();
    file
}

fn open_reader(file: &[u8], compression: CompressedFormat, memory: &Arc<DecoderMemory>) -> Box<dyn Read + Send> {
    decompress(Box::new(Cursor::new(file.to_vec())), compression, memory)
}

fn read_all_bytes(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    reader.read_to_end(&mut text).map(|_| text)
}

fn decompress_bytes(file: &[u8], compression: CompressedFormat) -> io::Result<Vec<u8>> {
    read_all_bytes(open_reader(file, compression, &DecoderMemory::new(DecoderMemory::MIN_BYTES)))
}

/// Long runs keep an unoptimised bzip2 quick.
fn generate_runs(random: &mut Rng, len: usize) -> Vec<u8> {
    std::iter::repeat_with(|| vec![random.u8(..); random.usize(..500)]).flatten().take(len).collect()
}

/// `text` in every format but xz, for which the library has no encoder here.
fn compress_in_each_format(text: &[u8]) -> Vec<(CompressedFormat, Vec<u8>)> {
    let mut files =
        Codec::ALL.map(|codec| (CompressedFormat::Codec(codec), compress_bytes(codec, text, usize::MAX, 1))).to_vec();
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(text).unwrap();
    files.push((CompressedFormat::Lz4Frames, lz4.finish().unwrap()));
    files.push((CompressedFormat::SnappyFrames, read_all_bytes(snap::read::FrameEncoder::new(text)).unwrap()));
    files
}

fn compress_zstd_with_window(window_log: u32, text: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::stream::read::Encoder::new(text, 1).unwrap();
    encoder.window_log(window_log).unwrap();
    read_all_bytes(encoder).unwrap()
}

#[test]
fn output_is_independent_of_write_size_and_thread_count() {
    let mut random = Rng::with_seed(6);
    for codec in Codec::ALL {
        for len in [0, get_block_size(codec), 3 * get_block_size(codec) + 1] {
            let text = generate_runs(&mut random, len);
            let file = compress_bytes(codec, &text, usize::MAX, 1);
            assert!(
                !file.is_empty() && decompress_bytes(&file, CompressedFormat::Codec(codec)).unwrap() == text,
                "{codec:?} {len}"
            );
            assert!(file == compress_bytes(codec, &text, 4099, 2), "{codec:?} {len}");
        }
    }
}

#[test]
fn members_decode_from_single_byte_reads() {
    struct SingleByteReader(Cursor<Vec<u8>>);
    impl Read for SingleByteReader {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut out[..1])
        }
    }
    let text = generate_runs(&mut Rng::with_seed(1), 5000);
    for (compression, file) in compress_in_each_format(&text) {
        let bytes = Box::new(SingleByteReader(Cursor::new(file.repeat(2))));
        let reader = decompress(bytes, compression, &DecoderMemory::new(DecoderMemory::MIN_BYTES));
        assert!(read_all_bytes(reader).unwrap() == text.repeat(2), "{compression:?}");
    }
}

#[test]
fn truncation_is_an_error_and_corruption_does_not_panic() {
    let mut random = Rng::with_seed(2);
    for (compression, file) in compress_in_each_format(&generate_runs(&mut random, 3000)) {
        // Snappy's frames have no end mark, so the signature alone is an empty file.
        for len in (1..file.len()).filter(|&len| (compression, len) != (CompressedFormat::SnappyFrames, 10)) {
            let error =
                decompress_bytes(&file[..len], compression).expect_err(&format!("{compression:?} truncated at {len}"));
            assert!(error.to_string().starts_with("truncated or corrupt data, or not ."), "{error}");
        }
        for _ in 0..300 {
            let mut file = file.clone();
            let offset = random.usize(..file.len()) >> random.u32(..3);
            file[offset] = random.u8(..);
            let text_len = decompress_bytes(&file, compression).map_or(0, |text| text.len());
            assert!(text_len < 100_000, "{compression:?} corrupt at {offset}");
        }
    }
}

#[test]
fn source_error_is_not_reported_as_corruption() {
    struct FailingReader;
    impl Read for FailingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::new(ErrorKind::TimedOut, "no answer"))
        }
    }
    for (compression, file) in compress_in_each_format(b"some text, some text") {
        let bytes = Box::new(Cursor::new(file[..file.len() - 5].to_vec()).chain(FailingReader));
        let mut reader = decompress(bytes, compression, &DecoderMemory::new(DecoderMemory::MIN_BYTES));
        let error = read_all_bytes(&mut reader).unwrap_err();
        assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::TimedOut, "no answer"), "{compression:?}");
        assert!(read_all_bytes(reader).is_err(), "a failure must not turn into the end of the file");
    }
}

#[test]
fn hadoop_block_decodes_with_multiple_chunks_of_any_size() {
    let text = generate_runs(&mut Rng::with_seed(3), 1_500_000);
    for (codec, chunk_len) in [Codec::Snappy, Codec::Lz4].into_iter().flat_map(|c| [(c, 1000), (c, 700_000)]) {
        let mut file = (text.len() as u32).to_be_bytes().to_vec();
        for chunk in text.chunks(chunk_len) {
            let chunk = match codec {
                Codec::Snappy => snap::raw::Encoder::new().compress_vec(chunk).unwrap(),
                _ => lz4_flex::block::compress(chunk),
            };
            file.extend((chunk.len() as u32).to_be_bytes());
            file.extend(chunk);
        }
        file.extend([0; 4]);
        assert!(
            decompress_bytes(&file.repeat(2), CompressedFormat::Codec(codec)).unwrap() == text.repeat(2),
            "{codec:?} {chunk_len}"
        );
    }
}

#[test]
fn decoder_blocks_on_memory_and_fails_only_above_budget() {
    let (zstd, memory) = (CompressedFormat::Codec(Codec::Zstd), DecoderMemory::new(20 << 20));
    let file = compress_zstd_with_window(24, b"text");
    let mut first_reader = open_reader(&file, zstd, &memory);
    first_reader.read_exact(&mut [0]).unwrap();

    let (sender, receiver) = mpsc::channel();
    let second_reader = open_reader(&file, zstd, &memory);
    thread::spawn(move || sender.send(read_all_bytes(second_reader).unwrap()));
    assert!(receiver.recv_timeout(Duration::from_millis(100)).is_err());
    let error = read_all_bytes(open_reader(&compress_zstd_with_window(25, b"text"), zstd, &memory)).unwrap_err();
    assert!(error.to_string().contains("increase --memory"), "{error}");
    assert_eq!(read_all_bytes(&mut first_reader).unwrap(), b"ext");
    assert_eq!(receiver.recv().unwrap(), b"text");
}

#[test]
fn growing_reservations_do_not_deadlock() {
    let memory = DecoderMemory::new(20 << 20);
    let file = [compress_zstd_with_window(22, b"a"), compress_zstd_with_window(24, b"b")].concat();
    let mut readers = [(); 4].map(|()| open_reader(&file, CompressedFormat::Codec(Codec::Zstd), &memory));
    for reader in &mut readers {
        reader.read_exact(&mut [0]).unwrap();
    }
    for thread in readers.map(|reader| thread::spawn(|| read_all_bytes(reader).unwrap())) {
        assert_eq!(thread.join().unwrap(), b"b");
    }
}

#[test]
fn signature_overrides_suffix() {
    for (compression, file) in compress_in_each_format(b"text") {
        let has_signature =
            !matches!(compression, CompressedFormat::Codec(Codec::Deflate | Codec::Snappy | Codec::Lz4));
        assert_eq!(CompressedFormat::detect(&file, "a"), has_signature.then_some(compression));
        assert_eq!(
            CompressedFormat::detect(&file, "a.XZ"),
            Some(if has_signature { compression } else { CompressedFormat::Xz })
        );
        assert_eq!(CompressedFormat::detect(&file, &format!("a.{}", compression.suffix())), Some(compression));
        if matches!(compression, CompressedFormat::Lz4Frames | CompressedFormat::Codec(Codec::Zstd)) {
            let file = [b"\x5e*M\x18\x02\0\0\0hi", &file[..]].concat();
            assert_eq!(CompressedFormat::detect(&file, "a"), Some(compression));
            assert_eq!(decompress_bytes(&file.repeat(2), compression).unwrap(), b"texttext");
        }
    }
    assert_eq!(CompressedFormat::detect(b"", "a.gz"), None);
    for text in ["BZh", "BZh9 is a level\n", "BZh91AY&SY starts a bzip2 file\n", "P*M\x18 and more\n", "\x1f"] {
        assert_eq!(CompressedFormat::detect(text.as_bytes(), "a.txt"), None, "{text}");
    }
}
