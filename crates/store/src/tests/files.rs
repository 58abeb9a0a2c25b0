//! What only a SQLite file can suffer.

use std::fs;

use super::*;

#[tokio::test]
async fn the_file_stops_growing_once_reports_are_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    let mut sizes = Vec::new();
    for first in (1000..7000).step_by(400) {
        let store = Store::open(&folder.path().join("db")).await.unwrap();
        store.commit(&Vec::from_iter((first..first + 400).map(report))).await.unwrap();
        while store.prune_reports(at(first as i64 - 800), ByteSize(u64::MAX)).await.unwrap() {}
        store.close().await;
        sizes.push(folder.path().join("db").metadata().unwrap().len());
    }
    assert!(sizes[0] < sizes[2] && sizes.last() == Some(&sizes[7]), "{sizes:?}");
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_refused_and_not_a_byte_changes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("db");
    let store = Store::open(&file).await.unwrap();
    store.commit(&Vec::from_iter((1..2000).map(report))).await.unwrap();
    store.close().await;
    let sound = fs::read(&file).unwrap();
    let store = Store::open(&file).await.unwrap();
    store.execute(sql("INSERT INTO migrations VALUES (999)")).await.unwrap();
    store.close().await;

    // Among the oldest reports, which a start does not read.
    let mut holed = sound.clone();
    holed[sound.len() / 2 / 4096 * 4096..][..4096].fill(0);
    for (content, says) in [
        (fs::read(&file).unwrap(), "schema 999"),
        ("not a database\n".repeat(100).into(), "is damaged"),
        (sound[..sound.len() / 2].into(), "is damaged"),
        (holed, "is damaged"),
    ] {
        fs::write(&file, &content).unwrap();
        let error = Store::open(&file).await.err().unwrap();
        assert!(error.is_lasting() && error.to_string().contains(says), "{error}");
        assert!(fs::read(&file).unwrap() == content);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}

#[tokio::test]
async fn a_large_file_has_its_small_tables_checked() {
    use sqlx::{ConnectOptions, Connection};
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("db");
    let store = Store::open(&file).await.unwrap();
    let root = sql("SELECT rootpage FROM sqlite_schema WHERE name = 'events_by_node'");
    let (page,): (i64,) = store.rows(root).await.unwrap()[0];
    store.close().await;
    let check = async || {
        let mut reader = sqlite::read_only(&file).immutable(true).connect().await.unwrap();
        sqlite::check(&mut sql::Transaction::Sqlite(reader.begin().await.unwrap()), false).await
    };
    assert_eq!(check().await.unwrap(), schema::LATEST);
    let mut bytes = fs::read(&file).unwrap();
    bytes[(page as usize - 1) * 4096..][..4096].fill(0);
    fs::write(&file, bytes).unwrap();
    assert!(matches!(check().await, Err(StoreError::Damaged(_))));
}
