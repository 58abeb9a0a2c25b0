//! Reads OpenSM's files, and logs what their readers doubt.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use railsight_formats::{Remark, partitions};
use railsight_model::ib::Partitions;
use railsight_model::{ByteSize, text};

use crate::Error;

const MAX_FILE: ByteSize = ByteSize(16 << 20);

pub(crate) fn read(file: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let length =
        File::open(file).and_then(|file| file.take(MAX_FILE.0 + 1).read_to_end(&mut bytes));
    let cause = match length {
        Ok(length) if length as u64 <= MAX_FILE.0 => return Ok(text::decode(&bytes)),
        Ok(_) => io::Error::other(format!("it is larger than {MAX_FILE}")),
        Err(cause) => cause,
    };
    Err(Error::Unreadable { file: file.into(), cause })
}

pub(crate) fn parse<T>(file: &Path, reader: fn(&str) -> Result<T, Remark>) -> Result<T, Error> {
    reader(&read(file)?).map_err(|cause| Error::Invalid { file: file.into(), cause })
}

pub(crate) fn warn(file: &Path, warnings: &[Remark]) {
    warnings.iter().for_each(|warning| tracing::warn!("{}: {warning}", file.display()));
}

#[derive(Clone, Debug)]
pub(crate) struct PartitionsFile {
    pub path: PathBuf,
    pub has_qos: bool,
}

impl PartitionsFile {
    pub(crate) fn read(&self) -> Result<Partitions, Error> {
        let mut reading = parse(&self.path, partitions::read)?;
        warn(&self.path, &reading.warnings);
        let (name, all) = (self.path.display(), &mut reading.partitions.0);
        // Without QoS nobody maps other service levels to lanes, and OpenSM does the same.
        let groups = all.iter_mut().flat_map(|partition| &mut partition.groups);
        let mut levelled = 0;
        for group in groups.filter(|group| !self.has_qos && group.service_level != 0) {
            (group.service_level, levelled) = (0, levelled + 1);
        }
        if levelled > 0 {
            let groups = text::count(levelled, "group");
            tracing::warn!("{name}: without `qos TRUE`, service level 0 is used for {groups}");
        }
        tracing::info!("{name}: {}", text::count(all.len(), "partition"));
        Ok(reading.partitions)
    }
}
