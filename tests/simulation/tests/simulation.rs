use grantonce_simulation::{sessions, simulate};

#[test]
fn one_seed_replays_exactly_and_another_differs() {
    for seed in 0..3 {
        let run = simulate(seed);
        assert_eq!(run, simulate(seed));
        assert!(
            run.purchases > 100
                && run.faults > 50
                && run.fingerprint != simulate(seed + 3).fingerprint
        );
    }
}

/// In simulated time, so the result does not depend on the machine.
#[test]
fn a_crash_loses_under_2_s_a_take_over_takes_under_4_5_s_and_an_hour_makes_at_most_13_durable_writes()
 {
    for costs in (0..20).map(sessions::measure) {
        assert!(
            costs.lost_millis <= 2_000
                && costs.take_over_millis <= 4_500
                && costs.durable_writes <= 13,
            "{costs:?}"
        );
    }
}
