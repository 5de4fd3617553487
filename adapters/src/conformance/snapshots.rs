use std::{sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use grantonce_core::{Put, Snapshots, Version};

use super::fresh_key;

const LIFE: Duration = Duration::from_secs(60);
const KEPT: Put = Put::Kept { news: None };

/// Runs every check of the [`Snapshots`] port.
pub async fn snapshots(snapshots: Arc<dyn Snapshots>) {
    an_earlier_version_never_replaces_a_later_one(&*snapshots).await;
    the_latest_of_racing_puts_stays(&snapshots).await;
    every_put_hears_the_greatest_news(&*snapshots).await;
    a_snapshot_expires(&*snapshots).await;
    an_oversized_snapshot_is_turned_away(&*snapshots).await;
}

fn version(epoch: u64, count: u64) -> Version {
    Version { epoch, count }
}

async fn an_earlier_version_never_replaces_a_later_one(snapshots: &dyn Snapshots) {
    let key = fresh_key();
    assert_eq!(snapshots.get(&key).await, Ok(None));
    for (epoch, count, expected) in [
        (9, 9, KEPT),
        (9, 10, KEPT),
        (9, 9, Put::Superseded),
        (10, 1, KEPT),
        (9, 99, Put::Superseded),
    ] {
        assert_eq!(
            snapshots
                .put(
                    &key,
                    version(epoch, count),
                    &[epoch as u8, count as u8, 255],
                    LIFE
                )
                .await,
            Ok(expected)
        );
    }
    assert_eq!(snapshots.get(&key).await, Ok(Some(vec![10, 1, 255])));
    assert_eq!(
        snapshots.put(&key, version(11, 0), &[], LIFE).await,
        Ok(KEPT)
    );
    assert_eq!(snapshots.get(&key).await, Ok(Some(Vec::new())));
}

async fn the_latest_of_racing_puts_stays(snapshots: &Arc<dyn Snapshots>) {
    let key = fresh_key();
    let puts = (0..32u8).map(|index| {
        let snapshots = snapshots.clone();
        let key = key.clone();
        let count = index.wrapping_mul(13) % 32;
        tokio::spawn(async move {
            snapshots
                .put(&key, version(1, count.into()), &[count], LIFE)
                .await
                .unwrap()
        })
    });
    try_join_all(puts).await.unwrap();
    assert_eq!(snapshots.get(&key).await, Ok(Some(vec![31])));
}

async fn every_put_hears_the_greatest_news(snapshots: &dyn Snapshots) {
    let key = fresh_key();
    snapshots.nudge(&key, 9).await.unwrap();
    assert_eq!(snapshots.get(&key).await, Ok(None));
    for (count, nudge, heard) in [(1, 10, 10), (2, 2, 10), (3, 11, 11)] {
        snapshots.nudge(&key, nudge).await.unwrap();
        let put = snapshots.put(&key, version(1, count), b"a", LIFE).await;
        assert_eq!(put, Ok(Put::Kept { news: Some(heard) }));
    }
}

async fn a_snapshot_expires(snapshots: &dyn Snapshots) {
    let key = fresh_key();
    assert_eq!(
        snapshots
            .put(&key, version(5, 5), b"brief", Duration::from_millis(20))
            .await,
        Ok(KEPT)
    );
    tokio::time::sleep(Duration::from_millis(60)).await;
    assert_eq!(snapshots.get(&key).await, Ok(None));
}

async fn an_oversized_snapshot_is_turned_away(snapshots: &dyn Snapshots) {
    let key = fresh_key();
    assert_eq!(
        snapshots
            .put(&key, version(1, 1), &vec![0; 2 << 20], LIFE)
            .await,
        Ok(Put::TooLarge)
    );
    assert_eq!(snapshots.get(&key).await, Ok(None));
}
