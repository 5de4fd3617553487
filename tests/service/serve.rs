use std::{
    io::{BufRead, Read, Write},
    net::TcpStream,
};

use grantonce_tests::*;

#[test]
fn with_no_config_the_printed_curl_line_grants_once_and_a_restart_keeps_it() {
    let site = Site::empty();
    let mut server = site.serve();
    let curl = server
        .stdout
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .find(|line| line.starts_with("curl "))
        .unwrap();
    let run = |line: &str| {
        serde_json::from_slice::<Value>(
            &site
                .command("sh")
                .args(["-c", line])
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    assert_eq!(
        [run(&curl)["outcome"].clone(), run(&curl)["outcome"].clone()],
        ["applied", "replayed"]
    );

    let first_url = server.url.clone();
    drop(server);
    let server = site.serve();
    assert_eq!(
        run(&curl.replace(&first_url, &server.url))["outcome"],
        "replayed"
    );
    let keys = site.read("grantonce.keys");
    let key = keys
        .lines()
        .find_map(|line| line.strip_prefix("SUPPORT_KEY="))
        .unwrap();
    assert_eq!(
        server
            .raw(
                "GET",
                "/v1/games/obby/players/7",
                &[("authorization", &format!("Bearer {key}"))],
                b""
            )
            .ok()["data"]["coins"],
        100
    );
    assert!(!site.read("grantonce.toml").contains("go_") && !site.read("log").contains("go_"));

    let other = Site::empty();
    drop(other.serve());
    assert!(!other.read("grantonce.keys").contains(key));
}

#[test]
fn sigterm_finishes_the_requests_under_way() {
    let site = Site::new(CONFIG);
    let mut server = site.serve();
    let address = server.url.replace("http://", "");
    let body = receipt(7, "a").to_string();
    let mut stream = TcpStream::connect(&address).unwrap();
    let head = "POST /v1/games/obby/receipts HTTP/1.1\r\nauthorization: Bearer live-secret\r\nexpect: 100-continue";
    write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
    stream
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();
    server.process.signal("-TERM");
    eventually(|| TcpStream::connect(&address).err());
    stream.write_all(body.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("PurchaseGranted") && server.process.0.wait().unwrap().success());
}

#[test]
fn each_request_has_one_json_log_line_with_its_id_and_no_secret() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let id = server.post("live", "/receipts", &receipt(7, "a")).headers["x-request-id"].clone();
    server.send("stolen", "GET", "/players/7", b"");
    let log = site.read("log");
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        (&lines[0]["request_id"], &lines[0]["span"]["key"]),
        (&json!(id.to_str().unwrap()), &json!("live"))
    );
    assert!(
        lines.len() == 2 && lines[1]["status"] == 401 && !log.contains("-secret"),
        "{log}"
    );
}

#[test]
fn the_openapi_document_lists_the_routes_that_are_served_and_documented() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    let document = server.raw("GET", "/openapi.json", &[], b"").ok();
    assert_eq!(document, site.run(&["openapi"]).json());
    let manual = std::fs::read_to_string(root().join("docs/http.md")).unwrap();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods
            .as_object()
            .unwrap()
            .keys()
            .filter(|key| *key != "parameters")
            .map(|key| key.to_uppercase())
        {
            let filled = path
                .replace("{game}", "obby")
                .replace("{studio}", "acme")
                .replace(['{', '}'], "");
            assert!(
                [200, 401].contains(&server.raw(&method, &filled, &[], b"").status),
                "{method} {path}"
            );
            assert!(
                manual.contains(&format!(
                    "`{method} {}",
                    path.trim_start_matches("/v1/games/{game}")
                )),
                "docs/http.md lacks {method} {path}"
            );
        }
    }
    for reference in document
        .to_string()
        .split("#/components/schemas/")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
    {
        assert!(
            document["components"]["schemas"].get(reference).is_some(),
            "{reference} is not defined"
        );
    }
}
