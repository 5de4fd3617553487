//! The real Luau client, in a real Luau VM under a fake Roblox, against the real server.
//!
//! `ROBLOX_PURCHASES` sets the size of the random test, and `ROBLOX_FIRST_SEED` where it starts.

mod json;
mod rules;
mod vm;

use libtest_mimic::{Arguments, Failed, Trial};
use mlua::{Function, Table};

use crate::{
    rules::{RULES, Rule},
    vm::{Source, Vm},
};

/// The files of specs that the last release had.
const RELEASED_SPECS: [&str; 7] = [
    "receipts",
    "setup",
    "ledger",
    "delivery",
    "outages",
    "ownership",
    "gifts",
];

const NEWER_SPECS: [&str; 2] = ["catch_up", "formats"];

fn files(source: Source) -> Vec<&'static str> {
    match source {
        Source::Released => RELEASED_SPECS.into(),
        _ => [&RELEASED_SPECS[..], &NEWER_SPECS].concat(),
    }
}

fn run_spec(wanted: &str, source: Source) -> mlua::Result<()> {
    let vm = Vm::new(source).with_service("sqlite:acme.db");
    let mut files = files(source).into_iter();
    let spec = files.find_map(|file| {
        let specs = vm.require::<Table>(&format!("specs/{file}")).unwrap();
        specs.get::<Function>(wanted).ok()
    });
    spec.expect("no such spec").call(())
}

fn specs(source: Source, prefix: &str) -> Vec<Trial> {
    let lister = Vm::new(source);
    let mut trials = Vec::new();
    for file in files(source) {
        let specs = lister.require::<Table>(&format!("specs/{file}")).unwrap();
        for (name, _) in specs.pairs::<String, Function>().map(Result::unwrap) {
            trials.push(Trial::test(format!("{prefix}{file}::{name}"), move || {
                Ok(run_spec(&name, source)?)
            }));
        }
    }
    trials
}

fn is_needed(rule: &Rule) -> Result<(), Failed> {
    match run_spec(rule.spec, Source::Patched(rule.patch)) {
        Ok(()) => Err(format!("{} passes without the rule", rule.spec).into()),
        Err(error) if error.to_string().contains(rule.damage) => Ok(()),
        Err(error) => Err(format!("it fails for another reason: {error}").into()),
    }
}

fn random() -> Result<(), Failed> {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value: String| value.parse().unwrap());
    let wanted = setting("ROBLOX_PURCHASES", 1_500u64);
    let mut seed = setting("ROBLOX_FIRST_SEED", 1);
    let mut totals = [0u64; 4];
    while totals[0] < wanted {
        let vm = Vm::new(Source::Present).with_service("memory:");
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
    let mut trials = specs(Source::Present, "");
    trials.extend(specs(Source::Released, "released::"));
    for rule in RULES {
        let name = format!("rules::a_spec_fails_unless_{}", rule.name);
        trials.push(Trial::test(name, move || is_needed(&rule)));
    }
    trials.push(Trial::test(
        "random::no_purchase_is_doubled_or_lost",
        random,
    ));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
