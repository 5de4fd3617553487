use grantonce_tests::*;

/// The steps are in `tests/console/browser.js`. With `SCREENSHOTS` set to a folder, it saves each
/// page there.
#[test]
fn support_can_do_its_work_in_a_browser() {
    let site = Site::new(CONFIG);
    let server = site.serve();
    notify(
        &server,
        "n",
        "TransactionRefunded",
        json!({"UserId": 9, "TransactionId": "<b>late</b>"}),
    );
    let mut node = std::process::Command::new("node");
    let output = node
        .arg(root().join("tests/console/browser.js"))
        .arg(&server.url)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(
        [server.coins(156), server.coins(1), server.coins(2)],
        [1_000, 100, 1_000]
    );
}
