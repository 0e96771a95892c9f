//! Terminal output. Plugins and clients supply much of the text, so it is escaped against control sequence injection.

use std::{
    fmt::{Display, Write as _},
    io::{self, Write as _},
};

use serde::Serialize;
use warren_host_config::Size;

/// The placeholder for an absent or empty value.
const EMPTY_VALUE: &str = "-";

const DIGEST_PREFIX_LENGTH: usize = 12;

/// Control characters, line and paragraph separators, and bidirectional overrides.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes control characters, including newlines.
pub fn escape_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) { escaped.extend(character.escape_default()) } else { escaped.push(character) }
    }
    escaped
}

/// Indents continuation lines, so that a traceback stays readable and cannot forge lines of this program's output.
pub fn indent_lines(text: &str) -> String {
    text.lines().map(|line| escape_text(&line.replace('\t', "    "))).collect::<Vec<_>>().join("\n    | ")
}

pub fn format_text(text: &str) -> String {
    if text.is_empty() { EMPTY_VALUE.into() } else { escape_text(text) }
}

pub fn format_optional(text: Option<&str>) -> String {
    format_text(text.unwrap_or_default())
}

pub fn format_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| format_text(item.as_ref())).collect();
    if items.is_empty() { EMPTY_VALUE.into() } else { items.join(", ") }
}

pub fn format_size(byte_count: impl Into<Option<u64>>) -> String {
    byte_count.into().map_or_else(|| EMPTY_VALUE.into(), |byte_count| Size(byte_count).to_string())
}

pub fn format_digest(digest: Option<&str>) -> String {
    format_optional(digest).chars().take(DIGEST_PREFIX_LENGTH).collect()
}

pub fn print_line(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Prints `json` on one line with control characters escaped. The JSON value is unchanged.
pub fn print_json(json: &str) -> io::Result<()> {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            // Within a string these are already escaped.
            '\n' | '\r' | '\t' => escaped.push(' '),
            _ if is_unsafe(character) => {
                write!(escaped, "\\u{:04x}", u32::from(character)).map_err(io::Error::other)?
            }
            _ => escaped.push(character),
        }
    }
    print_line(escaped)
}

/// Prints `value` as one line of JSON with sorted keys.
pub fn print_as_json(value: &impl Serialize) -> io::Result<()> {
    print_json(&serde_json::to_value(value)?.to_string())
}

pub fn print_table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    /// Limits padding, so that one long cell does not push the later columns of every row off the screen.
    const MAX_COLUMN_WIDTH: usize = 64;
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let get_column_width =
        |column: usize| rows.iter().map(|row| row[column].chars().count().min(MAX_COLUMN_WIDTH)).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(get_column_width);
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        print_line(cells.join("  ").trim_end())
    })
}

/// Prints one label and value per line, and omits empty values.
pub fn print_fields(fields: impl IntoIterator<Item = (&'static str, String)>) -> io::Result<()> {
    let mut non_empty = fields.into_iter().filter(|(_, value)| value != EMPTY_VALUE);
    non_empty.try_for_each(|(label, value)| print_line(format_args!("{label:<12} {value}")))
}
