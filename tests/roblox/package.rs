//! The client as it is shipped: its types and its model file.

use std::{collections::BTreeMap, error::Error, process::Command};

use grantonce_tests::{Site, root};
use luau_analyze::Checker;

fn modules() -> BTreeMap<String, String> {
    let files = std::fs::read_dir(root().join("clients/roblox/src"))
        .unwrap()
        .map(|file| file.unwrap().path());
    files
        .map(|path| {
            (
                path.file_stem().unwrap().to_str().unwrap().to_owned(),
                std::fs::read_to_string(path).unwrap(),
            )
        })
        .collect()
}

fn required(line: &str) -> Option<&str> {
    line.split_once(" = require(script.")
        .map(|(local, _)| local.trim_start_matches("local "))
}

/// The checker reads one file, so each module becomes a local, after those that it requires.
/// Each line is kept with where it came from.
fn bundle(name: &str, modules: &mut BTreeMap<String, String>, lines: &mut Vec<(String, String)>) {
    let Some(source) = modules.remove(name) else {
        return;
    };
    assert!(source.starts_with("--!strict\n"), "{name} is not strict");
    source
        .lines()
        .filter_map(required)
        .for_each(|needed| bundle(needed, modules, lines));
    let is_types = name == "Types";
    let body = (1..)
        .zip(source.lines())
        .skip(1)
        .filter(|(_, line)| required(line).is_none() && !(is_types && line.starts_with("return")));
    lines.extend((!is_types).then(|| (name.to_owned(), format!("local {name} = (function()"))));
    lines.extend(body.map(|(number, line)| {
        (
            format!("{name}:{number}"),
            line.replace("Types.", "").replace("export type", "type"),
        )
    }));
    lines.extend((!is_types).then(|| (name.to_owned(), "end)()".to_owned())));
}

#[test]
fn the_client_and_the_example_type_check() -> Result<(), Box<dyn Error>> {
    let mut modules = modules();
    let mut lines = Vec::new();
    let init = modules.remove("init").unwrap();
    modules.insert("GrantOnce".into(), init);
    modules.insert(
        "_example".into(),
        std::fs::read_to_string(root().join("clients/roblox/example/Shop.server.luau"))?
            + "return nil",
    );
    bundle("_example", &mut modules, &mut lines);
    assert_eq!(modules.keys().next(), None, "a module is never required");

    let mut checker = Checker::new()?;
    checker.add_definitions(include_str!("roblox.d.luau"))?;
    let source = lines
        .iter()
        .map(|(_, line)| line.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    assert!(
        !checker.check(&format!("{source}\nHttp.id(true)"))?.is_ok(),
        "the check does not see across modules"
    );
    let result = checker.check(&source)?;
    let errors: Vec<_> = result
        .errors()
        .iter()
        .map(|error| format!("{}: {}", lines[error.line as usize].0, error.message))
        .collect();
    assert!(
        errors.is_empty() && !result.timed_out,
        "{}",
        errors.join("\n")
    );
    Ok(())
}

#[test]
fn the_model_file_holds_every_module() -> Result<(), Box<dyn Error>> {
    let site = Site::empty();
    assert!(
        Command::new(root().join("clients/roblox/build-model"))
            .arg(site.path("model.rbxmx"))
            .output()?
            .status
            .success()
    );
    let model = rbx_xml::from_str_default(site.read("model.rbxmx"))?;
    let top = model.get_by_ref(model.root().children()[0]).unwrap();
    let scripts = top
        .children()
        .iter()
        .map(|child| model.get_by_ref(*child).unwrap())
        .map(|child| (child.name.as_str(), child))
        .chain([("init", top)]);
    let sources = scripts.map(|(name, script)| {
        (
            name.to_owned(),
            format!("{:?}", script.properties.values().next().unwrap()),
        )
    });
    let expected = modules()
        .into_iter()
        .map(|(name, source)| (name, format!("String({source:?})")));
    assert!(top.name == "GrantOnce" && sources.collect::<BTreeMap<_, _>>() == expected.collect());
    Ok(())
}
