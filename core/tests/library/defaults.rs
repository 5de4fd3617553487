//! Data under defaults that change from one deployment to the next.

use crate::shop::*;

fn with_defaults(shop: &Shop, defaults: Value) -> Game {
    let defaults = defaults.as_object().unwrap().clone();
    let game = Game::with_defaults("obby", shop.store.clone(), runtime(), defaults);
    game.product("closure", |data, _| data["coins"] = json!(5))
        .build()
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_value_from_under_an_earlier_default_stops_nothing() {
    let shop = Shop::default();
    let add = |path| Op::effects([Effect::add(path, 1)]);
    let old = with_defaults(&shop, json!({"coins": 0, "speed": 1.5}));
    old.edit(P, add("speed")).await.unwrap();
    let new = with_defaults(&shop, json!({"coins": 0, "speed": 2}));
    new.edit(P, add("coins")).await.unwrap();
    new.edit(P, add("speed")).await.unwrap();
    let held = new.open_remote(P, "a").await.unwrap();
    let save = |data| new.save_remote(P, held.position.clone(), data, AfterSave::Hold);
    save(json!({"coins": 2, "speed": 3.5})).await.unwrap();
    assert_eq!(
        reason(save(json!({"coins": 2.5, "speed": 3.5})).await),
        Reason::Refused
    );
    assert_eq!(
        reason(save(json!({"speed": "fast"})).await),
        Reason::Refused
    );
    assert_eq!(new.data(P).await, Ok(json!({"coins": 2, "speed": 3.5})));
}

#[tokio::test(start_paused = true)]
async fn what_no_session_effect_or_closure_has_changed_follows_its_default() {
    let shop = Shop::default();
    let defaults = |n| json!({"coins": n, "slots": n, "pet": {"name": "", "age": n, "size": n}});
    let old = with_defaults(&shop, defaults(1));
    old.edit(P, Op::effects([Effect::set("pet.name", "Rex")]))
        .await
        .unwrap();
    old.edit(P, Op::product("closure")).await.unwrap();
    let session = old.open(P, "a").await.unwrap();
    session
        .change(|data| data["pet"]["age"] = json!(3))
        .unwrap();
    session.close().await.unwrap();
    let held = old.open_remote(P, "b").await.unwrap();
    let closed = old.save_remote(P, held.position, held.data.unwrap(), AfterSave::LetGo);
    assert_eq!(closed.await.unwrap().data, None);
    assert_eq!(
        with_defaults(&shop, defaults(9)).data(P).await,
        Ok(json!({"coins": 5, "slots": 9, "pet": {"name": "Rex", "age": 3, "size": 9}}))
    );
}
