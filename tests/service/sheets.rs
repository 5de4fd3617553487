use grantonce_service::sheet;
use grantonce_tests::*;
use proptest::{prelude::*, test_runner::RngSeed};

fn read(bytes: impl AsRef<[u8]>) -> Result<Value, String> {
    let rows = sheet::read(bytes.as_ref(), "b", &["vip".into()]).map_err(|error| error.message)?;
    Ok(rows
        .iter()
        .map(|row| json!([row.player, row.wanted.product, row.wanted.args]))
        .collect())
}

fn grant(site: &Site, sheet: &str, more: &[&str]) -> Ran {
    site.write("sheet.csv", sheet);
    site.run(&[&["grant", "--csv", "sheet.csv", "--batch", "outage"], more].concat())
}

#[test]
fn a_sheet_reads_the_same_however_it_was_saved() {
    let clean = "player,product,amount\n1234567890,vip,1500\n-2,12345,\n";
    let expected = Ok(json!([[1_234_567_890, "vip", {"amount": 1500}], [-2, "12345", null]]));
    for sheet in [
        clean,
        "\u{feff}player,product,amount\r\n1234567890,vip,1500\r\n-2,12345,\r\n,,\r\n",
        "sep=;\rPlayer;PRODUCT;Amount\r1.234.567.890;VIP;1500,00\r-2;12.345",
        "Outage, 2 January\t\t\n\n\tamount\tproduct\t player \n\t1 500\tvip\t1234567890.0\n\n\t\t12345\t'-2\n",
        "\"player\",\"product\",\"amount\"\n\"1,234,567,890\",\"vip\",\"1,500\"\n\"=\"\"-2\"\"\",\"12,345\",\"\"\n",
        "player,product,amount\nhttps://www.roblox.com/users/1234567890/profile,vip,1.500E+03\n-2,12345",
    ] {
        assert_eq!(read(sheet), expected, "{sheet:?}");
    }
    assert_eq!(
        read(
            format!("\u{feff}{clean}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        ),
        expected
    );
    assert_eq!(
        read("player;product;itemId;Rate;On;Code\n7;vip;2 é;1,5;TRUE;007"),
        Ok(json!([[7, "vip", {"itemId": "2 é", "rate": 1.5, "on": true, "code": "007"}]]))
    );
}

#[test]
fn what_is_rounded_or_ambiguous_is_refused_by_its_line() {
    for (row, cause) in [
        ("1.23457E+11,vip", "rounded"),
        ("1234567890123450,vip", "rounded"),
        ("7,1.5E+9", "rounded"),
        ("1.000,vip", "decimal mark or a thousands mark"),
        ("7,vip,1.500", "decimal mark or a thousands mark"),
        ("7,vip,50 gems", "not a plain number"),
        ("7,vip,n/a", "not a plain number"),
        ("7.5,vip", "not a user id"),
        (",vip", "not a user id"),
        ("7,", "product is missing"),
        ("7,vip,1,stray", "no heading"),
        ("7,vip,\"open\n 8,vip,1", "not closed"),
        ("7,vip, \"1", "space before it"),
        ("\"1,000,00\",vip", "not a user id"),
    ] {
        let error = read(format!(
            "player,product,amount\r\n1,vip,\"'two\r\nlines\"\r\n\r\n{row}\r\n"
        ))
        .unwrap_err();
        assert!(
            error.starts_with("line 5: ") && error.contains(cause),
            "{row}: {error}"
        );
    }
    for cell in ["$15", "#DIV/0!", "１５"] {
        assert!(
            read(format!("player,product,level\n7,vip,{cell}"))
                .unwrap_err()
                .contains("not a plain number")
        );
    }
    assert!(
        read(b"player,product\n7,caf\xe9")
            .unwrap_err()
            .contains("line 2 is not UTF-8")
    );
    for (sheet, cause) in [
        ("user,item\n7,vip", "headings"),
        ("player,product,Player\n7,vip,8", "two columns"),
        ("player,product\n", "no rows"),
    ] {
        assert!(read(sheet).unwrap_err().contains(cause));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_panics_the_reader(text in "([0-9]{1,17}|[-−,;.\"'= \r\n\u{a0}éE+]|vip){0,30}") {
        let sheet = format!("player,product,x\n{text}");
        prop_assert!(read(sheet).map_or_else(|error| error.contains("line") || error.contains("no rows"), |rows| rows[0][0].is_i64()));
    }

    #[test]
    fn sorting_a_sheet_changes_no_name(mut rows in prop::collection::vec("[12],(vip|5),[123]", 1..12)) {
        let named = |rows: &[String]| {
            let rows = sheet::read(format!("player,product,n\n{}", rows.join("\n")).as_bytes(), "b", &[]).unwrap();
            rows.into_iter().map(|row| ((row.player, row.wanted.once), row.wanted.args)).collect::<std::collections::BTreeMap<_, _>>()
        };
        let before = named(&rows);
        rows.sort();
        prop_assert_eq!((before.len(), before), (rows.len(), named(&rows)));
    }
}

#[test]
fn the_whole_sheet_is_checked_first_and_running_it_again_grants_nothing_twice() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    assert!(
        grant(&site, "player,product\n7,12345\n8,54321", &[])
            .failed()
            .contains("line 3: no grant is registered for product 54321")
    );
    let sheet = "player,product,why\n7,12345,a\n8,12345,a\n7,12345,b";
    assert!(
        grant(&site, sheet, &["--dry-run"])
            .ok()
            .contains("Would grant 3 of 3")
    );
    assert_eq!(server.coins(7), 0);
    assert!(grant(&site, sheet, &[]).ok().contains("Granted 3 of 3"));
    assert!(
        grant(
            &site,
            "player,product,why\n7,12345,b\n9,12345,a\n8,12345,a\n7,12345,a",
            &[]
        )
        .ok()
        .contains("Granted 1 of 4 rows; 3 were granted before")
    );
    assert!(
        grant(&site, "player,product,why\n6,12345,a\n8,12345,edited", &[])
            .failed()
            .contains("line 3: this batch has already")
    );
    assert_eq!(
        [6, 7, 8, 9].map(|player| server.coins(player)),
        [0, 200, 100, 100]
    );
    server.op(7, json!({"once": "owned", "product": "vip"}));
    assert!(
        grant(&site, "player,product\n7,vip\n6,vip", &[])
            .failed()
            .contains("already unlocked")
    );
    assert_eq!(server.coins(6), 1_000);
}

#[test]
fn a_sheet_that_was_killed_part_way_can_be_run_again() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let sheet = (0..3_000).fold("player,product".to_owned(), |sheet, player| {
        sheet + &format!("\n{player},12345")
    });
    site.write("sheet.csv", &sheet);
    let first = Process(
        site.command(binary("grantonce"))
            .args(["grant", "--csv", "sheet.csv", "--batch", "outage"])
            .spawn()
            .unwrap(),
    );
    eventually(|| (server.coins(0) > 0).then_some(()));
    drop(first);
    let second = grant(&site, &sheet, &["--json"]).json();
    assert!(second["replayed"].as_u64() > Some(0) && second["failed"] == 0);
    let exact = "SELECT count(*) FROM records WHERE CAST(bytes AS TEXT) ->> '$.data.coins' = 100";
    assert_eq!(
        site.sqlite().query_row(exact, [], |row| row.get(0)),
        Ok(3_000)
    );
}
