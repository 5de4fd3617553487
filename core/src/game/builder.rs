//! Setting up a [`Game`].

use std::{collections::BTreeMap, fmt::Debug, marker::PhantomData, sync::Arc, time::Duration};

use serde_json::{Map, Value};

use crate::{
    Codec, Data, Effect, Encoding, Error, Event, Game, Grant, PlayerId, Product, ProductId, Reason,
    RefundPolicy, Result, Runtime, Snapshots, Store, Timings, Verdict,
    driver::turns::Turns,
    format::probe,
    game::Core,
    limits,
    rules::Rules,
    rules::effect::diff,
    rules::schema::Schema,
    rules::typed::{self, Edit},
};

#[must_use]
pub struct Builder<D> {
    core: Core,
    /// The first mistake, kept for `build` to report.
    sound: Result<(), String>,
    data: PhantomData<fn() -> D>,
}

impl<D: Data + Default> Game<D> {
    /// A game whose data is `D`. Its name keeps its players apart from other games' in the same store.
    pub fn builder(name: &str, store: Arc<dyn Store>, runtime: Arc<dyn Runtime>) -> Builder<D> {
        let initial = typed::write(&D::default());
        let schema = Schema {
            initial: initial.clone().unwrap_or_default(),
            defaults: Map::new(),
            validators: vec![Box::new(|data| typed::read::<D>(data).map(drop))],
        };
        Builder::new(name, store, runtime, schema).require(initial.map(drop))
    }
}

impl Game {
    /// A game whose data is JSON. Its values keep the types of their defaults.
    pub fn with_defaults(
        name: &str,
        store: Arc<dyn Store>,
        runtime: Arc<dyn Runtime>,
        defaults: Map<String, Value>,
    ) -> Builder<Value> {
        Builder::new(
            name,
            store,
            runtime,
            Schema {
                initial: Map::new().into(),
                defaults,
                validators: Vec::new(),
            },
        )
    }
}

impl<D: Data> Builder<D> {
    fn new(name: &str, store: Arc<dyn Store>, runtime: Arc<dyn Runtime>, schema: Schema) -> Self {
        let rules = Rules {
            schema,
            products: BTreeMap::new(),
            closures: BTreeMap::new(),
            refund: RefundPolicy::Record,
        };
        let core = Core {
            name: name.to_owned(),
            rules,
            store,
            snapshots: None,
            runtime,
            codec: Box::new(Encoding::Json),
            key_for: Box::new(|player| player.to_string()),
            recent: 4,
            patience: Duration::from_secs(3),
            timings: None,
            announces: false,
            on_error: None,
            on_granted: None,
            turns: Turns::default(),
        };
        Self {
            core,
            sound: Ok(()),
            data: PhantomData,
        }
    }

    fn require(mut self, check: Result<(), String>) -> Self {
        self.sound = self.sound.and(check);
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Core)) -> Self {
        change(&mut self.core);
        self
    }

    /// Registers a product's grant. It runs on a copy and may run more than once, so it must change nothing but the data.
    pub fn product<V: Verdict>(
        self,
        id: impl Into<ProductId>,
        grant: impl Fn(&mut D, &Grant) -> V + Send + Sync + 'static,
    ) -> Self {
        let id = id.into();
        let closure = move |stored: &Value, told: &Grant| {
            let (edit, ()) = Edit::run(stored, |data| grant(data, told).into_result())?;
            let did = diff(&edit.before, &edit.after);
            Ok((edit.onto::<D>(stored), did))
        };
        self.listed(id.clone(), Product::default())
            .with(|core| drop(core.rules.closures.insert(id, Box::new(closure))))
    }

    /// Registers a product whose grant is a list of effects.
    pub fn listed(mut self, id: impl Into<ProductId>, product: Product) -> Self {
        let id = id.into();
        let sound = product
            .effects
            .iter()
            .try_for_each(Effect::check)
            .map_err(|why| format!("product {id}: {why}"));
        let is_new = self
            .core
            .rules
            .products
            .insert(id.clone(), product)
            .is_none();
        self.require(sound).require(if is_new {
            Ok(())
        } else {
            Err(format!("product {id} is registered twice"))
        })
    }

    /// What a refund of a registered product does to the data.
    pub fn refund_of(mut self, id: impl Into<ProductId>, policy: RefundPolicy) -> Self {
        let id = id.into();
        let found = self
            .core
            .rules
            .products
            .get_mut(&id)
            .map(|product| product.refund = Some(policy));
        self.require(
            found
                .ok_or_else(|| format!("product {id} must be registered before its refund policy")),
        )
    }

    /// What a refund does where the product does not say.
    pub fn refund(self, policy: RefundPolicy) -> Self {
        self.with(|core| core.rules.refund = policy)
    }

    /// A rule that the data must keep after every change.
    pub fn validator(
        self,
        check: impl Fn(&D) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.with(|core| {
            core.rules
                .schema
                .validators
                .push(Box::new(move |data| check(&typed::read(data)?)))
        })
    }

    /// Data with every field away from its default. `build` fails if storing it loses anything.
    pub fn sample(self, sample: &D) -> Self
    where
        D: Debug + PartialEq,
    {
        self.require(probe::data(sample))
    }

    pub fn codec(self, codec: impl Codec + 'static) -> Self {
        self.with(|core| core.codec = Box::new(codec))
    }

    /// How many entries a record keeps before older ones move to the archive. Every write pays for them.
    pub fn recent(self, entries: usize) -> Self {
        self.with(|core| core.recent = entries)
    }

    /// Replaces the mapping from a user id to the part of the storage key after `<game>/`.
    pub fn key_for(self, key_for: impl Fn(PlayerId) -> String + Send + Sync + 'static) -> Self {
        self.with(|core| core.key_for = Box::new(key_for))
    }

    /// How long a call waits for storage, retries included.
    pub fn patience(self, patience: Duration) -> Self {
        self.with(|core| core.patience = patience)
    }

    pub fn snapshots(self, snapshots: Arc<dyn Snapshots>) -> Self {
        self.with(|core| core.snapshots = Some(snapshots))
    }

    pub fn timings(self, timings: Timings) -> Self {
        self.with(|core| core.timings = Some(timings))
    }

    /// Stores a notice with every write that adds entries, so that no crash loses their events.
    pub fn durable_events(self, on: bool) -> Self {
        self.with(|core| core.announces = on)
    }

    /// Hears every error. Without it the library is silent.
    pub fn on_error(self, hook: impl Fn(PlayerId, &Error) + Send + Sync + 'static) -> Self {
        self.with(|core| core.on_error = Some(Box::new(hook)))
    }

    /// Hears each entry that this process stores, on a task of its own, so that it never holds up the answer.
    /// A crash can lose the call; see [`durable_events`](Self::durable_events).
    pub fn on_granted(self, hook: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.with(|core| core.on_granted = Some(Arc::new(hook)))
    }

    /// Checks the set-up and probes the codec.
    pub fn build(self) -> Result<Game<D>> {
        self.sound
            .and_then(|()| check(&self.core))
            .map_err(|why| Reason::Invalid.because(why))?;
        Ok(Game {
            core: Arc::new(self.core),
            data: PhantomData,
        })
    }
}

fn check(core: &Core) -> Result<(), String> {
    check_game_name(&core.name)?;
    if !(1..=limits::RECENT).contains(&core.recent) {
        return Err(format!(
            "`recent` must be from 1 to {}, not {}",
            limits::RECENT,
            core.recent
        ));
    }
    let Timings {
        beat,
        silence,
        autosave,
    } = core.timings();
    if beat.is_zero() || silence <= beat || autosave < beat {
        return Err("timings need a `beat` above zero, a longer `silence`, and an `autosave` at least as long".into());
    }
    let schema = &core.rules.schema;
    let defaults = schema.filled(schema.initial.clone());
    schema
        .check(&defaults)
        .map_err(|why| format!("the defaults are not valid: {why}"))?;
    probe::codec(&*core.codec, &defaults)
}

/// A game's name goes into storage keys, URLs and a MessagingService topic.
pub fn check_game_name(name: &str) -> Result<(), String> {
    if !(1..=64).contains(&name.len())
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    {
        return Err(format!(
            "{name:?} cannot name a game: use up to 64 letters, digits, `-` and `_`"
        ));
    }
    Ok(())
}
