//! `roblox-signature: t=<seconds>,v1=<base64 of HMAC-SHA256(secret, "<t>.<raw body>")>`

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;

/// The window that Roblox's docs suggest, in seconds.
const WINDOW: u64 = 600;

#[derive(Debug)]
pub struct Signed {
    time: String,
    tag: Vec<u8>,
}

pub fn parse(header: &str, now: i64) -> Result<Signed, &'static str> {
    let field = |name| {
        header
            .split(',')
            .find_map(|field| field.trim().strip_prefix(name))
    };
    let time = field("t=").ok_or("the `roblox-signature` header is missing, or has no time")?;
    let tag = field("v1=").ok_or(
        "the notification is not signed: set a secret on the webhook in Roblox's dashboard",
    )?;
    if !time
        .parse::<i64>()
        .is_ok_and(|time| time.abs_diff(now) <= WINDOW)
    {
        return Err("the signature's time is more than 10 minutes from now");
    }
    Ok(Signed {
        time: time.to_owned(),
        tag: BASE64_STANDARD
            .decode(tag)
            .map_err(|_| "the signature is not base64")?,
    })
}

impl Signed {
    pub fn verifies(&self, secret: &str, body: &[u8]) -> bool {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        hmac::verify(
            &key,
            &[self.time.as_bytes(), b".", body].concat(),
            &self.tag,
        )
        .is_ok()
    }
}
