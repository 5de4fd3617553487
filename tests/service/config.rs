use grantonce_tests::*;

#[test]
fn a_config_error_names_its_line_and_cause_and_never_a_secret() {
    for (right, wrong, expected) in [
        (
            "universe_id",
            "universe",
            "line 8: unknown field `universe`",
        ),
        (
            "studio = \"acme\"",
            "studio = \"acne\"",
            "line 7: there is no [studios.acne]",
        ),
        ("sqlite:acme.db", "postgres:x", "line 3: `storage` is"),
        (
            "sqlite:acme.db",
            "sqlite::memory:",
            "line 3: \"sqlite:\" takes the path of a file",
        ),
        ("env:LIVE", "hunter2", "line 14: a secret is"),
        (
            "env:LIVE",
            "sha256:hunter2",
            "line 14: \"sha256:\" takes 64",
        ),
        (
            "{ role = \"game\", secret = \"env:LIVE\" }",
            "\"hunter2\"",
            "line 14: found text",
        ),
        ("\"game\"", "\"gamer\"", "line 14: unknown variant `gamer`"),
        (
            "amount = 100 ",
            "amount = 0 ",
            "line 19: the `amount` for coins must be above zero",
        ),
        (
            "add = \"coins\", amount = 100 ",
            "append = \"coins\", value = 1 ",
            "line 19: product 12345: coins is a number, not a list",
        ),
        (
            "{ gives = 12345 }",
            "{ gives = 1 }",
            "line 22: product 999: it gives 1",
        ),
        (
            "{ gives = 12345 }",
            "{}",
            "line 22: product 999: it grants nothing",
        ),
        (
            "games.obby",
            "games.\"o/bby\"",
            "line 6: \"o/bby\" cannot name a game",
        ),
        (
            "env:LIVE",
            "env:UNSET",
            "the environment variable UNSET is not set",
        ),
    ] {
        let site = Site::new(&CONFIG.replace(right, wrong));
        for command in [&["check"][..], &["serve", "--listen", "127.0.0.1:0"]] {
            let said = site.run(command).failed();
            assert!(
                said.contains(expected) && !said.contains("hunter2"),
                "{expected}: {said}"
            );
        }
    }
}

#[test]
fn row_17_listing_a_product_twice_is_an_error() {
    for again in ["12345", "\"12345.0\""] {
        let said = Site::new(&format!("{CONFIG}{again} = {{ in_game = true }}\n"))
            .run(&["check"])
            .failed();
        assert!(
            said.contains("line 23: duplicate key")
                || said.contains("line 23: product 12345.0: it is listed twice"),
            "{said}"
        );
    }
}

#[test]
fn a_config_saved_on_windows_reads_the_same() {
    let windows = format!("\u{feff}{}", CONFIG.replace('\n', "\r\n"));
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let site = Site::empty();
        site.write("grantonce.toml", bytes);
        site.run(&["storage", "init"]).ok();
        assert_eq!(site.serve().buy(7, "a"), "200 applied");
    }
}

#[test]
fn a_path_is_relative_to_the_config() {
    let site = Site::empty();
    std::fs::create_dir(site.path("conf")).unwrap();
    site.write("conf/x.toml", CONFIG);
    site.run(&["storage", "init", "--config", "conf/x.toml"])
        .ok();
    site.run(&["check", "--config", "conf/x.toml"]).ok();
    assert!(site.path("conf/acme.db").exists());
    assert!(
        site.run(&[
            "serve",
            "--config",
            "missing.toml",
            "--listen",
            "127.0.0.1:0"
        ])
        .failed()
        .contains("cannot read missing.toml")
    );
}

#[test]
fn check_tries_each_store() {
    let mut site = Site::new(&CONFIG.replace("sqlite:acme.db", "dynamodb:purchases"));
    site.env.push(("AWS_ENDPOINT_URL", Aws::start().url));
    assert!(
        site.run(&["check"])
            .failed()
            .contains("ResourceNotFoundException")
    );
    assert!(site.run(&["storage", "init"]).ok().contains("created"));
    assert!(site.run(&["storage", "init"]).ok().contains("found"));
    site.run(&["check"]).ok();
}

#[test]
fn a_key_can_be_a_hash_or_an_ssm_parameter() {
    let aws = Aws::start();
    let made = Site::empty().run(&["key", "new", "--json"]).json();
    let site = Site::on_dynamodb(
        &CONFIG
            .replace("env:LIVE", made["secret"].as_str().unwrap())
            .replace("env:OWNER", "ssm:/obby/owner"),
        &aws,
    );
    let server = site.serve();
    let bearer = format!("bearer {}", made["key"].as_str().unwrap());
    assert_eq!(
        server
            .raw(
                "GET",
                "/v1/games/obby/players/7",
                &[("authorization", &bearer)],
                b""
            )
            .status,
        200
    );
    assert_eq!(server.get("/players/7").brief(), "503 unavailable");
    aws.behaviour()
        .parameters
        .insert("/obby/owner".into(), "owner-secret".into());
    eventually(|| (server.get("/players/7").status == 200).then_some(()));
    aws.take_calls();
    assert_eq!(server.send("wrong", "GET", "/players/7", b"").status, 401);
    let is_cached = aws
        .take_calls()
        .iter()
        .all(|call| call.action != "ssm:GetParameter");
    assert!(is_cached);
}

#[test]
fn a_table_may_be_in_another_region_and_account() {
    let aws = Aws::start();
    let elsewhere = "region = \"eu-west-1\"\nrole = \"arn:aws:iam::000000000000:role/grantonce\"\nwebhook_secrets";
    let site = Site::on_dynamodb(&CONFIG.replace("webhook_secrets", elsewhere), &aws);
    site.run(&["grant", "7", "12345", "--once", "a"]).ok();
    let calls = aws.take_calls();
    let mut actions: Vec<_> = calls.iter().map(|call| &call.action).collect();
    actions.dedup();
    assert_eq!(
        actions,
        ["sts:AssumeRole", "dynamodb:GetItem", "dynamodb:PutItem"]
    );
    assert!(
        calls[2].signature.contains("Credential=assumed/")
            && calls[2]
                .signature
                .contains("/eu-west-1/dynamodb/aws4_request")
    );
}
