//! One leader at a time, and never a commit from a former one.

use std::sync::Arc;

use sqlx::Executor;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::*;

const TAKEOVER: Duration = Duration::from_secs(15);

async fn join(url: &str) -> Election {
    Election::join(&url.parse().unwrap()).await.unwrap()
}

async fn win(election: &mut Election) -> Store {
    let began = Instant::now();
    loop {
        if let Standing::Leads(store) = election.stand().await.unwrap() {
            return store;
        }
        assert!(began.elapsed() < TAKEOVER, "the lock has not come free");
        sleep(Duration::from_millis(100)).await;
    }
}

/// The same database by a link that carries nothing after `cut`, and closes nothing.
async fn by_link(url: &str, cut: CancellationToken) -> String {
    let address: Arc<str> = url.split(['@', '/']).nth(3).unwrap().into();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = url.replace(&*address, &listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let (mut far, cut) = (TcpStream::connect(&*address).await.unwrap(), cut.clone());
            tokio::spawn(async move {
                let carry = tokio::io::copy_bidirectional(&mut near, &mut far);
                if cut.run_until_cancelled(carry).await.is_none() {
                    std::future::pending().await
                }
            });
        }
    });
    url
}

#[tokio::test]
async fn replicas_that_start_together_get_one_schema_one_token_and_one_leader() {
    let url = Postgres::shared().new_database("");
    let (mut a, mut b) = tokio::join!(join(&url), join(&url));
    let proposals = [Secret::random(), Secret::random()];
    let agreed = tokio::join!(a.agree_on("t", &proposals[0]), b.agree_on("t", &proposals[1]));
    assert_eq!(agreed.0.unwrap(), agreed.1.unwrap());

    let store = win(&mut a).await;
    assert!(matches!(b.stand().await, Ok(Standing::Waits)));
    let leader = Leader { url: "http://a".into(), certificate: None };
    store.announce(&leader).await.unwrap();
    assert!(matches!(b.stand().await, Ok(Standing::Follows(it)) if it == leader));

    store.close().await;
    let _successor = win(&mut b).await;
    assert!(matches!(a.stand().await, Ok(Standing::Waits)), "a former leader is not followed");
}

#[tokio::test]
async fn a_leader_whose_session_was_ended_never_commits_again_though_nobody_else_leads() {
    let url = Postgres::shared().new_database("");
    let store = win(&mut join(&url).await).await;
    store.commit(&[report(1)]).await.unwrap();
    // This blocks the runtime, so the store has had no chance to notice.
    psql(
        &url,
        "SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE locktype = 'advisory'
         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
    );
    assert!(store.commit(&[report(2)]).await.is_err());
    timeout(TAKEOVER, store.lost()).await.unwrap();
    assert!(matches!(store.commit(&[report(3)]).await, Err(StoreError::Deposed)));
    assert_eq!(sequences(&win(&mut join(&url).await).await).await, [1]);
}

#[tokio::test]
async fn a_leader_that_is_cut_off_steps_down_and_its_commit_fails() {
    let (url, cut) = (Postgres::shared().new_database(""), CancellationToken::new());
    let old = win(&mut join(&by_link(&url, cut.clone()).await).await).await;
    old.commit(&[report(1)]).await.unwrap();
    cut.cancel();
    let (late, mut election) = ([report(2)], join(&url).await);
    let (committed, new) = tokio::join!(old.commit(&late), win(&mut election));
    assert!(matches!(committed, Err(StoreError::Deposed)) && !old.is_ours() && new.is_ours());
    assert_eq!(sequences(&new).await, [1]);
}

#[tokio::test]
async fn a_silent_holder_that_postgresql_would_leave_is_put_out() {
    let url = Postgres::shared().new_database("");
    let mut stuck = postgres::connect(&url.parse().unwrap()).await.unwrap();
    assert!(postgres::try_lock(&mut stuck).await.unwrap());
    let _store = win(&mut join(&url).await).await;
    assert!(stuck.execute("SELECT 1").await.is_err());
}

#[tokio::test]
async fn a_slow_statement_does_not_cost_the_lock() {
    let url = Postgres::shared().new_database("");
    let (store, mut rival) = (win(&mut join(&url).await).await, join(&url).await);
    tokio::select! {
        slept = store.execute(sql("SELECT pg_sleep(8)")) => drop(slept.unwrap()),
        _ = win(&mut rival) => panic!("the lock was lost"),
    }
    assert!(store.is_ours());
}

#[tokio::test]
async fn a_database_that_would_fail_later_is_refused_at_once() {
    let refusal =
        async |url: String| Election::join(&url.parse().unwrap()).await.err().unwrap().to_string();
    let latin = Postgres::shared().new_database("ENCODING LATIN1 TEMPLATE template0");
    assert!(refusal(latin).await.contains("UTF8"));
    let url = Postgres::shared().new_database("");
    let read_only = format!("{url}?options=-c%20default_transaction_read_only%3Don");
    assert!(refusal(read_only).await.contains("read-only"));

    psql(&url, "CREATE TABLE events (somebody_elses TEXT)");
    assert!(refusal(url.clone()).await.contains("\"events\" already exists"));
    assert_eq!(psql(&url, "SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'public'"), "1");
}

#[tokio::test]
async fn commits_wait_for_the_disk_whatever_the_default() {
    let url = Postgres::shared().new_database("") + "?options=-c%20synchronous_commit%3Doff";
    let store = win(&mut join(&url).await).await;
    let waits = sql("SELECT 1 WHERE current_setting('synchronous_commit') = 'on'");
    assert_eq!(store.execute(waits).await.unwrap(), 1);
}
