//! Tables, JSON and progress.

use std::io::{Write, stdout};

use anyhow::Result;
use comfy_table::{Table, presets::NOTHING};
use grantonce_service::inert;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

pub fn line(text: impl AsRef<str>) -> Result<()> {
    Ok(writeln!(stdout(), "{}", inert(text.as_ref()))?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// Prints nothing where there are no rows.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(headings).add_rows(
        rows.into_iter()
            .map(|row| row.map(|cell| inert(&cell).into_owned())),
    );
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    if table.is_empty() {
        Ok(())
    } else {
        line(table.trim_fmt())
    }
}

/// Drawn on standard error, and only on a terminal.
pub fn progress(what: &'static str, total: Option<usize>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total as u64),
            "{msg} {wide_bar} {human_pos}/{human_len} ({eta})",
        ),
        None => (ProgressBar::no_length(), "{spinner} {msg} {human_pos}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    bar.with_style(style)
        .with_message(what)
        .with_finish(indicatif::ProgressFinish::AndClear)
}
