//! The cases in `tests/catch-up.json`, which the Luau client runs too.

use crate::shop::*;

async fn run(name: &str, steps: &[Value]) {
    let (_, game) = open_shop();
    let session = game.open(P, "server").await.unwrap();
    for step in steps {
        let product = if step["gives"] == "sword" {
            SWORD
        } else {
            COINS
        };
        if let Some(name) = step["store"].as_str() {
            game.edit(P, Op::product(product).once(name)).await.unwrap();
        } else if let Some(name) = step["ahead"].as_str() {
            session
                .apply(Op::product(product).once(name))
                .await
                .unwrap();
        } else if let Some(name) = step["refund"].as_str() {
            game.refund(P, name, By::default()).await.unwrap();
        } else if step["bag"] == "full" {
            session
                .change(|wallet| wallet.items.resize(2, "junk".into()))
                .unwrap();
        } else if step["bag"] == "empty" {
            session
                .change(|wallet| wallet.items.retain(|item| item != "junk"))
                .unwrap();
        } else {
            session.flush().await.unwrap();
            let wallet = session.data().unwrap();
            let swords = wallet.items.iter().filter(|item| *item == "sword").count();
            let record = game.record(P).await.unwrap();
            let owed: Vec<_> = record.owed().iter().map(|owed| owed.seq).collect();
            let found = json!({"coins": wallet.coins, "swords": swords, "owed": owed});
            assert_eq!(found, step["caught_up"], "{name}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_catches_up_as_the_shared_cases_say() {
    let file: Value = serde_json::from_str(include_str!("../../../tests/catch-up.json")).unwrap();
    for (name, steps) in file["cases"].as_object().unwrap() {
        run(name, steps.as_array().unwrap()).await;
    }
}
