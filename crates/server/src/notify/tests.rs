use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Finding, FindingId, Severity};
use railsight_store::{Notice, NoticeEvent, ReceiverRecord};
use serde_json::{Value, json};

use super::alerts::Alerts;
use super::queue::{Failure, MAX_AGE, MAX_WAITING, Queue};
use super::tracker::{EASING, Tracker, WARM_UP};
use super::webhook::Message;
use super::{NotifyPolicy, ReceiverKind, ReceiverSettings};

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
const SECOND: Duration = Duration::from_secs(1);

fn finding(id: u32, state: &str, kind: &str, severity: &str) -> Finding {
    let finding = json!({
        "id": FindingId(id), "state": state, "opened_at": START, "kind": kind, "severity": severity,
        "subject": {"type": "nic", "node": "gpu1", "nic": "mlx5_0"},
        "summary": "it is bad", "evidence": [{"text": "very"}], "action": "Mend it.",
    });
    serde_json::from_value(finding).unwrap()
}

fn lossy(state: &str, severity: &str) -> Finding {
    finding(1, state, "nic_lossy", severity)
}

fn tracker(min_severity: Severity) -> Tracker {
    let (stream, newest_finding) = ("s".into(), FindingId(0));
    let record = ReceiverRecord { stream, last_sequence: 0, newest_finding, told: Vec::new() };
    Tracker::restore(record, min_severity, START - WARM_UP)
}

fn events(notices: &[Notice]) -> Vec<NoticeEvent> {
    notices.iter().map(|notice| notice.event).collect()
}

fn opened(count: u32) -> Vec<Notice> {
    let findings =
        Vec::from_iter((1..=count).map(|id| finding(id, "open", "nic_down", "critical")));
    tracker(Severity::Warning).review(&findings, &[], START)
}

fn alerts(policy: &NotifyPolicy, min_severity: Severity) -> Alerts<'_> {
    Alerts { policy, is_simulated: false, min_severity, now: START + SECOND }
}

/// The severity of each alert, and whether it fires.
fn firing(alerts: &impl serde::Serialize) -> Vec<(String, bool)> {
    let brief = |alert: &Value| {
        let ends_at: Timestamp = alert["endsAt"].as_str().unwrap().parse().unwrap();
        (alert["labels"]["severity"].as_str().unwrap().into(), ends_at > START + SECOND)
    };
    json!(alerts).as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn a_finding_is_told_once_for_each_turn_of_its_life_and_across_a_restart() {
    use NoticeEvent::*;
    let mut tracker = tracker(Severity::Warning);
    let mut see = |finding: Finding| {
        tracker = Tracker::restore(tracker.record(), Severity::Warning, START - WARM_UP);
        events(&tracker.review(&[finding], &[], START))
    };
    assert_eq!(see(lossy("open", "info")), []);
    assert_eq!(see(lossy("silenced", "warning")), []);
    assert_eq!(see(lossy("open", "warning")), [Opened]);
    assert_eq!(see(lossy("open", "warning")), []);
    assert_eq!(see(lossy("open", "critical")), [Changed]);
    assert_eq!(see(finding(1, "open", "nic_down", "critical")), [Changed]);
    assert_eq!(see(lossy("silenced", "critical")), [Changed]);
    assert_eq!(see(finding(1, "silenced", "nic_down", "critical")), []);
    let last = tracker.review(&[], &[], START);
    assert_eq!((events(&last), last[0].sequence), (vec![Resolved], 5));
    assert_eq!(tracker.review(&[], &[], START), []);
}

#[test]
fn a_finding_that_came_and_went_unseen_is_told_unless_it_was_silenced() {
    let mut hushed = finding(2, "resolved", "nic_down", "critical");
    hushed.silenced_until = Some(START);
    let mut tracker = tracker(Severity::Warning);
    let notices = tracker.review(&[], &[lossy("resolved", "warning"), hushed], START);
    assert_eq!(events(&notices), [NoticeEvent::Opened, NoticeEvent::Resolved]);
    assert_eq!((tracker.newest_finding(), tracker.told().count()), (FindingId(2), 0));
}

#[test]
fn a_severity_that_hovers_is_told_only_when_it_has_settled() {
    let mut tracker = tracker(Severity::Warning);
    let mut see =
        |severity, after| tracker.review(&[lossy("open", severity)], &[], START + after).len();
    for turn in 0..100 {
        let severity = if turn % 2 == 0 { "critical" } else { "warning" };
        assert_eq!(see(severity, SECOND * turn), usize::from(turn == 0));
    }
    assert_eq!(see("warning", SECOND * 98 + EASING), 0);
    assert_eq!(see("warning", SECOND * 99 + EASING), 1);
}

#[test]
fn the_severity_that_a_restart_brings_back_is_no_news_unless_it_lasts() {
    let mut before = tracker(Severity::Warning);
    before.review(&[lossy("open", "warning")], &[], START);
    let mut after = Tracker::restore(before.record(), Severity::Warning, START);
    let mut see = |now| events(&after.review(&[lossy("open", "critical")], &[], now));
    assert_eq!((see(START), see(START + WARM_UP)), (vec![], vec![NoticeEvent::Changed]));
}

#[test]
fn a_change_ends_the_old_alert_and_a_silence_ends_the_new() {
    let (policy, mut tracker) = (NotifyPolicy::default(), tracker(Severity::Warning));
    let mut see = |finding| tracker.review(&[finding], &[], START);
    let notices = [
        see(lossy("open", "warning")),
        see(lossy("open", "critical")),
        see(lossy("silenced", "critical")),
        see(lossy("open", "critical")),
    ];
    let sent = |notices: &[Notice]| firing(&alerts(&policy, Severity::Warning).of_notices(notices));
    let worse = [("critical".into(), true), ("warning".into(), false)];
    assert_eq!(sent(&notices[0]), [("warning".into(), true)]);
    assert_eq!(sent(&notices[1]), worse);
    assert_eq!(sent(&notices[2]), [("critical".into(), false)]);
    assert_eq!(sent(&notices.concat()), worse);
}

#[test]
fn an_alert_ends_when_its_finding_eases_below_the_minimum() {
    let (policy, mut tracker) = (NotifyPolicy::default(), tracker(Severity::Critical));
    tracker.review(&[lossy("open", "critical")], &[], START);
    let eased = tracker.review(&[finding(1, "open", "nic_slow", "warning")], &[], START);
    let sent = alerts(&policy, Severity::Critical).of_notices(&eased);
    assert_eq!(firing(&sent), [("critical".into(), false)]);
}

#[test]
fn a_resend_keeps_the_labels_and_renews_the_wording() {
    let (policy, told) = (NotifyPolicy::default(), lossy("open", "critical"));
    let mut present = lossy("open", "warning");
    present.diagnosis.summary = "it is better".into();
    let sent = alerts(&policy, Severity::Warning).standing(&[told], &[present]);
    assert_eq!(firing(&sent), [("critical".into(), true)]);
    assert_eq!(json!(sent)[0]["annotations"]["summary"], "it is better");
}

#[test]
fn the_text_is_one_inert_line_that_says_if_it_is_simulated() {
    let policy = NotifyPolicy::new(&[], Some("https://head/rail/"), Default::default()).unwrap();
    let mut notice = opened(1).remove(0);
    notice.finding.diagnosis.summary = "<!channel> @all [a](b)\n& so".into();
    let message = json!(Message::new(&notice, "s", &policy, true));
    let text = message["text"].as_str().unwrap();
    assert!(text.starts_with("SIMULATED CRITICAL F1: &lt;!channel&gt; "), "{text}");
    assert!(text.ends_with("&amp; so https://head/rail/findings/F1"), "{text}");
    assert!(["@all", "](", "\n"].iter().all(|active| !text.contains(active)), "{text}");
    assert_eq!(
        (&message["delivery_id"], &message["finding"]),
        (&json!("s-1"), &json!(notice.finding))
    );
}

#[test]
fn retries_keep_the_order_and_back_off_up_to_a_minute_or_as_asked() {
    let (mut queue, mut now) = (Queue::default(), START);
    queue.add(opened(2));
    let mut pause_after = |retry_after| {
        let sent = queue.next(1, now).unwrap();
        assert_eq!(sent[0].sequence, 1);
        queue.failed(&sent, &Failure { retry_after, ..Failure::default() }, now);
        let pause = (0..).find(|&seconds| queue.next(1, now + SECOND * seconds).is_some()).unwrap();
        now += SECOND * pause;
        pause
    };
    assert_eq!([None; 8].map(&mut pause_after), [1, 2, 4, 8, 16, 32, 60, 60]);
    assert_eq!([Some(SECOND * 90), Some(Duration::MAX)].map(&mut pause_after), [90, 600]);
    queue.succeeded(&queue.next(1, now).unwrap());
    assert_eq!((queue.next(1, now).unwrap()[0].sequence, queue.done_through()), (2, 1));
}

#[test]
fn a_rejected_notice_makes_way_for_the_next() {
    let (mut queue, notices) = (Queue::default(), opened(2));
    queue.add(notices.clone());
    let rejection = Failure { is_rejection: true, ..Failure::default() };
    assert_eq!([(); 3].map(|()| queue.failed(&notices[..1], &rejection, START)), [0, 0, 1]);
    assert_eq!(queue.next(9, START + SECOND * 2).unwrap(), notices[1..]);
}

#[test]
fn the_queue_is_bounded_in_length_and_age_even_with_a_request_under_way() {
    let mut queue = Queue::default();
    queue.add(opened(MAX_WAITING as u32 + 5));
    let under_way = queue.next(1, START).unwrap();
    assert_eq!(queue.trim(START), 5);
    queue.succeeded(&under_way);
    assert_eq!((queue.tally().waiting, queue.done_through()), (MAX_WAITING, 5));
    assert_eq!(queue.trim(START + MAX_AGE + SECOND), MAX_WAITING as u64);
}

#[test]
fn a_policy_shows_nothing_of_a_url_but_its_host() {
    let url = "http://me:hunter2@127.0.0.1:9/hunter2?key=hunter2";
    let receivers = [ReceiverSettings::new(ReceiverKind::Webhook, url)];
    let shown = format!("{:?}", NotifyPolicy::new(&receivers, None, Default::default()).unwrap());
    assert!(shown.contains("http://127.0.0.1:9") && !shown.contains("hunter2"), "{shown}");
}
