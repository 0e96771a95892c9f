//! Field formatting for the text log.

use std::fmt::{self, Write as _};

use tracing::field::{Field, Visit};
use tracing_subscriber::{
    field::{RecordFields, VisitOutput as _},
    fmt::format::{DefaultVisitor, FormatFields, Writer},
};

/// The default format, except that a multiline string, such as a guest's traceback, follows as indented lines.
pub(super) struct MultilineFields;

impl<'w> FormatFields<'w> for MultilineFields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        let mut visitor =
            MultilineVisitor { inner: DefaultVisitor::new(writer.by_ref(), true), continuation: String::new() };
        fields.record(&mut visitor);
        let MultilineVisitor { inner: line, continuation } = visitor;
        line.finish()?;
        writer.write_str(&continuation)
    }
}

struct MultilineVisitor<'w> {
    inner: DefaultVisitor<'w>,
    continuation: String,
}

impl Visit for MultilineVisitor<'_> {
    fn record_str(&mut self, field: &Field, text: &str) {
        if !text.contains('\n') {
            return self.inner.record_str(field, text);
        }
        for line in text.lines() {
            self.continuation.push_str("\n    | ");
            for character in line.chars() {
                // Escape as in a quoted field, to prevent log injection through control characters.
                let _ = match character {
                    '"' | '\'' | '\\' | '\t' => self.continuation.write_char(character),
                    _ => write!(self.continuation, "{}", character.escape_debug()),
                };
            }
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.inner.record_debug(field, value);
    }
}
