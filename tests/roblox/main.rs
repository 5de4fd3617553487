//! The real Luau client, in a real Luau VM under a fake Roblox, against the real server.
//!
//! `ROBLOX_PURCHASES` sets the size of the random test, and `ROBLOX_FIRST_SEED` where it starts.

mod json;
mod vm;

use libtest_mimic::{Arguments, Failed, Trial};
use mlua::{Function, Table};

use crate::vm::{Patch, Vm};

const SPECS: [&str; 7] = [
    "receipts",
    "setup",
    "ledger",
    "delivery",
    "outages",
    "ownership",
    "gifts",
];

/// Each rule of the delivery design that a model check showed to be needed: how to take it out, and the spec that must then fail.
const RULES: [(&str, Patch, &str); 9] = [
    (
        "only_the_next_entry_runs",
        ("Delivery", "if isAt(state, previous) then", "if true then"),
        "an_entry_runs_only_right_after_the_live_cursor",
    ),
    (
        "a_reply_never_resets_a_cursor",
        (
            "Delivery",
            "feed.start and state.cursor == nil",
            "feed.start",
        ),
        "a_late_reply_never_resets_a_cursor",
    ),
    (
        "the_report_lists_what_is_owed",
        ("Sync", "owed = owed }", "owed = {} }"),
        "a_wipe_keeps_what_was_owed",
    ),
    (
        "what_is_owed_is_tried_again",
        ("Delivery", "#held.state.owed == 0 or", "true or"),
        "an_owed_entry_blocks_nothing_and_is_tried_on_every_load_and_delivery",
    ),
    (
        "a_player_with_no_ledger_gets_cursor_zero",
        (
            "Delivery",
            "feed.start and state.cursor == nil",
            "feed.start and state.cursor == nil and #feed.entries > 0",
        ),
        "a_player_who_never_bought_gets_cursor_zero_and_costs_no_write",
    ),
    (
        "the_field_is_seen_saved_first",
        (
            "Saves",
            "return State.dropped(context, held.state, Saves.savedState(context, held)) == nil",
            "return true",
        ),
        "row_23_a_schema_that_drops_the_field_is_a_loud_error_and_nothing_runs",
    ),
    (
        "the_cursor_identifies_its_entry",
        ("Delivery", " and live.id == cursor.id", ""),
        "a_reply_for_another_cursor_of_the_same_number_is_not_used",
    ),
    (
        "a_refund_waits_for_an_owed_grant",
        (
            "Delivery",
            "if isTargetOwed(state, entry) then",
            "if false then",
        ),
        "a_refund_of_an_owed_entry_ends_as_grant_then_refund",
    ),
    (
        "a_grant_is_acknowledged_only_once_saved",
        ("Claims", "return State.has(saved, name)", "return true"),
        "row_01_a_receipt_is_granted_only_after_a_save_holds_grant_and_id",
    ),
];

fn run_spec(wanted: &str, patch: Option<Patch>) -> mlua::Result<()> {
    let vm = Vm::new(patch).with_service("sqlite:acme.db");
    let specs = SPECS
        .iter()
        .map(|file| vm.require::<Table>(&format!("specs/{file}")).unwrap());
    specs
        .filter_map(|specs| specs.get::<Function>(wanted).ok())
        .next()
        .expect("no such spec")
        .call(())
}

fn random() -> Result<(), Failed> {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value: String| value.parse().unwrap());
    let (wanted, mut seed, mut totals) = (
        setting("ROBLOX_PURCHASES", 1_500u64),
        setting("ROBLOX_FIRST_SEED", 1),
        [0u64; 4],
    );
    while totals[0] < wanted {
        let vm = Vm::new(None).with_service("memory:");
        let counts: [u64; 4] = vm
            .require::<Function>("random/run")?
            .call(seed)
            .map_err(|error| format!("seed {seed}: {error}"))?;
        totals = std::array::from_fn(|index| totals[index] + counts[index]);
        seed += 1;
    }
    let [purchases, faults, doubled, lost] = totals;
    println!("purchases={purchases} faults={faults} doubled={doubled} lost={lost}");
    if doubled + lost == 0 {
        Ok(())
    } else {
        Err("the auditor found violations".into())
    }
}

fn main() {
    let (lister, mut trials) = (Vm::new(None), Vec::new());
    for file in SPECS {
        for (name, _) in lister
            .require::<Table>(&format!("specs/{file}"))
            .unwrap()
            .pairs::<String, Function>()
            .map(Result::unwrap)
        {
            trials.push(Trial::test(format!("{file}::{name}"), move || {
                Ok(run_spec(&name, None)?)
            }));
        }
    }
    for (rule, patch, spec) in RULES {
        let must_fail = move || {
            run_spec(spec, Some(patch))
                .err()
                .map(drop)
                .ok_or_else(|| format!("{spec} passes without the rule").into())
        };
        trials.push(Trial::test(
            format!("rules::a_spec_fails_unless_{rule}"),
            must_fail,
        ));
    }
    trials.push(Trial::test(
        "random::no_purchase_is_doubled_or_lost",
        random,
    ));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
