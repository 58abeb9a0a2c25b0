//! SIGHUP: the partitions file is read again, away from the manager's thread, and the subnet checked.

use std::sync::{Arc, mpsc};

use railsight_subnet::manager::{NewsKind, Order};
use tokio::signal::unix::Signal;
use tokio::task::spawn_blocking;

use crate::desk::Board;
use crate::files::PartitionsFile;

pub(crate) async fn on_signal(
    mut hangups: Signal,
    file: Option<PartitionsFile>,
    orders: mpsc::Sender<Order>,
    board: Arc<Board>,
) {
    while hangups.recv().await.is_some() {
        let mut repartition = None;
        if let (Some(file), board) = (file.clone(), board.clone()) {
            let Ok(Some(order)) = spawn_blocking(move || reload(&file, &board)).await else {
                continue;
            };
            repartition = Some(order);
        }
        tracing::info!("SIGHUP: checking the whole subnet");
        for order in repartition.into_iter().chain([Order::Recheck]) {
            let _the_manager_may_have_ended = orders.send(order);
        }
    }
}

/// A file that has gone is a bad file: to take it for none would open the whole fabric.
fn reload(file: &PartitionsFile, board: &Board) -> Option<Order> {
    let partitions = file.read();
    board.tally.lock().partitions_are_stale = partitions.is_err();
    if let Err(error) = &partitions {
        board.tell(NewsKind::Problem, &format!("{error}. The partitions stay as they are"));
    }
    partitions.ok().map(Order::Repartition)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_good_file_reaches_the_manager() {
        let (folder, board) = (tempfile::tempdir().unwrap(), Board::default());
        let file = PartitionsFile { path: folder.path().join("partitions.conf"), has_qos: false };
        assert_eq!(reload(&file, &board), None);
        for bad in ["", "A=1 : ALL", "A=1 : everybody;"] {
            fs::write(&file.path, bad).unwrap();
            assert_eq!(reload(&file, &board), None);
            assert!(board.tally.lock().partitions_are_stale);
        }
        fs::write(&file.path, "A=1 : ALL;").unwrap();
        assert!(matches!(reload(&file, &board), Some(Order::Repartition(all)) if all.0.len() == 2));
        assert!(!board.tally.lock().partitions_are_stale);
    }
}
