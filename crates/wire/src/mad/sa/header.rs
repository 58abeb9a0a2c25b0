//! The RMPP and SA headers, and the messages that are made with them.

use railsight_model::ib::Key;

use super::{Components, Record};
use crate::mad::layout::fields;
use crate::mad::{Class, Mad, Method, Status};

/// The common, RMPP and SA headers, which every segment repeats.
pub const HEADER_BYTES: usize = 56;
const COMMON_HEADER_BYTES: usize = 24;
/// RMPP counts the SA header of each segment as payload.
const SA_HEADER_BYTES: usize = 20;
const SEGMENT_BYTES: usize = Mad::BYTES - HEADER_BYTES;

impl Status {
    pub const NO_RESOURCES: Self = Self(0x100);
    pub const REQUEST_INVALID: Self = Self(0x200);
    pub const NO_RECORDS: Self = Self(0x300);
    pub const TOO_MANY_RECORDS: Self = Self(0x400);
    pub const INVALID_GID: Self = Self(0x500);
    pub const INSUFFICIENT_COMPONENTS: Self = Self(0x600);
    pub const DENIED: Self = Self(0x700);
}

impl Mad {
    const RMPP_DATA: u8 = 1;

    fields! {
        rmpp_version, set_rmpp_version: u8 = 192, 8;
        rmpp_type, set_rmpp_type: u8 = 200, 8;
        is_last_segment, set_last_segment: bool = 213, 1;
        is_first_segment, set_first_segment: bool = 214, 1;
        /// The one part of the RMPP header that the kernel reads before it writes its own.
        is_rmpp, set_rmpp: bool = 215, 1;
        segment, set_segment: u32 = 224, 32;
        /// In the first segment: of all segments together.
        payload_length, set_payload_length: u32 = 256, 32;
        sa_key, set_sa_key: Key = 288, 64;
        /// From one record to the next, in units of eight bytes.
        record_stride, set_record_stride: u16 = 352, 16;
        components, set_components: Components = 384, 64;
    }

    /// A request in which only the `components` of `record` count.
    pub fn query<R: Record>(method: Method, record: &R, components: Components) -> Self {
        let mut mad = Self::new(Class::ADMINISTRATION, method, R::ID);
        mad.set_components(components).set_record(record);
        mad
    }

    /// The first or only record.
    pub fn record<R: Record>(&self) -> R {
        R::from_bytes(&self.0[HEADER_BYTES..])
    }

    /// The records of a table whose segments have been put together.
    pub fn records<R: Record>(&self) -> Vec<R> {
        let payload = self.payload_length() as usize;
        let headers = payload.div_ceil(SA_HEADER_BYTES + SEGMENT_BYTES) * SA_HEADER_BYTES;
        let data = &self.0[HEADER_BYTES..];
        let data = &data[..payload.saturating_sub(headers).min(data.len())];
        match usize::from(self.record_stride()) * 8 {
            0 => Vec::new(),
            stride => data.chunks_exact(stride).map(R::from_bytes).collect(),
        }
    }

    /// A response to this request without a record, in one datagram. It does not repeat the key.
    pub fn bare_response(&self, status: Status) -> Self {
        let mut response = Self::from_bytes(&self.0[..COMMON_HEADER_BYTES]).response(status);
        response.set_returning(false).set_components(self.components());
        response
    }

    pub fn record_response<R: Record>(&self, record: &R) -> Self {
        let mut response = self.bare_response(Status::OK);
        response.set_record(record);
        response
    }

    /// One message for the kernel to cut into segments, and its length. Even an empty table goes
    /// by RMPP, since only the length tells the requester how many records there are.
    pub fn table_response<R: Record>(&self, records: impl Iterator<Item = R>) -> (Self, usize) {
        let mut table = self.bare_response(Status::OK);
        table.0.truncate(HEADER_BYTES);
        records.for_each(|record| table.0.extend_from_slice(record.bytes()));
        let length = table.0.len();
        table.0.resize(length.max(Self::BYTES), 0);

        let data = length - HEADER_BYTES;
        let segments = data.div_ceil(SEGMENT_BYTES).max(1);
        table.set_rmpp_version(1).set_rmpp_type(Self::RMPP_DATA).set_rmpp(true).set_segment(1);
        table.set_first_segment(true).set_last_segment(segments == 1);
        table.set_payload_length((data + segments * SA_HEADER_BYTES) as u32);
        table.set_record_stride((R::BYTES / 8) as u16);
        (table, length)
    }

    fn set_record<R: Record>(&mut self, record: &R) {
        self.set_record_stride((R::BYTES / 8) as u16);
        self.0[HEADER_BYTES..][..R::BYTES].copy_from_slice(record.bytes());
    }
}

#[cfg(test)]
mod tests {
    use railsight_model::Lid;

    use super::*;
    use crate::mad::sa::NodeRecord;

    fn request() -> Mad {
        let mut mad = Mad::query(Method::GET_TABLE, &NodeRecord::default(), Components::NONE);
        mad.set_sa_key(Key(7));
        mad
    }

    #[test]
    fn a_table_gives_back_its_records_whatever_their_number() {
        for count in 0..60 {
            let records: Vec<_> =
                (0..count).map(|lid| *NodeRecord::default().set_lid(Lid(lid))).collect();
            let (table, length) = request().table_response(records.iter().copied());
            assert_eq!(length, 56 + 112 * records.len());
            assert_eq!(table.records::<NodeRecord>(), records);
        }
    }

    #[test]
    fn an_empty_table_is_one_segment_of_headers_without_the_key() {
        let (table, _) = request().table_response(std::iter::empty::<NodeRecord>());
        assert_eq!(table.bytes()[3], 0x92);
        assert_eq!(table.bytes()[24..36], [1, 1, 7, 0, 0, 0, 0, 1, 0, 0, 0, 20]);
        assert_eq!(table.bytes()[36..46], [0, 0, 0, 0, 0, 0, 0, 0, 0, 14]);
    }
}
