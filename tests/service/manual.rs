use grantonce_tests::root;

/// The names of the tests in a folder.
fn tests_in(folder: &str) -> Vec<String> {
    let sources: String = std::fs::read_dir(root().join(folder))
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    let names = sources
        .split("fn ")
        .chain(sources.split("function specs."))
        .filter_map(|rest| rest.split('(').next());
    names.map(str::to_owned).collect()
}

#[test]
fn every_promise_and_behaviour_in_the_manual_has_its_test() {
    let surfaces = [
        ("R", tests_in("core/tests/library")),
        ("H", tests_in("tests/service")),
        ("L", tests_in("tests/roblox/specs")),
    ];
    let manual = std::fs::read_to_string(root().join("docs/guarantees.md")).unwrap();
    let mut checked = 0;
    for cells in manual
        .lines()
        .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>())
    {
        let ["", number, _, proof, ""] = cells[..] else {
            continue;
        };
        if let Some(test) = proof.strip_prefix('`') {
            assert!(
                surfaces[0]
                    .1
                    .iter()
                    .any(|name| name == test.trim_end_matches('`')),
                "promise {number}"
            );
        } else if number.len() == 2 {
            for (surface, names) in surfaces
                .iter()
                .filter(|(surface, _)| proof.contains(surface))
            {
                assert!(
                    names.iter().any(|name| name.starts_with("row_")
                        && name.split('_').take(4).any(|part| part == number)),
                    "row {number} on {surface}"
                );
            }
        } else {
            continue;
        }
        checked += 1;
    }
    assert_eq!(checked, 8 + 41);
}
