//! Notices a log that is older than the time it is about to be given.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// The latest date in `text`, or else the day that the file was written, if that is over a day ago.
pub(super) fn old_date(text: &str, modified: Option<Timestamp>, now: Timestamp) -> Option<Date> {
    let day = |time: Timestamp| time.to_zoned(TimeZone::system()).date();
    let day_ago = now.checked_sub(SignedDuration::from_hours(24)).ok()?;
    let words = text.split([' ', '\n', '[', '"']);
    let dates = words.filter_map(|word| word.get(..10)).filter(|start| start.as_bytes()[4] == b'-');
    let logged = dates.filter_map(|date| date.parse::<Date>().ok()).max();
    logged.filter(|&date| date < day(day_ago)).or(modified.filter(|&time| time < day_ago).map(day))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_old_by_its_own_last_date_or_by_its_file() {
        let now: Timestamp = "2025-03-10T12:00:00Z".parse().unwrap();
        let old = |text, modified| old_date(text, modified, now).map(|date| date.to_string());
        assert_eq!(
            old(r#"{"start_time":"2025-03-01 10:00:00"}"#, Some(now)).unwrap(),
            "2025-03-01"
        );
        assert_eq!(old("built 2024-01-01\n2025-03-10T11:00:00Z row", Some(now)), None);
        assert_eq!(old("/opt/nccl-2024-01-01/lib", None), None);
        assert!(old("row", Some(now - SignedDuration::from_hours(25))).is_some());
    }
}
