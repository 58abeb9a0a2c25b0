//! Reads a file that the user names, which may be of any size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use railsight_model::ByteSize;

pub(crate) fn read_limited(file: &Path, limit: ByteSize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(limit.0 + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit.0 {
        return Err(io::Error::other(format!("it is larger than {limit}")));
    }
    Ok(bytes)
}
