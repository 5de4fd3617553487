//! A refund, with what it takes and from whom, before and after.

use grantonce_core::{
    By, Change, Entry, Foreseen, Game, Goods, Outcome, PlayerId, RefundPolicy, Result,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::view::EntryView;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Refund {
    /// The name to reverse.
    pub once: String,
    /// `clamp`, `debt` or `record`, in place of the product's or the game's.
    #[schema(value_type = Option<String>)]
    pub policy: Option<RefundPolicy>,
    /// Only say what would happen.
    #[serde(default)]
    pub dry_run: bool,
    pub note: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Refunded {
    /// `applied` or `replayed`.
    #[schema(value_type = String)]
    pub outcome: Outcome,
    pub entry: EntryView,
    pub dry_run: bool,
    /// What it takes and from whom, in words.
    pub summary: String,
    /// For a gift, the refund on the ledger that has the goods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipient: Option<Recipient>,
}

#[derive(Serialize, ToSchema)]
pub struct Recipient {
    /// As text, since JavaScript rounds large numbers.
    pub player: String,
    pub entry: EntryView,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tense {
    Past,
    Future,
}

impl Refund {
    pub async fn make(self, game: &Game, player: PlayerId, key: &str) -> Result<Refunded> {
        if self.dry_run {
            let foreseen = game.preview_refund(player, &self.once, self.policy).await?;
            let tense = match foreseen.outcome {
                Outcome::Applied => Tense::Future,
                Outcome::Replayed => Tense::Past,
            };
            return Ok(self.answer(foreseen, tense));
        }
        let by = By {
            key: Some(key.to_owned()),
            note: self.note.clone(),
        };
        let granted = game
            .refund_with(player, &self.once, self.policy, by)
            .await?;
        if granted.outcome == Outcome::Applied
            && granted.entry.reverses().is_some_and(|target| !target.gift)
        {
            let goods = Goods::With {
                player,
                refund: granted.entry.clone().into(),
                is_estimate: false,
            };
            let made = Foreseen {
                outcome: granted.outcome,
                entry: granted.entry,
                goods,
            };
            return Ok(self.answer(made, Tense::Past));
        }
        // The refund is stored, so failing to describe it must not read as its own failure.
        Ok(match game.preview_refund(player, &self.once, None).await {
            Ok(foreseen) => self.answer(
                Foreseen {
                    outcome: granted.outcome,
                    ..foreseen
                },
                Tense::Past,
            ),
            Err(error) => Refunded {
                outcome: granted.outcome,
                entry: granted.entry.into(),
                dry_run: false,
                summary: format!(
                    "The refund is stored. What it took cannot be shown now: {error}."
                ),
                recipient: None,
            },
        })
    }

    fn answer(
        &self,
        Foreseen {
            outcome,
            entry,
            goods,
        }: Foreseen,
        tense: Tense,
    ) -> Refunded {
        let summary = summary(&goods, tense);
        let recipient = match goods {
            Goods::With { player, refund, .. } if refund.refunds() != entry.refunds() => {
                Some(Recipient {
                    player: player.to_string(),
                    entry: (*refund).into(),
                })
            }
            _ => None,
        };
        Refunded {
            outcome,
            entry: entry.into(),
            dry_run: self.dry_run,
            summary,
            recipient,
        }
    }
}

fn summary(goods: &Goods, tense: Tense) -> String {
    match goods {
        Goods::Nowhere => "Nobody has this gift, so there is nothing to take back.".into(),
        Goods::With {
            player,
            refund,
            is_estimate: false,
        } => words(*player, refund, tense),
        Goods::With {
            player,
            refund,
            is_estimate: true,
        } => format!(
            "A server holds the data of player {player}, so the refund waits for its next beat. \
             Going by the last save: {}",
            words(*player, refund, Tense::Future)
        ),
    }
}

/// What one refund entry does to its player.
pub(super) fn words(player: PlayerId, refund: &Entry, tense: Tense) -> String {
    let Some(target) = refund.reverses() else {
        return "That name has not been granted. If it comes, it is cancelled.".into();
    };
    let is = match tense {
        Tense::Past => "was",
        Tense::Future => "would be",
    };
    let nothing = format!("Nothing {is} taken back from player {player}");
    if target.cancels {
        return format!("{nothing}, who never received it. It {is} cancelled.");
    }
    let mut sentences = Vec::new();
    let is_revoked = refund.in_game && target.product.is_some();
    if !refund.did.is_empty() {
        sentences.push(format!(
            "The data of player {player} {is} changed: {}.",
            listed(&refund.did)
        ));
    } else if is_revoked && target.did.is_empty() {
        sentences.push(format!("The game itself gives this to player {player}."));
    } else if target.only_records() {
        sentences.push(format!("{nothing}: the policy is `record`."));
    } else if target.did.is_empty() {
        sentences.push(format!(
            "{nothing}: it changed nothing in the data that the service holds."
        ));
    } else {
        sentences.push(format!("{nothing}."));
    }
    if let left @ [_, ..] = &refund.left()[..] {
        sentences.push(format!(
            "This part stays, since it has been spent, changed or replaced: {}.",
            listed(left)
        ));
    }
    if is_revoked {
        let handler = "The game cancels it if it has not arrived, and otherwise runs its `revoke` handler, if it has one.";
        sentences.push(handler.into());
    }
    sentences.join(" ")
}

fn listed(changes: &[Change]) -> String {
    let changes: Vec<_> = changes.iter().map(ToString::to_string).collect();
    changes.join("; ")
}
