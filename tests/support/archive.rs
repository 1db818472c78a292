//! Compression codecs by file suffix, called directly through their crates.

use std::io::Read;

use flate2::read::{GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder};

pub const SUFFIXES: [&str; 6] = ["gz", "bz2", "zst", "deflate", "snappy", "lz4"];
/// The codecs whose checksum detects any changed byte.
pub const CHECKSUM_SUFFIXES: [&str; 4] = ["gz", "bz2", "zst", "deflate"];

/// The size of Hadoop's buffers for Snappy and LZ4.
const HADOOP_BUFFER_SIZE: usize = 256 << 10;

pub fn compress(suffix: &str, bytes: &[u8]) -> Vec<u8> {
    match suffix {
        "gz" => read_all(GzEncoder::new(bytes, flate2::Compression::fast())),
        "bz2" => read_all(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast())),
        "zst" => {
            let mut encoder = zstd::stream::read::Encoder::new(bytes, 1).unwrap();
            encoder.include_checksum(true).unwrap();
            read_all(encoder)
        }
        "deflate" => read_all(ZlibEncoder::new(bytes, flate2::Compression::fast())),
        "snappy" => encode_hadoop_block(bytes, |chunk| snap::raw::Encoder::new().compress_vec(chunk).unwrap()),
        "lz4" => encode_hadoop_block(bytes, lz4_flex::block::compress),
        _ => panic!("no codec is called {suffix}"),
    }
}

pub fn decompress(suffix: &str, bytes: &[u8]) -> Vec<u8> {
    match suffix {
        "gz" => read_all(MultiGzDecoder::new(bytes)),
        "bz2" => read_all(bzip2::read::MultiBzDecoder::new(bytes)),
        "zst" => zstd::decode_all(bytes).unwrap(),
        "deflate" => read_all(ZlibDecoder::new(bytes)),
        "snappy" => {
            decode_hadoop_blocks(bytes, |chunk, text| snap::raw::Decoder::new().decompress(chunk, text).unwrap())
        }
        "lz4" => decode_hadoop_blocks(bytes, |chunk, text| lz4_flex::block::decompress_into(chunk, text).unwrap()),
        _ => panic!("no codec is called {suffix}"),
    }
}

/// Encodes `text` as one Hadoop block, with as many chunks as its length requires.
fn encode_hadoop_block(text: &[u8], compress: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut block = (text.len() as u32).to_be_bytes().to_vec();
    for chunk in text.chunks(HADOOP_BUFFER_SIZE / 4 * 3).map(compress) {
        block.extend((chunk.len() as u32).to_be_bytes());
        block.extend(chunk);
    }
    block
}

/// Reads as Hadoop does: with buffers of a fixed size, and only up to the first empty block.
fn decode_hadoop_blocks(mut bytes: &[u8], decompress: fn(&[u8], &mut [u8]) -> usize) -> Vec<u8> {
    let take_length =
        |bytes: &mut &[u8]| u32::from_be_bytes(bytes.split_off(..4).unwrap().try_into().unwrap()) as usize;
    let (mut text, mut buffer) = (Vec::new(), vec![0; HADOOP_BUFFER_SIZE]);
    while !bytes.is_empty() {
        let block_end = text.len() + take_length(&mut bytes);
        if block_end == text.len() {
            break;
        }
        while text.len() < block_end {
            let chunk_len = take_length(&mut bytes);
            assert!(chunk_len <= HADOOP_BUFFER_SIZE);
            let text_len = decompress(bytes.split_off(..chunk_len).unwrap(), &mut buffer);
            text.extend(&buffer[..text_len]);
        }
    }
    text
}

fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}
