//! Cells as spreadsheets write them. What could be read in two ways is refused.

use grantonce_core::{PlayerId, ProductId};
use serde_json::Value;

const ROUNDED: &str =
    "a spreadsheet has rounded it; format the column as text and paste the ids again";
const GROUP_MARKS: [char; 7] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '’'];

enum Number {
    Whole(i64),
    Fraction(f64),
    /// `1.500` is a thousand and a half, or one and a half.
    Either {
        grouped: i64,
        is_whole_both_ways: bool,
    },
    Rounded,
}

/// Removes the two ways of forcing a cell to be text: `'123` and `="123"`.
fn bare(cell: &str) -> &str {
    cell.strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
        .or(cell.strip_prefix('\''))
        .unwrap_or(cell)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn ungrouped(text: &str) -> Option<String> {
    let Some(mark) = text.chars().find(|it| GROUP_MARKS.contains(it)) else {
        return is_digits(text).then(|| text.to_owned());
    };
    let groups: Vec<_> = text.split(mark).collect();
    let regular = groups[0].len() <= 3
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    (regular && groups.iter().all(|group| is_digits(group))).then(|| groups.concat())
}

fn number(cell: &str, separator: u8) -> Option<Number> {
    let (sign, text) = cell
        .strip_prefix(['-', '−'])
        .map_or(("", cell), |rest| ("-", rest));
    let whole = |digits: &str| format!("{sign}{digits}").parse().ok();
    if let Some((mantissa, exponent)) = text.split_once("E+").or(text.split_once("e+")) {
        let value: f64 = format!("{sign}{text}").replace(',', ".").parse().ok()?;
        // Digits that the mantissa does not show are lost.
        let is_exact = mantissa.bytes().filter(u8::is_ascii_digit).count()
            > exponent.parse().ok()?
            && value.abs() < 1e15;
        return Some(match value.fract() {
            _ if !is_exact => Number::Rounded,
            0.0 => Number::Whole(value as i64),
            _ => Number::Fraction(value),
        });
    }
    if let Some(digits) = ungrouped(text) {
        // Where commas separate cells, the decimal mark is the dot.
        let decimal_marks = text
            .matches(|it| it == '.' || (it == ',' && separator != b','))
            .count();
        return Some(match whole(&digits)? {
            // A spreadsheet keeps 15 digits, and pads with zeros.
            _ if digits.len() > 15 && digits[15..].bytes().all(|byte| byte == b'0') => {
                Number::Rounded
            }
            grouped if decimal_marks == 1 => Number::Either {
                grouped,
                is_whole_both_ways: digits.ends_with("000"),
            },
            grouped => Number::Whole(grouped),
        });
    }
    let (integer, fraction) = text.rsplit_once(['.', ','])?;
    if integer.contains(&text[integer.len()..=integer.len()]) {
        return None;
    }
    let integer = ungrouped(integer).filter(|_| is_digits(fraction))?;
    if fraction.bytes().all(|byte| byte == b'0') {
        return number(&format!("{sign}{integer}"), separator);
    }
    format!("{sign}{integer}.{fraction}")
        .parse()
        .ok()
        .map(Number::Fraction)
}

fn id(cell: &str, separator: u8) -> Result<Option<i64>, String> {
    // A cell that was forced to be text has kept all its digits.
    if let (true, Ok(id)) = (bare(cell) != cell, bare(cell).parse()) {
        return Ok(Some(id));
    }
    match number(bare(cell), separator) {
        Some(
            Number::Whole(id)
            | Number::Either {
                grouped: id,
                is_whole_both_ways: false,
            },
        ) => Ok(Some(id)),
        Some(Number::Either { .. }) => Err(ambiguous(cell)),
        Some(Number::Rounded) => Err(format!("{cell:?} is not an exact id: {ROUNDED}")),
        Some(Number::Fraction(_)) | None => Ok(None),
    }
}

fn ambiguous(cell: &str) -> String {
    format!("{cell:?} could have a decimal mark or a thousands mark: write it with neither")
}

pub fn player(cell: &str, separator: u8) -> Result<PlayerId, String> {
    let in_url = cell
        .split_once("roblox.com/")
        .and_then(|(_, path)| path.split_once("users/")?.1.split(['/', '?', '#']).next());
    id(in_url.unwrap_or(cell), separator)?
        .map(PlayerId)
        .ok_or_else(|| format!("{cell:?} is not a user id"))
}

pub fn product(cell: &str, separator: u8, known: &[String]) -> Result<ProductId, String> {
    if let Some(id) = id(cell, separator)? {
        return Ok(id.into());
    }
    let name = bare(cell);
    let alike: Vec<_> = known
        .iter()
        .filter(|known| known.eq_ignore_ascii_case(name))
        .collect();
    match alike[..] {
        _ if name.is_empty() => Err("the product is missing".into()),
        [only] => Ok(only.as_str().into()),
        _ => Ok(name.into()),
    }
}

pub fn argument(heading: &str, cell: &str, separator: u8) -> Result<Value, String> {
    let has_leading_zero = cell.len() > 1 && cell.starts_with('0') && is_digits(cell);
    match number(cell, separator).filter(|_| !has_leading_zero) {
        // Luau would round it.
        Some(Number::Whole(whole)) if whole.unsigned_abs() >= 1 << 53 => {
            Ok(whole.to_string().into())
        }
        Some(Number::Whole(whole)) => Ok(whole.into()),
        Some(Number::Fraction(fraction)) => Ok(fraction.into()),
        Some(Number::Either { .. }) => Err(ambiguous(cell)),
        Some(Number::Rounded) => Err(format!("{cell:?} is not exact: {ROUNDED}")),
        // Under another heading, `50 gems` or `n/a` could be a reason or an item's name.
        None if is_spoilt_number(cell, separator)
            || (heading == "amount" && bare(cell) == cell) =>
        {
            Err(format!(
                "{cell:?} is not a plain number: mend it, or start it with ' to keep it as text"
            ))
        }
        None => Ok(cell
            .to_ascii_lowercase()
            .parse::<bool>()
            .map_or_else(|_| bare(cell).into(), Value::from)),
    }
}

/// A formula's error, or a number with a unit or in other digits. As text it would break a
/// handler's arithmetic.
fn is_spoilt_number(cell: &str, separator: u8) -> bool {
    let without_unit = cell
        .trim_start_matches("R$")
        .trim_matches(['$', '€', '£', '¥', '%', ' ', '\u{a0}']);
    let is_error = [
        "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#ERROR!", "NaN",
    ]
    .contains(&cell);
    is_error
        || (without_unit != cell && number(without_unit, separator).is_some())
        || (!cell.is_ascii() && cell.chars().all(char::is_numeric))
}

/// `Amount` and `AMOUNT` are `amount`; a name such as `itemId` is spelled on purpose.
pub fn heading(cell: &str) -> String {
    let on_purpose = cell
        .chars()
        .zip(cell.chars().skip(1))
        .any(|(before, it)| before.is_lowercase() && it.is_uppercase());
    if on_purpose {
        cell.to_owned()
    } else {
        cell.to_lowercase()
    }
}
