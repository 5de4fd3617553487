//! Compensation sheets: CSV with the columns `player` and `product`, and any others as `args`.

mod cell;
mod run;

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord, Trim};
use grantonce_core::{Json, OnceName, PlayerId, ProductId, Reason, Result};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub use self::run::{Mode, Run, stops_sheet};

/// Rows that may stand above the header.
const TITLE_ROWS: usize = 50;
/// Each row's arguments repeat the headings.
const HEADING_BYTES: usize = 200;
const COLUMNS: usize = 200;
/// Bad rows that one error names.
const NAMED: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Row {
    pub line: usize,
    #[serde(serialize_with = "as_text")]
    #[schema(value_type = String)]
    pub player: PlayerId,
    /// An earlier row is the same in every cell. Both are granted.
    pub repeats: bool,
    #[serde(flatten)]
    pub wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Wanted {
    pub once: String,
    #[schema(value_type = String)]
    pub product: ProductId,
    #[serde(default)]
    #[schema(value_type = Value)]
    pub args: Json,
}

fn as_text<S: Serializer>(player: &PlayerId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(player)
}

struct Header {
    separator: u8,
    /// Records up to and including the header.
    records: usize,
    player: usize,
    product: usize,
    names: Vec<String>,
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = ReaderBuilder::new();
    // With text for input and ragged rows allowed, no record can be an error.
    reader
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .delimiter(separator)
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
}

fn header(text: &str) -> Result<Header, String> {
    let find = |separator| {
        records(text, separator)
            .take(TITLE_ROWS)
            .enumerate()
            .find_map(|(index, record)| {
                let column = |name: &str| {
                    record
                        .iter()
                        .position(|cell| cell.eq_ignore_ascii_case(name))
                };
                let names = record.iter().map(cell::heading).collect();
                Some(Header {
                    separator,
                    records: index + 1,
                    player: column("player")?,
                    product: column("product")?,
                    names,
                })
            })
    };
    let header = b",;\t|"
        .iter()
        .copied()
        .find_map(find)
        .ok_or("no row has the headings `player` and `product`")?;
    if let Some(long) = header
        .names
        .iter()
        .position(|name| name.len() > HEADING_BYTES)
    {
        return Err(format!(
            "the heading of column {} is longer than {HEADING_BYTES} bytes",
            long + 1
        ));
    }
    if header.names.iter().filter(|name| !name.is_empty()).count() > COLUMNS {
        return Err(format!(
            "a sheet may have at most {COLUMNS} columns with headings"
        ));
    }
    let mut seen = std::collections::BTreeSet::new();
    match header
        .names
        .iter()
        .find(|name| !name.is_empty() && !seen.insert(name.to_lowercase()))
    {
        Some(name) => Err(format!("two columns are headed `{name}`")),
        None => Ok(header),
    }
}

impl Header {
    /// A quote that is not closed makes one cell of the rows after it.
    fn swallows_a_row(&self, cell: &str) -> bool {
        let separator = self.separator as char;
        let mut later_lines = cell
            .split(['\r', '\n'])
            .skip(1)
            .filter(|line| line.contains(separator));
        later_lines.any(|line| {
            line.split(separator)
                .nth(self.player)
                .is_some_and(|id| cell::player(id.trim_matches([' ', '"']), self.separator).is_ok())
        })
    }

    fn row(&self, line: usize, record: &StringRecord, products: &[String]) -> Result<Row, String> {
        let cell = |column| record.get(column).unwrap_or_default();
        let player = cell::player(cell(self.player), self.separator)?;
        let product = cell::product(cell(self.product), self.separator, products)?;
        let mut args = Map::new();
        for (column, text) in record
            .iter()
            .enumerate()
            .filter(|(at, text)| ![self.player, self.product].contains(at) && !text.is_empty())
        {
            let name = self.names.get(column).filter(|name| !name.is_empty());
            let name = name.ok_or_else(|| format!("{text:?} is in a column with no heading"))?;
            if self.swallows_a_row(text)
                || (text.starts_with('"') && text.matches('"').count() == 1)
            {
                return Err(format!(
                    "a quote in the column `{name}` is not closed, or has a space before it"
                ));
            }
            args.insert(
                name.clone(),
                cell::argument(name, &text.replace("\r\n", "\n"), self.separator)?,
            );
        }
        let args = if args.is_empty() {
            Value::Null
        } else {
            args.into()
        };
        Ok(Row {
            line,
            player,
            repeats: false,
            wanted: Wanted {
                once: String::new(),
                product,
                args: args.into(),
            },
        })
    }
}

/// Reads a whole sheet, or names its bad rows. `products` are the config's, to match names whatever
/// their case.
pub fn read(bytes: &[u8], batch: &str, products: &[String]) -> Result<Vec<Row>> {
    read_while(bytes, batch, products, |_| Ok(()))
}

/// The same, but it stops as soon as `admit` refuses a row.
pub(crate) fn read_while(
    bytes: &[u8],
    batch: &str,
    products: &[String],
    mut admit: impl FnMut(&Row) -> Result<(), String>,
) -> Result<Vec<Row>> {
    let invalid = |why: String| Reason::Invalid.because(why);
    OnceName::new(batch)
        .map_err(|_| invalid("the batch needs a name, of at most 512 bytes on one line".into()))?;
    let text = crate::text(bytes).map_err(invalid)?;
    let header = header(&text).map_err(invalid)?;
    let newline = if text.contains('\n') { '\n' } else { '\r' };
    let mut rows = Vec::new();
    let mut faults = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    for record in records(&text, header.separator)
        .skip(header.records)
        .filter(|record| record.iter().any(|cell| !cell.is_empty()))
    {
        // A record's position is where the one before it ended, which may be some empty lines
        // earlier.
        let start = text.len()
            - text[record.position().map_or(0, |at| at.byte() as usize)..]
                .trim_start_matches(['\r', '\n'])
                .len();
        line += text[std::mem::replace(&mut counted, start)..start]
            .matches(newline)
            .count();
        match header.row(line, &record, products) {
            Ok(row) => {
                admit(&row).map_err(invalid)?;
                rows.push(row);
            }
            Err(why) => faults.push(format!("line {line}: {why}")),
        }
    }
    if rows.is_empty() && faults.is_empty() {
        faults.push("the sheet has no rows under its header".into());
    }
    refuse(faults)?;
    name(&mut rows, batch.trim());
    Ok(rows)
}

/// One error for a sheet's faults, if it has any.
pub fn refuse(mut faults: Vec<String>) -> Result<()> {
    if let unnamed @ 1.. = faults.len().saturating_sub(NAMED) {
        faults.splice(NAMED.., [format!("and {unnamed} more")]);
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Reason::Invalid.because(faults.join("\n")))
    }
}

/// A name comes from what a row says and not from where it stands, so sorting the sheet changes
/// nothing. The args are left to the terms: a row whose amount was edited is then a mismatch, not a
/// second grant.
fn name(rows: &mut [Row], batch: &str) {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        alike
            .entry((row.player, row.wanted.product.clone()))
            .or_default()
            .push(row);
    }
    for ((_, product), mut rows) in alike {
        rows.sort_by_cached_key(|row| row.wanted.args.to_string());
        for index in 0..rows.len() {
            rows[index].repeats =
                index > 0 && rows[index - 1].wanted.args == rows[index].wanted.args;
            rows[index].wanted.once = format!("batch:{batch}:{product}:{}", index + 1);
        }
    }
}

/// The player in a cell, or in anything else that someone has typed.
pub(crate) fn player(text: &str) -> Result<PlayerId, String> {
    cell::player(text, b',')
}
