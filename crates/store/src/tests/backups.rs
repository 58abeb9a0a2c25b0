//! From either database to the other.

use std::fs;
use std::path::Path;

use super::*;

/// All that can be read, as text.
async fn everything(store: &Store) -> String {
    let mut log = Vec::new();
    store.replay_bandwidth(|change| log.push(change)).await.unwrap();
    let (state, events) = (store.state(at(0)).await, store.events(None, at(0), 99).await);
    let (reports, notices) = (store.reports(&node(), 9999).await, store.notices("pager").await);
    format!("{:?}", (state.unwrap(), events.unwrap(), reports.unwrap(), notices.unwrap(), log))
}

async fn filled(file: &Path) -> Store {
    let store = Store::open(file).await.unwrap();
    store.commit(&one_of_each()).await.unwrap();
    // Exactly two batches of rows.
    store.commit(&Vec::from_iter((2..=1024).map(report))).await.unwrap();
    store
}

#[tokio::test]
async fn all_goes_from_sqlite_to_postgresql_and_back_while_both_are_open() {
    let (folder, place) = (tempfile::tempdir().unwrap(), Place::postgres());
    let Place::Postgres(url) = &place else { panic!("no PostgreSQL") };
    let [first, there, back, last] = ["1", "2", "3", "4"].map(|name| folder.path().join(name));
    let tokens = Tokens::from([("token".into(), Secret::random())]);
    let original = filled(&first).await;

    let contents = Backup::take(Source::Sqlite(&first, tokens.clone()), &there).await.unwrap();
    assert_eq!((contents["reports"], contents["findings"]), (1024, 2));
    let backup = Backup::open(&there).await.unwrap();
    assert_eq!(backup.restore_to_postgres(url, false).await.unwrap()["reports"], 1024);
    let again = backup.restore_to_postgres(url, false).await;
    assert!(matches!(again, Err(StoreError::NotEmpty(_))), "{again:?}");
    let moved = place.open().await.unwrap();
    assert_eq!(everything(&moved).await, everything(&original).await);
    assert!(matches!(backup.restore_to_postgres(url, false).await, Err(StoreError::InUse(_))));

    for store in [&original, &moved] {
        store.commit(&[one_of_each(), vec![report(2000)]].concat()).await.unwrap();
    }
    Backup::take(Source::Postgres(url), &back).await.unwrap();
    let backup = Backup::open(&back).await.unwrap();
    assert_eq!(backup.tokens().await.unwrap(), tokens);
    backup.restore_to_file(&last).await.unwrap();
    assert_eq!(everything(&Store::open(&last).await.unwrap()).await, everything(&original).await);
}

#[tokio::test]
async fn a_backup_keeps_an_older_schema_and_fits_the_present_one() {
    let (folder, place) = (tempfile::tempdir().unwrap(), Place::postgres());
    let Place::Postgres(url) = &place else { panic!("no PostgreSQL") };
    let [old, file] = ["old", "backup"].map(|name| folder.path().join(name));
    let store = filled(&old).await;
    for undo in
        ["DROP TABLE notices", "DROP TABLE receivers", "DELETE FROM migrations WHERE version > 4"]
    {
        store.execute(sql(undo)).await.unwrap();
    }
    let contents = Backup::take(Source::Sqlite(&old, Tokens::new()), &file).await.unwrap();
    assert!(contents.contains_key("latency") && !contents.contains_key("notices"));
    Backup::open(&file).await.unwrap().restore_to_postgres(url, false).await.unwrap();
    assert_eq!(sequences(&place.open().await.unwrap()).await.len(), 1024);
}

#[tokio::test]
async fn a_damaged_record_is_neither_backed_up_nor_restored() {
    let folder = tempfile::tempdir().unwrap();
    let [database, file] = ["db", "backup"].map(|name| folder.path().join(name));
    let store = filled(&database).await;
    store.execute(sql("UPDATE hosts SET record = '{'")).await.unwrap();
    let taken = Backup::take(Source::Sqlite(&database, Tokens::new()), &file).await;
    assert!(matches!(taken, Err(StoreError::Record(_))), "{taken:?}");
    let names =
        Vec::from_iter(fs::read_dir(folder.path()).unwrap().map(|it| it.unwrap().file_name()));
    assert!(names.iter().all(|name| name.to_string_lossy().starts_with("db")), "{names:?}");
    assert!(matches!(Backup::open(&database).await, Err(StoreError::BadBackup { .. })));
}
