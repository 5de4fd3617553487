//! Seeded properties of what is parsed and decided.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::shop::*;

fn run<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(test)
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (0..9i64).prop_map(Value::from),
        "[ab]".prop_map(Value::from)
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        let table = prop::collection::btree_map("[abc]|a\\.b", inner.clone(), 0..3)
            .prop_map(|fields| json!(fields));
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(Value::from),
            table
        ]
    })
}

fn effect() -> impl Strategy<Value = Effect> {
    (
        0..5,
        "coins|items|profile\\.title|x|x\\.y",
        1..50i64,
        value(),
    )
        .prop_map(|(verb, path, amount, value)| match verb {
            0 => Effect::add(&path, amount),
            1 => Effect::subtract(&path, amount),
            2 => Effect::append(&path, value),
            3 => Effect::set(&path, value),
            _ => Effect::unlock(&path),
        })
}

/// A refund puts a removed item back at the end of its list, and leaves a new counter at zero.
fn unordered(value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(Value::to_string).collect();
            items.sort();
            json!(items)
        }
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| **value != 0)
            .map(|(key, value)| (key.clone(), unordered(value)))
            .collect(),
        scalar => scalar.clone(),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_spelling_of_an_id_is_one_id(id: i64, small in -(1i64 << 53) + 1..1 << 53) {
        for (json, id) in [(json!(id), id), (json!(id.to_string()), id), (json!(format!("{id}.0")), id), (json!(small as f64), small)] {
            prop_assert_eq!(serde_json::from_value::<PlayerId>(json.clone()).unwrap(), PlayerId(id));
            prop_assert_eq!(serde_json::from_value::<ProductId>(json).unwrap(), ProductId::from(id));
        }
    }

    #[test]
    fn an_id_that_may_have_been_rounded_is_refused(large in 9_007_199_254_740_992.0..1e30f64, whole in 0..1_000_000i64) {
        for json in [json!(large), json!(-large), json!(whole as f64 + 0.5), json!(format!("{whole}.5")), json!(format!("{whole}.")), json!(u64::MAX)] {
            prop_assert!(serde_json::from_value::<PlayerId>(json).is_err());
        }
    }

    #[test]
    fn an_effect_reads_back_as_it_was_written(effect in effect()) {
        prop_assert_eq!(serde_json::from_value::<Effect>(json!(effect)).unwrap(), effect);
    }

    #[test]
    fn ops_apply_whole_or_not_at_all_and_the_history_explains_the_data(ops in prop::collection::vec((0..12u8, prop::collection::vec(effect(), 1..3), any::<bool>()), 1..20)) {
        run(async {
            let game = Shop::default().json().recent(2).refund(RefundPolicy::Debt).build().unwrap();
            buy(&game, "a").await.unwrap();
            for (name, effects, is_refund) in ops {
                let before = game.record(P).await.unwrap();
                let name = name.to_string();
                let result = if is_refund { game.refund(P, &name, By::default()).await } else { game.edit(P, Op::effects(effects).once(&name)).await };
                assert_eq!(outcome(result) != APPLIED, game.record(P).await.unwrap() == before);
            }
            let findings = game.audit(&game.record(P).await.unwrap(), |_| ()).await.unwrap();
            assert!(findings.iter().all(|finding| finding.kind == "owed"), "{findings:?}");
        });
    }

    #[test]
    fn refunding_a_closure_undoes_whatever_it_did(before in value(), after in value()) {
        run(async {
            let put = |data: &mut Value, grant: &Grant| data["x"] = grant.args["x"].clone();
            let game = Shop::default().json().product("put", put).refund(RefundPolicy::Debt).build().unwrap();
            for (name, x) in [("before", &before), ("after", &after)] {
                game.edit(P, Op::product("put").args(json!({"x": x})).once(name)).await.unwrap();
            }
            game.refund(P, "after", By::default()).await.unwrap();
            assert_eq!(unordered(&game.data(P).await.unwrap()["x"]), unordered(&before));
        });
    }

    #[test]
    fn a_record_with_damaged_bytes_never_panics(damage in prop::collection::vec((any::<usize>(), any::<u8>()), 1..4), zstd: bool) {
        run(async {
            let shop = Shop::default();
            let game = shop.json().codec(if zstd { Encoding::Zstd } else { Encoding::Json }).build().unwrap();
            buy_many(&game, 0..6).await;
            let mut record = shop.store.read("obby/7").await.unwrap().unwrap();
            for (at, byte) in damage {
                let length = record.bytes.len();
                record.bytes[at % length] = byte;
            }
            let write = Write { expected: Some(record.revision), record: record.clone(), expires: None, notice: None };
            assert_eq!(shop.store.write("obby/7", &write).await, Written::Stored);
            if buy(&game, "next").await == Err(Reason::Unavailable) {
                assert_eq!(shop.store.read("obby/7").await, Ok(Some(record)));
            }
        });
    }
}
