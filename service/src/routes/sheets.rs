//! Compensation sheets, for the support page. It reads the sheet once, then sends its rows a batch
//! at a time.

use std::sync::Arc;

use axum::{Json, extract::State};
use grantonce_core::Outcome;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::batch::{Batch, Part};
use crate::{
    Service,
    auth::{Caller, SUPPORT},
    http::{Answer, Body, Params, Problem, Raw},
    sheet::{self, Mode, Row, Wanted},
};

/// Keeps the answer inside Lambda's 6 MB.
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
    let rows = sheet::read(&bytes, &naming.batch, &service.products(caller.game.name()))?;
    if rows.len() > ROWS {
        return Err(Problem::invalid(format!(
            "a sheet of more than {ROWS} rows needs the command `grantonce grant --csv`"
        )));
    }
    Ok(Json(Sheet { rows }))
}

#[derive(Deserialize, ToSchema)]
pub struct Rows {
    #[serde(flatten)]
    rows: Batch<Wanted>,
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
pub struct RowResults {
    /// In the order asked.
    players: Vec<Part<RowOutcome>>,
    /// Some row must be mended before any is granted.
    faulty: bool,
}

/// Grants rows of a sheet, or with `dry_run` says what that would do.
#[utoipa::path(
    post,
    path = "/sheets/rows",
    request_body = Rows,
    responses((status = OK, body = RowResults)),
)]
pub async fn grant(caller: Caller<SUPPORT>, Body(body): Body<Rows>) -> Answer<RowResults> {
    let run = &sheet::Run {
        game: &caller.game,
        in_game: body.in_game,
        key: &caller.key,
        note: body.note,
    };
    let mode = if body.dry_run {
        Mode::Preview
    } else {
        Mode::Grant
    };
    let results = body.rows.answer(|player, wanted| async move {
        let outcome = run.row(mode, player, &wanted).await?;
        Ok(RowOutcome { outcome })
    });
    let players = results.await?.0.players;
    let mut reasons = players.iter().filter_map(|part| part.reason);
    let faulty = reasons.any(sheet::stops_sheet);
    Ok(Json(RowResults { players, faulty }))
}
