//! Random purchases, spends, play and refunds, beside a model that leaves refunded purchases out.

use proptest::{prelude::*, test_runner::RngSeed};

use crate::shop::*;

const PRODUCTS: usize = 12;

/// Between them: every effect, values that are set twice, and values that are both set and added to.
fn effects_of(product: usize) -> Value {
    let title = |title| json!({"set": "profile.title", "value": title});
    match product {
        0 => json!([{"add": "coins", "amount": 100}]),
        1 => json!([{"subtract": "coins", "amount": 70}]),
        2 => json!([{"append": "items", "value": {"id": "sword"}}]),
        3 => json!([{"append": "items", "value": "bow"}, {"add": "coins", "amount": 5}]),
        4 => json!([title("Duke")]),
        5 => json!([title("King")]),
        6 => json!([{"unlock": "vip"}, title("Duke")]),
        7 => json!([{"add": "stars", "amount": 3}]),
        8 => json!([{"set": "stars", "value": 50}]),
        9 => json!([{"set": "items", "value": ["stick"]}]),
        10 => json!([{"set": "profile", "value": {"title": "Peer", "rank": 1}}]),
        _ => json!([{"add": "profile.rank", "amount": 1}, {"set": "vip", "value": false}]),
    }
}

#[derive(Clone, Debug)]
enum Step {
    Buy(usize),
    /// In a session, through its holder and not from outside.
    BuyInside(usize),
    Refund(prop::sample::Index, RefundPolicy),
    /// The holder changes its copy, and nobody else knows.
    EarnCoins,
    EarnTitle,
    Save,
    /// The save is stored, and the holder does not hear so.
    SaveUnheard,
}

/// A run has one policy that takes back: a balance in debt has no plain meaning under `clamp`.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let takes_back = prop_oneof![Just(RefundPolicy::Clamp), Just(RefundPolicy::Debt)];
    takes_back.prop_flat_map(|policy| prop::collection::vec(step(policy), 0..40))
}

fn step(takes_back: RefundPolicy) -> impl Strategy<Value = Step> {
    let policy = prop_oneof![2 => Just(takes_back), 1 => Just(RefundPolicy::Record)];
    prop_oneof![
            5 => (0..PRODUCTS).prop_map(Step::Buy),
    2 => (0..2usize).prop_map(Step::Buy),
            2 => (0..PRODUCTS).prop_map(Step::BuyInside),
            5 => (any::<prop::sample::Index>(), policy).prop_map(|(which, policy)| Step::Refund(which, policy)),
            1 => Just(Step::EarnCoins),
            1 => Just(Step::EarnTitle),
            2 => Just(Step::Save),
            1 => Just(Step::SaveUnheard),
        ]
}

/// What has happened to the data, in order. The data is all of it, done again from the start.
#[derive(Default)]
struct Model {
    happened: Vec<(String, Value)>,
}

impl Model {
    fn add(&mut self, name: &str, effects: Value) {
        self.happened.push((name.into(), effects));
    }

    /// It leaves the purchase out. Only coins under `clamp` stay, with a later step that takes what
    /// is left of them, since some may have been spent.
    fn refund(&mut self, name: &str, policy: RefundPolicy) {
        let found = self.happened.iter_mut().find(|(known, _)| known == name);
        let Some((_, effects)) = found.filter(|_| policy != RefundPolicy::Record) else {
            return;
        };
        let effects = effects.as_array_mut().unwrap();
        effects.retain(|effect| policy == RefundPolicy::Clamp && effect["add"] == "coins");
        let clamps = effects
            .iter()
            .map(|gain| json!({"clamp": "coins", "amount": gain["amount"]}));
        let clamps = clamps.collect();
        self.add("refund", clamps);
    }

    fn data(&self) -> Value {
        let mut data = defaults();
        for effect in self
            .happened
            .iter()
            .flat_map(|(_, it)| it.as_array().unwrap())
        {
            let verbs = ["add", "subtract", "clamp", "append", "set", "unlock"];
            let verb = verbs
                .into_iter()
                .find(|verb| effect[verb].is_string())
                .unwrap();
            let keys = effect[verb].as_str().unwrap().split('.');
            let place = keys.fold(&mut data, |table, key| &mut table[key]);
            let number = place.as_i64().unwrap_or_default();
            let amount = effect["amount"].as_i64().unwrap_or_default();
            match verb {
                "add" => *place = json!(number + amount),
                "subtract" => *place = json!(number - amount),
                "clamp" => *place = json!((number - amount).max(0)),
                "append" => place.as_array_mut().unwrap().push(effect["value"].clone()),
                "set" => *place = effect["value"].clone(),
                _ => *place = json!(true),
            }
        }
        data
    }
}

fn defaults() -> Value {
    json!({"coins": 0, "stars": 0, "items": [], "vip": false, "profile": {"title": "new", "rank": 0}})
}

/// Of two equal items, a refund may take either.
fn in_any_order(mut data: Value) -> Value {
    data["items"]
        .as_array_mut()
        .unwrap()
        .sort_by_key(Value::to_string);
    data
}

/// What has been stored from outside a session, and has not reached its holder.
#[derive(Default)]
struct Unseen {
    purchases: Vec<(String, usize)>,
    refunds: Vec<(String, RefundPolicy)>,
}

struct Run {
    shop: Shop,
    game: Game,
    session: Option<Session<Value>>,
    model: Model,
    unseen: Unseen,
    names: Vec<String>,
}

impl Run {
    async fn take(&mut self, number: usize, step: Step) {
        let name = number.to_string();
        match step {
            Step::BuyInside(product) if self.session.is_some() => {
                self.buy_inside(name, product).await
            }
            Step::Buy(product) | Step::BuyInside(product) => self.buy(name, product).await,
            Step::Refund(which, policy) if !self.names.is_empty() => {
                self.refund(which.get(&self.names).clone(), policy).await
            }
            Step::Refund(..) => {}
            Step::EarnCoins => self.play(json!({"add": "coins", "amount": 30}), |data| {
                data["coins"] = json!(data["coins"].as_i64().unwrap() + 30)
            }),
            Step::EarnTitle => {
                let title = json!(format!("Hero {number}"));
                self.play(json!({"set": "profile.title", "value": title}), |data| {
                    data["profile"]["title"] = title.clone()
                });
            }
            Step::Save => self.save().await,
            Step::SaveUnheard => {
                if let Some(session) = &self.session {
                    self.shop.store.fault(Fault::LoseReply, 5);
                    let _unresolved = session.flush().await;
                    self.shop.store.fault(Fault::LoseReply, 0);
                }
                self.save().await;
            }
        }
    }

    async fn buy(&mut self, name: String, product: usize) {
        // An unlock that the holder's copy has already would be owed, which has tests of its own.
        if product == 6 && self.session.is_some() {
            self.save().await;
        }
        if self
            .game
            .edit(P, effects(effects_of(product)).once(&name))
            .await
            .is_ok()
        {
            self.unseen.purchases.push((name.clone(), product));
            self.names.push(name);
        }
        if product == 6 || self.session.is_none() {
            self.save().await;
        }
    }

    async fn buy_inside(&mut self, name: String, product: usize) {
        let session = self.session.as_ref().unwrap();
        if session
            .apply(effects(effects_of(product)).once(&name))
            .await
            .is_ok()
        {
            self.model.add(&name, effects_of(product));
            self.save().await;
            self.names.push(name);
        }
    }

    async fn refund(&mut self, name: String, policy: RefundPolicy) {
        let foreseen = self.game.preview_refund(P, &name, Some(policy)).await;
        let refunded = self
            .game
            .refund_with(P, &name, Some(policy), By::default())
            .await;
        assert_eq!(
            foreseen.map(|it| (it.outcome, it.entry.did)),
            refunded.clone().map(|it| (it.outcome, it.entry.did))
        );
        match outcome(refunded) {
            APPLIED => self.unseen.refunds.push((name, policy)),
            result => assert!(
                matches!(result, REPLAYED | Err(Reason::Mismatch)),
                "{result:?}"
            ),
        }
        if self.session.is_none() {
            self.save().await;
        }
    }

    fn play(&mut self, effect: Value, change: impl FnOnce(&mut Value)) {
        // Play inside a table that a purchase has set leaves all of that table, as it must.
        let has_set_table = self
            .model
            .happened
            .iter()
            .any(|(_, it)| *it == effects_of(10));
        if let Some(session) = self
            .session
            .as_ref()
            .filter(|_| effect["set"].is_null() || !has_set_table)
        {
            session.change(change).unwrap();
            self.model.add("play", json!([effect]));
        }
    }

    async fn save(&mut self) {
        let Unseen { purchases, refunds } = std::mem::take(&mut self.unseen);
        for (name, product) in purchases {
            self.model.add(&name, effects_of(product));
        }
        for (name, policy) in refunds {
            self.model.refund(&name, policy);
        }
        let expected = in_any_order(self.model.data());
        if let Some(session) = &self.session {
            session.flush().await.unwrap();
            assert_eq!(
                in_any_order(session.data().unwrap()),
                expected,
                "the holder's copy"
            );
        }
        assert_eq!(in_any_order(self.game.data(P).await.unwrap()), expected);
    }
}

async fn run(steps: Vec<Step>, in_session: bool, recent: usize) {
    let shop = Shop::default();
    let defaults = defaults().as_object().unwrap().clone();
    let game = Game::with_defaults("obby", shop.store.clone(), runtime(), defaults);
    let game = game.recent(recent).build().unwrap();
    let session = if in_session {
        game.open(P, "a").await.ok()
    } else {
        None
    };
    let mut run = Run {
        shop,
        game,
        session,
        model: Model::default(),
        unseen: Unseen::default(),
        names: Vec::new(),
    };
    for (number, step) in steps.into_iter().enumerate() {
        run.take(number, step).await;
    }
    run.save().await;
    let record = run.game.record(P).await.unwrap();
    assert_eq!(run.game.audit(&record, |_| ()).await, Ok(Vec::new()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn after_any_refunds_the_data_is_that_of_the_purchases_that_stand(
        steps in steps(),
        in_session: bool,
        recent in 1..6usize,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(run(steps, in_session, recent));
    }
}
