//! What large requests and replies may hold of a process, in bytes and in time. Small ones, such as
//! a receipt, take no part in this, and so never wait behind a large one.

use std::{
    pin::pin,
    sync::{Arc, LazyLock, Mutex, PoisonError},
    task::Poll,
};

use axum::body::Bytes;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::LARGE;

/// A body or a reply of up to this many bytes is small.
pub const SMALL: usize = 64 << 10;

/// The most that a reply may [`cost`]. With its envelope and any errors, it fits Lambda's 6 MB.
pub const REPLY: usize = 5_000_000;

/// Large bodies that are being handled.
static BODIES: Semaphore = Semaphore::const_new(24 << 20);

/// Large parts of those bodies that are being worked on, each of which is copied several times.
static PARTS: Semaphore = Semaphore::const_new(LARGE);

/// Large replies that are being made, or that their clients have not read.
static REPLIES: Semaphore = Semaphore::const_new(32 << 20);

/// Large work gets half of the processors.
static PROCESSORS: LazyLock<Semaphore> = LazyLock::new(|| {
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    Semaphore::new(processors.div_ceil(2))
});

/// The bytes that some JSON takes in Lambda's reply, which holds it as a string.
pub fn cost(json: &str) -> usize {
    json.len() + json.bytes().filter(|byte| b"\"\\".contains(byte)).count()
}

/// A share of the memory, which is given back when this is dropped.
#[derive(Default)]
pub struct Share(Option<SemaphorePermit<'static>>);

impl Share {
    /// Waits its turn.
    pub async fn for_body(bytes: usize) -> Self {
        Self(BODIES.acquire_many(bytes as u32).await.ok())
    }

    pub async fn for_part(bytes: usize) -> Self {
        Self(PARTS.acquire_many(bytes as u32).await.ok())
    }

    pub fn for_reply(bytes: usize) -> Option<Self> {
        let mut share = Self::default();
        share.grow_reply_to(bytes).then_some(share)
    }

    fn grow_reply_to(&mut self, bytes: usize) -> bool {
        let held = self
            .0
            .as_ref()
            .map_or(SMALL, |permit| SMALL + permit.num_permits());
        if bytes <= held {
            return true;
        }
        let Ok(mut more) = REPLIES.try_acquire_many((bytes - held) as u32) else {
            return false;
        };
        if let Some(permit) = self.0.take() {
            more.merge(permit);
        }
        self.0 = Some(more);
        true
    }

    /// Bytes that keep as much of this share as they need, for as long as they live.
    pub fn spent_on(self, mut bytes: Vec<u8>) -> Bytes {
        struct Paid {
            bytes: Vec<u8>,
            _permit: SemaphorePermit<'static>,
        }
        impl AsRef<[u8]> for Paid {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        let Some(mut permit) = self.0 else {
            return bytes.into();
        };
        let _spare = permit.split(permit.num_permits().saturating_sub(bytes.len()));
        bytes.shrink_to_fit();
        Bytes::from_owner(Paid {
            bytes,
            _permit: permit,
        })
    }
}

/// The room in one reply, which its parts take as they are made.
#[derive(Clone, Default)]
pub struct Room(Arc<Mutex<Taken>>);

#[derive(Default)]
struct Taken {
    cost: usize,
    share: Share,
    is_full: bool,
}

impl Room {
    /// Takes more of the room, if there is that much.
    pub fn take(&self, cost: usize) -> bool {
        let mut taken = self.lock();
        let total = taken.cost + cost;
        let fits = total <= REPLY && taken.share.grow_reply_to(total);
        if fits {
            taken.cost = total;
        }
        taken.is_full |= total > REPLY;
        fits
    }

    /// Whether something has been turned away because the reply is as large as it may be.
    pub fn is_full(&self) -> bool {
        self.lock().is_full
    }

    pub fn into_share(self) -> Share {
        std::mem::take(&mut self.lock().share)
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Taken> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs large work so that each stretch between its waits takes a turn at the processors.
pub async fn taking_turns<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        let turn = PROCESSORS.acquire().await;
        // Without this, one task could take turn after turn while a new connection went unseen.
        tokio::task::yield_now().await;
        if let Poll::Ready(done) = futures_util::poll!(&mut work) {
            return done;
        }
        drop(turn);
        futures_util::pending!();
    }
}
