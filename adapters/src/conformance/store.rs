use std::sync::Arc;

use futures_util::future::try_join_all;
use grantonce_core::{Archived, Id, Revision, Seq, Store, Stored, Write, Written, limits};

use super::{fresh_key, outbox};

/// Runs every check of the [`Store`] port. Use a multi-threaded runtime, so that the race is real.
pub async fn store(store: Arc<dyn Store>) {
    a_write_needs_the_current_revision(&*store).await;
    the_largest_record_comes_back_whole(&*store).await;
    racing_writers_lose_no_update(&store).await;
    listing_gives_each_record_of_a_prefix_once(&*store).await;
    archived_entries_are_found_by_name_and_paged_by_seq(&*store).await;
    a_sweep_deletes_one_ledger_only(&*store).await;
    a_shelf_is_a_sorted_map(&*store).await;
    only_a_record_whose_last_write_has_expired_may_go(&*store).await;
    outbox::check(&store).await;
}

pub(super) fn write(expected: Option<Revision>, bytes: &[u8]) -> Write {
    let revision = Revision {
        count: expected.map_or(1, |it| it.count + 1),
        nonce: Id(crate::system().random()),
    };
    Write {
        expected,
        record: Stored {
            revision,
            bytes: bytes.to_vec(),
        },
        expires: None,
        notice: None,
    }
}

fn entries(seqs: std::ops::RangeInclusive<u64>) -> Vec<Archived> {
    seqs.map(|seq| Archived {
        seq: Seq(seq),
        name: format!("\u{1}Name/é#{seq}"),
        bytes: seq.to_le_bytes().into(),
    })
    .collect()
}

fn bytes(seqs: std::ops::RangeInclusive<u64>) -> Vec<Vec<u8>> {
    entries(seqs).into_iter().map(|entry| entry.bytes).collect()
}

async fn a_write_needs_the_current_revision(store: &dyn Store) {
    let key = fresh_key();
    let first = write(None, b"first");
    let revision = first.record.revision;
    let second = write(Some(first.record.revision), b"second");
    assert_eq!(store.read(&key).await, Ok(None));
    assert_eq!(
        store.write(&key, &second).await,
        Written::Conflict,
        "an update of no record"
    );
    assert_eq!(store.write(&key, &first).await, Written::Stored);
    assert_eq!(
        store.write(&key, &write(None, b"again")).await,
        Written::Conflict,
        "a second create"
    );
    let same_count = Revision {
        nonce: Id(!revision.nonce.0),
        ..revision
    };
    assert_eq!(
        store.write(&key, &write(Some(same_count), b"rival")).await,
        Written::Conflict,
        "the nonce must match too"
    );
    assert_eq!(store.write(&key, &second).await, Written::Stored);
    assert_eq!(
        store.write(&key, &write(Some(revision), b"late")).await,
        Written::Conflict,
        "a late write"
    );
    assert_eq!(store.read(&key).await, Ok(Some(second.record)));
    assert_eq!(
        store.read(&key.to_uppercase()).await,
        Ok(None),
        "keys are case-sensitive"
    );
}

async fn the_largest_record_comes_back_whole(store: &dyn Store) {
    let key = fresh_key();
    let large = write(
        None,
        &(0..limits::RECORD_BYTES)
            .map(|at| at as u8)
            .collect::<Vec<_>>(),
    );
    assert_eq!(store.write(&key, &large).await, Written::Stored);
    assert!(
        store.read(&key).await == Ok(Some(large.record)),
        "the largest record came back changed"
    );
}

async fn racing_writers_lose_no_update(store: &Arc<dyn Store>) {
    let key = fresh_key();
    let writers = (0..16).map(|_| {
        let store = store.clone();
        let key = key.clone();
        tokio::spawn(async move {
            let mut won = 0;
            while won < 5 {
                let (revision, tally) = store
                    .read(&key)
                    .await
                    .unwrap()
                    .map(|it| (it.revision, it.bytes[0]))
                    .unzip();
                tokio::task::yield_now().await;
                match store
                    .write(&key, &write(revision, &[tally.unwrap_or(0) + 1]))
                    .await
                {
                    Written::Stored => won += 1,
                    other => assert_eq!(other, Written::Conflict),
                }
            }
        })
    });
    try_join_all(writers).await.unwrap();
    assert_eq!(
        store.read(&key).await.unwrap().unwrap().bytes,
        [80],
        "16 writers each won 5 times"
    );
}

async fn listing_gives_each_record_of_a_prefix_once(store: &dyn Store) {
    let prefix = fresh_key();
    let keys: Vec<_> = (100..320)
        .map(|player| format!("{prefix}{player}"))
        .collect();
    for key in keys.iter().chain([&prefix.replace('/', "0/1")]) {
        assert_eq!(
            store.write(key, &write(None, &[7; 6_000])).await,
            Written::Stored
        );
    }
    store
        .archive(&keys[0], Id(1), &entries(1..=2))
        .await
        .unwrap();
    let mut listed = Vec::new();
    let mut from = None;
    loop {
        let page = store.list(&prefix, from).await.unwrap();
        listed.extend(page.records.into_iter().map(|(key, _)| key));
        from = page.next;
        if from.is_none() {
            break;
        }
    }
    listed.sort();
    assert_eq!(listed, keys);
}

async fn archived_entries_are_found_by_name_and_paged_by_seq(store: &dyn Store) {
    let key = fresh_key();
    let ledger = Id(1);
    for overlapping in [1..=4, 3..=4, 1..=1, 5..=9, 5..=120, 10..=10] {
        store
            .archive(&key, ledger, &entries(overlapping))
            .await
            .unwrap();
    }
    assert_eq!(
        store.find(&key, ledger, "\u{1}Name/é#77").await,
        Ok(bytes(77..=77).pop())
    );
    assert_eq!(
        store.find(&key, ledger, "\u{1}name/é#77").await,
        Ok(None),
        "names are case-sensitive"
    );
    assert_eq!(
        store.find(&key, Id(2), "\u{1}Name/é#77").await,
        Ok(None),
        "another ledger"
    );
    for (after, limit, last) in [
        (0, 200, 120),
        (0, 1, 1),
        (1, 1, 2),
        (2, 9, 11),
        (8, 100, 108),
        (119, 5, 120),
        (120, 5, 120),
    ] {
        assert_eq!(
            store.page(&key, ledger, Seq(after), limit).await,
            Ok(bytes(after + 1..=last)),
            "{limit} after {after}"
        );
    }
}

async fn a_sweep_deletes_one_ledger_only(store: &dyn Store) {
    let key = fresh_key();
    let record = write(None, b"record");
    assert_eq!(store.write(&key, &record).await, Written::Stored);
    for ledger in [Id(1), Id(2)] {
        store
            .archive(&key, ledger, &entries(1..=250))
            .await
            .unwrap();
    }
    store.sweep(&key, Id(1)).await.unwrap();
    assert_eq!(store.page(&key, Id(1), Seq(0), 300).await, Ok(Vec::new()));
    assert_eq!(store.find(&key, Id(1), "\u{1}Name/é#99").await, Ok(None));
    assert_eq!(
        store.page(&key, Id(2), Seq(0), 300).await,
        Ok(bytes(1..=250))
    );
    assert_eq!(store.read(&key).await, Ok(Some(record.record)));
}

async fn a_shelf_is_a_sorted_map(store: &dyn Store) {
    let shelf = fresh_key();
    for (id, bytes) in [
        ("b", Some(1)),
        ("a", Some(2)),
        ("d", Some(3)),
        ("c", Some(4)),
        ("b", Some(5)),
        ("c", None),
        ("e", None),
    ] {
        store
            .shelve(&shelf, id, bytes.map(|byte| vec![byte]))
            .await
            .unwrap();
    }
    store
        .shelve(&format!("{shelf}2"), "a", Some(vec![9]))
        .await
        .unwrap();
    let items = |items: &[(&str, u8)]| {
        Ok(items
            .iter()
            .map(|(id, byte)| (id.to_string(), vec![*byte]))
            .collect())
    };
    assert_eq!(
        store.browse(&shelf, "", 10).await,
        items(&[("a", 2), ("b", 5), ("d", 3)])
    );
    assert_eq!(store.browse(&shelf, "b", 1).await, items(&[("b", 5)]));
    assert_eq!(store.browse(&shelf, "e", 1).await, items(&[]));
}

/// A store may delete what has expired whenever it likes, so this checks what it must not delete.
async fn only_a_record_whose_last_write_has_expired_may_go(store: &dyn Store) {
    let now = crate::system().now();
    let expiring = |expires, expected| Write {
        expires,
        ..write(expected, b"record")
    };
    let game = fresh_key();
    let cases = [
        ("renewed", Some(now + 60_000), None),
        ("later", None, Some(now + 86_400_000)),
        ("expired", None, Some(now - 86_400_000)),
    ];
    let mut last_writes = Vec::new();
    for (name, first, last) in cases {
        let key = format!("{game}{name}");
        let first = expiring(first, None);
        let last = expiring(last, Some(first.record.revision));
        assert_eq!(store.write(&key, &first).await, Written::Stored);
        assert_eq!(store.write(&key, &last).await, Written::Stored);
        last_writes.push((key, last));
    }
    // A write with no expiry must also lift one that has passed and not been acted on.
    let revived = format!("{game}revived");
    let lapsed = expiring(Some(now - 86_400_000), None);
    assert_eq!(store.write(&revived, &lapsed).await, Written::Stored);
    let mut revival = expiring(None, Some(lapsed.record.revision));
    if store.write(&revived, &revival).await == Written::Conflict {
        revival.expected = None;
        assert_eq!(store.write(&revived, &revival).await, Written::Stored);
    }
    last_writes.push((revived, revival));

    store.sweep(&game, Id(1)).await.unwrap();
    for (key, last) in last_writes {
        let found = store.read(&key).await.unwrap();
        let has_expired = last.expires.is_some_and(|expires| expires < now);
        if found.is_none() && has_expired {
            let anew = store.write(&key, &write(None, b"anew")).await;
            assert_eq!(
                anew,
                Written::Stored,
                "{key} reads as gone, and cannot be made again"
            );
        } else {
            assert_eq!(found, Some(last.record), "{key}");
        }
    }
}
