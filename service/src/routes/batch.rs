//! One request for many players. Each has a result of its own, so one player's trouble does not
//! stop the rest. A player for whom the reply has no room or no time is told to ask again.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Extension, Json,
    body::Bytes,
    extract::{FromRequest, Request},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use grantonce_core::{Error, PlayerId, Reason, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};
use utoipa::ToSchema;

use super::document::AnyId;
use crate::{
    http::{
        Began, LAST_START, Problem, Raw, USUAL,
        memory::{self, Room, Share},
        read_json,
    },
    logs::{self, Metric},
};

/// The largest Roblox server holds 700, and asks in several requests.
const PLAYERS: usize = 200;
const AT_ONCE: usize = 32;

/// Leaves time to answer for the players who are done.
const LAST_END: Duration = Duration::from_millis(3_600);

/// A part that is longer takes turns at the processors.
const LARGE_PART: usize = 16 << 10;

/// A result or an error of up to this cost always has room.
const BRIEF: usize = 1_000;

/// The shape of a [`Batch`], for the document.
#[derive(ToSchema)]
#[expect(
    dead_code,
    reason = "it only describes a body that is read a part at a time"
)]
pub struct Players<T> {
    players: Vec<Each<T>>,
}

#[derive(Serialize, ToSchema)]
pub struct Each<T> {
    #[schema(value_type = AnyId)]
    player: PlayerId,
    #[serde(flatten)]
    part: T,
}

#[derive(Serialize, ToSchema)]
pub struct Results<T> {
    /// In the order asked.
    pub players: Vec<Part<T>>,
}

/// A result, or `reason` and `message`.
#[derive(Serialize, ToSchema)]
pub struct Part<T> {
    #[schema(value_type = i64)]
    pub player: PlayerId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ok: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The reply had no room or no time for this player: ask again at once.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub again: bool,
}

type Answered = Part<Box<RawValue>>;

impl Answered {
    fn failed(player: PlayerId, error: &Error) -> Self {
        Self {
            player,
            ok: None,
            reason: Some(error.reason),
            // It may quote the request.
            message: Some(error.message.chars().take(400).collect()),
            again: false,
        }
    }

    fn again(player: PlayerId) -> Self {
        let why = "the reply has no room or no time for this player: ask again";
        Self {
            again: true,
            ..Self::failed(player, &Reason::Unavailable.because(why))
        }
    }
}

/// One player's place in the reply.
pub struct Seat {
    room: Room,
    began: Instant,
    taken: AtomicUsize,
    is_refused: AtomicBool,
}

impl Seat {
    /// Takes the room for a result before it is final, if there is that much, and time to make it so.
    pub fn holds(&self, result: &impl Serialize) -> bool {
        if self.began.elapsed() > LAST_START {
            self.is_refused.store(true, Relaxed);
            return false;
        }
        self.spell(result).is_some()
    }

    /// Gives up at once in a reply that is full.
    pub fn check_room(&self) -> Result<()> {
        if !self.room.is_full() {
            return Ok(());
        }
        self.is_refused.store(true, Relaxed);
        Err(Reason::Unavailable.because("the reply is full"))
    }

    fn spell(&self, result: &impl Serialize) -> Option<Box<RawValue>> {
        let json = to_raw_value(result).expect("a result is valid JSON");
        let cost = memory::cost(json.get());
        let more = cost.saturating_sub(self.taken.load(Relaxed));
        let fits = cost <= BRIEF || self.room.take(more);
        self.is_refused.store(!fits, Relaxed);
        fits.then(|| {
            self.taken.fetch_max(cost, Relaxed);
            json
        })
    }
}

/// A body of `{players: [{player, …}]}`. A part is parsed only when its turn comes.
pub struct Batch<const LIMIT: usize = USUAL> {
    body: Bytes,
    began: Instant,
    room: Room,
}

impl<S: Sync, const LIMIT: usize> FromRequest<S> for Batch<LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let began = Began::of(&request);
        let Raw(body) = Raw::<LIMIT>::from_request(request, state).await?;
        Ok(Self {
            body,
            began,
            room: Room::default(),
        })
    }
}

impl<const LIMIT: usize> Batch<LIMIT> {
    /// The body's other fields.
    pub fn options<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        read_json(&self.body)
    }

    /// Does each player's work. `slots` are the studio's, and bound the records that are held at once.
    pub async fn each<T: DeserializeOwned, R: Serialize, F>(
        &self,
        slots: &Semaphore,
        work: impl Fn(PlayerId, T, Arc<Seat>) -> F,
    ) -> Result<Vec<Answered>, Problem>
    where
        F: Future<Output = Result<R>>,
    {
        let parts = self.parts()?;
        let answer = |index: usize| {
            let (player, part) = parts[index];
            // A part that only waits should not take the memory of one at work.
            let work = &work;
            let start = move || Box::pin(self.answer(player, part, work));
            async move {
                if part.get().len() > LARGE_PART {
                    let share =
                        timeout_at(self.began + LAST_START, Share::for_part(part.get().len()));
                    return match share.await {
                        Ok(_share) => memory::taking_turns(start()).await,
                        Err(_) => Answered::again(player),
                    };
                }
                match timeout_at(self.began + LAST_START, slots.acquire()).await {
                    Ok(_slot) => start().await,
                    Err(_) => Answered::again(player),
                }
            }
        };
        let answers = stream::iter(0..parts.len()).map(answer).buffered(AT_ONCE);
        let answers: Vec<_> = answers.collect().await;
        log_failures(&answers);
        Ok(answers)
    }

    /// The reply, which keeps the room that its parts have taken.
    pub fn reply(&self, body: &impl Serialize) -> Response {
        (Extension(self.room.clone()), Json(body)).into_response()
    }

    fn parts(&self) -> Result<Vec<(PlayerId, &RawValue)>, Problem> {
        #[derive(Deserialize)]
        struct Parts<'a> {
            #[serde(borrow)]
            players: Vec<&'a RawValue>,
        }
        #[derive(Deserialize)]
        struct Whose {
            player: PlayerId,
        }
        let Parts { players } = read_json(&self.body)?;
        if players.len() > PLAYERS {
            return Err(Problem::invalid(format!(
                "a request may name at most {PLAYERS} players"
            )));
        }
        let whose = |(index, part): (usize, &RawValue)| match serde_json::from_str(part.get()) {
            Ok(Whose { player }) => Ok(player),
            Err(error) => Err(Problem::invalid(format!(
                "players[{index}].player: {error}"
            ))),
        };
        let ids: Result<Vec<_>, _> = players.iter().copied().enumerate().map(whose).collect();
        Ok(ids?.into_iter().zip(players).collect())
    }

    async fn answer<T: DeserializeOwned, R: Serialize, F>(
        &self,
        player: PlayerId,
        part: &RawValue,
        work: impl Fn(PlayerId, T, Arc<Seat>) -> F,
    ) -> Answered
    where
        F: Future<Output = Result<R>>,
    {
        if self.began.elapsed() > LAST_START {
            return Answered::again(player);
        }
        let part = match read_json(part.get().as_bytes()) {
            Ok(part) => part,
            Err(problem) => {
                return Answered::failed(player, &Reason::Invalid.because(problem.message));
            }
        };
        let seat = Arc::new(Seat {
            room: self.room.clone(),
            began: self.began,
            taken: AtomicUsize::new(0),
            is_refused: AtomicBool::new(false),
        });
        let Ok(result) = timeout_at(self.began + LAST_END, work(player, part, seat.clone())).await
        else {
            return Answered {
                reason: Some(Reason::Unresolved),
                ..Answered::again(player)
            };
        };
        match result.map(|result| seat.spell(&result)) {
            _ if seat.is_refused.load(Relaxed) => Answered::again(player),
            Ok(ok) => Part {
                player,
                ok,
                reason: None,
                message: None,
                again: false,
            },
            Err(error) => Answered::failed(player, &error),
        }
    }
}

fn log_failures(answers: &[Answered]) {
    let has_failed = |part: &&Answered| match part.reason {
        Some(Reason::Unavailable) => !part.again,
        reason => reason == Some(Reason::Unresolved),
    };
    let failed = answers.iter().filter(has_failed);
    if let Some(Part {
        player, message, ..
    }) = failed.clone().next()
    {
        tracing::warn!(
            players = failed.count(),
            first = player.0,
            cause = message,
            "storage failed within a batch"
        );
        logs::count(Metric::ServerErrors, 1);
    }
}
