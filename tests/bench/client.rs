//! The Luau client, small and large.

#[path = "../roblox/json.rs"]
mod json;
#[path = "../roblox/vm.rs"]
#[expect(dead_code, reason = "the benchmark runs only the present client")]
mod vm;

pub fn run() {
    let [small, large, few, many] = vm::Vm::new(vm::Source::Present)
        .with_service("memory:")
        .require::<[f64; 4]>("timing")
        .unwrap();
    crate::heading(&[
        "Luau client, with the fake Roblox; mean ms",
        "Small",
        "Large",
    ]);
    println!("| A purchase, with 1 KB and 300 KB of data | {small:.1} | {large:.1} |");
    println!("| An idle minute, with 20 and 200 players | {few:.1} | {many:.1} |");
}
