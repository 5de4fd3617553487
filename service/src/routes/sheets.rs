//! Compensation sheets, for the support page. It reads the sheet once, then sends its rows a batch
//! at a time.

use std::sync::Arc;

use axum::{Json, extract::State, response::Response};
use grantonce_core::Outcome;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::batch::{Batch, Each, Part};
use crate::{
    Service,
    auth::{Caller, SUPPORT},
    http::{Answer, Params, Problem, Raw, memory},
    sheet::{self, Mode, Row, Wanted},
};

const ROWS: usize = 20_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Naming {
    /// Names the grants, so that the same sheet under the same batch grants nothing twice.
    batch: String,
}

#[derive(Serialize, ToSchema)]
pub struct Sheet {
    rows: Vec<Row>,
}

/// Reads a CSV file. It grants nothing.
#[utoipa::path(
    post,
    path = "/sheets",
    params(Naming),
    request_body(content = String, content_type = "text/csv"),
    responses((status = OK, body = Sheet)),
)]
pub async fn read(
    State(service): State<Arc<Service>>,
    caller: Caller<SUPPORT>,
    Params(naming): Params<Naming>,
    Raw(bytes): Raw,
) -> Answer<Sheet> {
    let products = service.products(caller.game.name());
    let mut count = 0;
    let mut cost = 0;
    let admit = |row: &Row| {
        count += 1;
        // Its name is still to come: the batch's, the product's, and a number.
        let name = json!([naming.batch, row.wanted.product, ROWS]);
        cost += memory::cost(&json!(row).to_string()) + memory::cost(&name.to_string());
        if count <= ROWS && cost <= memory::REPLY {
            return Ok(());
        }
        Err(format!(
            "the sheet is too large from line {} on: the page takes {ROWS} short rows at most. \
             Use the command `grantonce grant --csv`",
            row.line
        ))
    };
    let read = async { sheet::read_while(&bytes, &naming.batch, &products, admit) };
    Ok(Json(Sheet {
        rows: memory::taking_turns(read).await?,
    }))
}

/// The shape of the body, for the document.
#[derive(ToSchema)]
#[expect(
    dead_code,
    reason = "it only describes a body that is read a part at a time"
)]
pub struct Rows {
    players: Vec<Each<Wanted>>,
    dry_run: Option<bool>,
    in_game: Option<bool>,
    note: Option<String>,
}

#[derive(Deserialize)]
struct Options {
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    in_game: bool,
    note: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct RowOutcome {
    #[schema(value_type = String)]
    outcome: Outcome,
}

#[derive(Serialize, ToSchema)]
pub struct RowResults<T> {
    /// In the order asked.
    players: Vec<Part<T>>,
    /// Some row must be mended before any is granted.
    faulty: bool,
}

/// Grants rows of a sheet, or with `dry_run` says what that would do.
#[utoipa::path(
    post,
    path = "/sheets/rows",
    request_body = Rows,
    responses((status = OK, body = RowResults<RowOutcome>)),
)]
pub async fn grant(caller: Caller<SUPPORT>, batch: Batch) -> Result<Response, Problem> {
    let options: Options = batch.options()?;
    let run = &sheet::Run {
        game: &caller.game,
        in_game: options.in_game,
        key: &caller.key,
        note: options.note,
    };
    let mode = if options.dry_run {
        Mode::Preview
    } else {
        Mode::Grant
    };
    let players = batch.each(&caller.slots, |player, wanted: Wanted, _| async move {
        let outcome = run.row(mode, player, &wanted).await?;
        Ok(RowOutcome { outcome })
    });
    let players = players.await?;
    let faulty = players
        .iter()
        .filter(|part| !part.again)
        .filter_map(|part| part.reason)
        .any(sheet::stops_sheet);
    Ok(batch.reply(&RowResults { players, faulty }))
}
