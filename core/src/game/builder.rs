//! Setting up a [`Game`].

use std::{collections::BTreeMap, fmt::Debug, marker::PhantomData, sync::Arc, time::Duration};

use serde_json::{Map, Value};

use super::{Context, context::Hooks};
use crate::{
    Codec, Data, Effect, Encoding, Error, Event, Game, Grant, PATIENCE, PlayerId, Product,
    ProductId, Reason, RefundPolicy, Result, Runtime, Snapshots, Storage, Store, Timings, Verdict,
    driver::{Driver, Settings},
    format::probe,
    limits,
    rules::{
        Closure, Rules,
        effect::diff,
        schema::Schema,
        typed::{self, Edit},
    },
};

#[must_use]
pub struct Builder<D> {
    store: Arc<dyn Store>,
    runtime: Arc<dyn Runtime>,
    patience: Duration,
    settings: Settings,
    schema: Schema,
    products: BTreeMap<ProductId, Product>,
    closures: BTreeMap<ProductId, Closure>,
    refund: RefundPolicy,
    timings: Option<Timings>,
    hooks: Hooks,
    /// The first mistake, kept for `build` to report.
    mistake: Option<String>,
    data: PhantomData<fn() -> D>,
}

impl<D: Data + Default> Builder<D> {
    pub(super) fn typed(name: &str, store: Arc<dyn Store>, runtime: Arc<dyn Runtime>) -> Self {
        let initial = typed::write(&D::default());
        let schema = Schema {
            initial: initial.clone().unwrap_or_default().into(),
            defaults: Map::new(),
            validators: vec![Box::new(|data| typed::read::<D>(data).map(|_| ()))],
        };
        Self::new(name, store, runtime, schema).require(initial)
    }
}

impl Builder<Value> {
    pub(super) fn json(
        name: &str,
        store: Arc<dyn Store>,
        runtime: Arc<dyn Runtime>,
        defaults: Map<String, Value>,
    ) -> Self {
        let schema = Schema {
            initial: Value::from(Map::new()).into(),
            defaults,
            validators: Vec::new(),
        };
        Self::new(name, store, runtime, schema)
    }
}

impl<D: Data> Builder<D> {
    fn new(name: &str, store: Arc<dyn Store>, runtime: Arc<dyn Runtime>, schema: Schema) -> Self {
        let settings = Settings {
            game: name.to_owned(),
            snapshots: None,
            codec: Box::new(Encoding::Json),
            key_for: Box::new(|player| player.to_string()),
            recent: 4,
            durable_events: false,
            sinks: Vec::new(),
            on_granted: None,
        };
        Self {
            store,
            runtime,
            patience: PATIENCE,
            settings,
            schema,
            products: BTreeMap::new(),
            closures: BTreeMap::new(),
            refund: RefundPolicy::default(),
            timings: None,
            hooks: Hooks::default(),
            mistake: None,
            data: PhantomData,
        }
    }

    fn require<T>(mut self, check: Result<T, String>) -> Self {
        self.mistake = self.mistake.or(check.err());
        self
    }

    /// Registers a product's grant. It runs on a copy and may run more than once, so it must change
    /// nothing but the data.
    pub fn product<V: Verdict>(
        mut self,
        id: impl Into<ProductId>,
        grant: impl Fn(&mut D, &Grant) -> V + Send + Sync + 'static,
    ) -> Self {
        let id = id.into();
        let closure = move |stored: &Value, told: &Grant| {
            let (edit, ()) = Edit::run(stored, |data| grant(data, told).into_result())?;
            let did = diff(&edit.before, &edit.after);
            Ok((edit.onto::<D>(stored), did))
        };
        self.closures.insert(id.clone(), Box::new(closure));
        self.listed(id, Product::default())
    }

    /// Registers a product whose grant is a list of effects.
    pub fn listed(mut self, id: impl Into<ProductId>, product: Product) -> Self {
        let id = id.into();
        let effects = product.effects.iter().try_for_each(Effect::check);
        self = self.require(effects.map_err(|why| format!("product {id}: {why}")));
        if self.products.insert(id.clone(), product).is_some() {
            self.mistake
                .get_or_insert(format!("product {id} is registered twice"));
        }
        self
    }

    /// What a refund of a registered product does to the data.
    pub fn refund_of(mut self, id: impl Into<ProductId>, policy: RefundPolicy) -> Self {
        let id = id.into();
        let found = self
            .products
            .get_mut(&id)
            .map(|product| product.refund = Some(policy));
        self.require(
            found
                .ok_or_else(|| format!("product {id} must be registered before its refund policy")),
        )
    }

    /// What a refund does where neither it nor the product says. By default it takes back what is left.
    pub fn refund(mut self, policy: RefundPolicy) -> Self {
        self.refund = policy;
        self
    }

    /// A rule that the data must keep after every change.
    pub fn validator(
        mut self,
        check: impl Fn(&D) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        let validator = move |data: &Value| check(&typed::read(data)?);
        self.schema.validators.push(Box::new(validator));
        self
    }

    /// Data with every field away from its default. `build` fails if storing it loses anything.
    pub fn sample(self, sample: &D) -> Self
    where
        D: Debug + PartialEq,
    {
        self.require(probe::data(sample))
    }

    pub fn codec(mut self, codec: impl Codec + 'static) -> Self {
        self.settings.codec = Box::new(codec);
        self
    }

    /// How many entries a record keeps before older ones move to the archive. Every write pays for
    /// them.
    pub fn recent(mut self, entries: usize) -> Self {
        self.settings.recent = entries;
        self
    }

    /// Replaces the mapping from a user id to the part of the storage key after `<game>/`.
    pub fn key_for(mut self, key_for: impl Fn(PlayerId) -> String + Send + Sync + 'static) -> Self {
        self.settings.key_for = Box::new(key_for);
        self
    }

    /// How long a call waits for storage, retries included.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    pub fn snapshots(mut self, snapshots: Arc<dyn Snapshots>) -> Self {
        self.settings.snapshots = Some(snapshots);
        self
    }

    pub fn timings(mut self, timings: Timings) -> Self {
        self.timings = Some(timings);
        self
    }

    /// Stores a notice with every write that adds entries, so that no crash loses their events.
    pub fn durable_events(mut self, on: bool) -> Self {
        self.settings.durable_events = on;
        self
    }

    /// Stores durable events for the sinks of these names. A follower that lacks one of them, as
    /// during a deploy, then parks its events for a follower that has it.
    pub fn events_for(mut self, sinks: Vec<String>) -> Self {
        self.settings.durable_events |= !sinks.is_empty();
        self.settings.sinks = sinks;
        self
    }

    /// Hears every error. Without it the library is silent.
    pub fn on_error(mut self, hook: impl Fn(PlayerId, &Error) + Send + Sync + 'static) -> Self {
        self.hooks.on_error = Some(Box::new(hook));
        self
    }

    /// Hears why the snapshot store has failed. Beats are then durable saves, which cost far more.
    pub fn on_fallback(mut self, hook: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.hooks.on_fallback = Some(Box::new(hook));
        self
    }

    /// Hears each entry that this process stores, on a task of its own, so that it never holds up
    /// the answer. A crash can lose the call; see [`durable_events`](Self::durable_events).
    pub fn on_granted(mut self, hook: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.settings.on_granted = Some(Arc::new(hook));
        self
    }

    /// Checks the set-up and probes the codec.
    pub fn build(self) -> Result<Game<D>> {
        let timings = self.timings.unwrap_or(match self.settings.snapshots {
            Some(_) => Timings::WITH_SNAPSHOTS,
            None => Timings::DURABLE,
        });
        self.check(timings)
            .map_err(|why| Reason::Invalid.because(why))?;
        let storage = Storage::new(self.store, self.runtime, self.patience);
        let driver = Driver::new(storage, self.settings, self.schema.initial.clone());
        let rules = Rules::new(self.schema, self.products, self.closures, self.refund);
        Ok(Game::new(Context::new(rules, driver, timings, self.hooks)))
    }

    fn check(&self, timings: Timings) -> Result<(), String> {
        if let Some(mistake) = &self.mistake {
            return Err(mistake.clone());
        }
        check_game_name(&self.settings.game)?;
        let recent = self.settings.recent;
        if !(1..=limits::RECENT).contains(&recent) {
            return Err(format!(
                "`recent` must be from 1 to {}, not {recent}",
                limits::RECENT
            ));
        }
        let Timings {
            beat,
            silence,
            autosave,
        } = timings;
        if beat.is_zero() || silence <= beat || autosave < beat {
            let why = "timings need a `beat` above zero, a longer `silence`, and an `autosave` at \
                       least as long";
            return Err(why.into());
        }
        let defaults = self.schema.filled(&self.schema.initial);
        self.schema
            .check(&defaults, &self.schema.initial)
            .map_err(|why| format!("the defaults are not valid: {why}"))?;
        probe::codec(&*self.settings.codec, &defaults)
    }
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
