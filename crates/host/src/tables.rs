//! A port's GID and partition tables.
//!
//! They have up to 1,024 rows, a file each, and nearly all are empty. Rows are filled from the top,
//! so the only gaps are those left by removals: a scan gives up after a long run of empty rows.

use railsight_model::{Gid, GidEntry, Pkey, Transport};

use crate::Sysfs;
use crate::port::{Family, Port};

/// The rows of 16 interfaces, each with two addresses in both RoCE versions.
const LONGEST_GID_GAP: usize = 64;
/// Shorter, because reading a partition row may be a firmware command.
const LONGEST_PKEY_GAP: usize = 32;

impl Sysfs {
    /// Where the port's table has that GID with that type, and on that interface if one is given
    /// and the table names one. Rows move when addresses do, so ask for each connection.
    pub fn gid_index(
        &self,
        device: &str,
        port: u8,
        gid: Gid,
        transport: Transport,
        interface: Option<&str>,
    ) -> Option<u8> {
        let port = self.rdma_port(device, port);
        let (index, _) = port.gid_rows().find(|(_, row)| {
            let names = interface.zip(row.interface.as_deref());
            row.gid == gid && row.transport == transport && names.is_none_or(|(a, b)| a == b)
        })?;
        Some(index)
    }

    /// Where the port's table has that key's partition: as a full member, if it has both.
    pub fn pkey_index(&self, device: &str, port: u8, partition_of: Pkey) -> Option<u16> {
        let port = self.rdma_port(device, port);
        let mut limited = None;
        for (index, pkey) in port.pkey_rows() {
            if pkey.partition() == partition_of.partition() {
                if pkey.is_full() {
                    return Some(index);
                }
                limited.get_or_insert(index);
            }
        }
        limited
    }
}

impl Port {
    pub(crate) fn gids(&self) -> Vec<GidEntry> {
        self.gid_rows().map(|(_, entry)| entry).collect()
    }

    pub(crate) fn pkeys(&self) -> Vec<Pkey> {
        self.pkey_rows().map(|(_, pkey)| pkey).collect()
    }

    /// An address handle has eight bits for the index, so later rows are of no use.
    fn gid_rows(&self) -> impl Iterator<Item = (u8, GidEntry)> {
        filled_rows(0..=u8::MAX, LONGEST_GID_GAP, |index| self.gid_row(index))
    }

    fn pkey_rows(&self) -> impl Iterator<Item = (u16, Pkey)> {
        filled_rows(0..=u16::MAX, LONGEST_PKEY_GAP, |index| {
            self.dir.parse(&format!("pkeys/{index}")).filter(|pkey: &Pkey| !pkey.is_empty())
        })
    }

    fn gid_row(&self, index: u8) -> Option<GidEntry> {
        let gid = Gid(self.dir.parse(&format!("gids/{index}"))?);
        // An unused InfiniBand row may keep the subnet prefix; on RoCE, `fd00::` is an address.
        let has_guid = gid.guid().0 != 0;
        let transport = match self.family {
            _ if gid.0.is_unspecified() => return None,
            // The type of these two reads "IB/RoCE v1".
            Family::InfiniBand if has_guid => Transport::InfiniBand,
            Family::Iwarp => Transport::Iwarp,
            Family::Roce => roce_version(&self.dir.text(&format!("gid_attrs/types/{index}"))?)?,
            Family::InfiniBand | Family::Foreign => return None,
        };
        Some(GidEntry {
            gid,
            transport,
            interface: self.dir.text(&format!("gid_attrs/ndevs/{index}")),
        })
    }
}

/// By the kernel's name for a type of GID.
pub(crate) fn roce_version(gid_type: &str) -> Option<Transport> {
    match gid_type {
        "IB/RoCE v1" => Some(Transport::RoceV1),
        "RoCE v2" => Some(Transport::RoceV2),
        _ => None,
    }
}

fn filled_rows<I: Copy, T>(
    mut indexes: impl Iterator<Item = I>,
    longest_gap: usize,
    read: impl Fn(I) -> Option<T>,
) -> impl Iterator<Item = (I, T)> {
    std::iter::from_fn(move || {
        indexes.by_ref().take(longest_gap + 1).find_map(|index| Some((index, read(index)?)))
    })
}
