//! A client of the HTTP API.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::{Agent, http};

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub game: String,
    agent: Agent,
}

#[derive(Clone, Debug)]
pub struct Reply {
    /// Zero if no answer came.
    pub status: u16,
    pub headers: http::HeaderMap,
    /// Text that is not JSON is a string.
    pub body: Value,
}

impl Reply {
    /// The status with the outcome or the reason, such as `200 applied` or `409 mismatch`.
    pub fn brief(&self) -> String {
        let word = self.body["outcome"]
            .as_str()
            .or(self.body["reason"].as_str());
        format!("{} {}", self.status, word.unwrap_or_default())
            .trim()
            .to_owned()
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }
}

impl Api {
    pub fn new(url: &str) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(30)));
        Self {
            url: url.to_owned(),
            game: "obby".into(),
            agent: config
                .max_idle_connections(200)
                .max_idle_connections_per_host(200)
                .build()
                .into(),
        }
    }

    pub fn game(&self, game: &str) -> Self {
        Self {
            game: game.to_owned(),
            ..self.clone()
        }
    }

    pub fn raw(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let answer = self
            .agent
            .run(request.body(body).unwrap())
            .and_then(|response| {
                let (parts, mut body) = response.into_parts();
                Ok((parts, body.read_to_string()?))
            });
        match answer {
            Ok((parts, text)) => Reply {
                status: parts.status.as_u16(),
                headers: parts.headers,
                body: serde_json::from_str(&text).unwrap_or(text.into()),
            },
            Err(error) => Reply {
                status: 0,
                headers: http::HeaderMap::new(),
                body: error.to_string().into(),
            },
        }
    }

    /// `key` is `live`, `desk` or `owner`; `path` is under the game's.
    pub fn send(&self, key: &str, method: &str, path: &str, body: &[u8]) -> Reply {
        self.raw(
            method,
            &format!("/v1/games/{}{path}", self.game),
            &[("authorization", &format!("Bearer {key}-secret"))],
            body,
        )
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("owner", "GET", path, b"")
    }

    pub fn post(&self, key: &str, path: &str, body: &Value) -> Reply {
        self.send(key, "POST", path, body.to_string().as_bytes())
    }

    pub fn buy(&self, player: i64, id: impl ToString) -> String {
        self.post("live", "/receipts", &crate::receipt(player, id))
            .brief()
    }

    pub fn op(&self, player: i64, op: Value) -> String {
        self.post("desk", &format!("/players/{player}/ops"), &op)
            .brief()
    }

    pub fn refund(&self, player: i64, name: &str) -> String {
        self.post(
            "desk",
            &format!("/players/{player}/refunds"),
            &json!({"once": name}),
        )
        .brief()
    }

    /// Sends a receipt of any product, for 399 Robux.
    pub fn sell(&self, player: i64, product: impl Into<Value>, id: impl ToString) -> String {
        let mut receipt = crate::receipt(player, id);
        receipt["ProductId"] = product.into();
        receipt["CurrencySpent"] = json!(399);
        self.post("live", "/receipts", &receipt).brief()
    }

    /// Sends a batch of one, and returns that player's part.
    pub fn ask(&self, path: &str, part: Value) -> Value {
        self.post("live", path, &json!({"players": [part]})).ok()["players"][0].take()
    }

    pub fn data(&self, player: i64) -> Value {
        self.get(&format!("/players/{player}")).ok()["data"].take()
    }

    pub fn history(&self, player: i64) -> Value {
        self.get(&format!("/players/{player}/history")).ok()
    }

    pub fn coins(&self, player: i64) -> i64 {
        self.data(player)["coins"].as_i64().unwrap()
    }

    /// The whole history.
    pub fn entries(&self, player: i64) -> Vec<Value> {
        let mut entries = Vec::new();
        loop {
            let page = self
                .get(&format!(
                    "/players/{player}/entries?after={}&limit=200",
                    entries.len()
                ))
                .ok();
            entries.extend(page["entries"].as_array().unwrap().clone());
            if page["more"] == false {
                return entries;
            }
        }
    }
}
