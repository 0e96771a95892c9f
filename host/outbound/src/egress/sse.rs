//! A parser for server-sent events. `sse-stream` fails on unknown and repeated fields, which the HTML standard allows.

use bytes::{Buf as _, Bytes};
use sse_stream::Sse;

#[derive(Default)]
pub(super) struct SseParser {
    line: Vec<u8>,
    event: Option<Sse>,
    /// A line ended with CR, so an LF that follows belongs to it.
    is_after_carriage_return: bool,
    is_after_first_line: bool,
}

impl SseParser {
    /// Consumes `input` up to the end of the next event. Returns `None` only once `input` is empty.
    pub fn parse_event(&mut self, input: &mut Bytes) -> Option<Sse> {
        while let Some(&first_byte) = input.first() {
            if std::mem::take(&mut self.is_after_carriage_return) && first_byte == b'\n' {
                input.advance(1);
                continue;
            }
            let line_length = memchr::memchr2(b'\n', b'\r', input).unwrap_or(input.len());
            self.line.extend_from_slice(&input[..line_length]);
            input.advance(line_length);
            self.is_after_carriage_return = input.try_get_u8().ok()? == b'\r';
            if let Some(event) = self.finish_line() {
                return Some(event);
            }
        }
        None
    }

    /// The size of the incomplete event.
    pub fn count_buffered_bytes(&self) -> usize {
        let fields = self.event.iter().flat_map(|event| [&event.data, &event.event, &event.id]).flatten();
        self.line.len() + fields.map(String::len).sum::<usize>()
    }

    fn finish_line(&mut self) -> Option<Sse> {
        let bytes = std::mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        let is_first_line = !std::mem::replace(&mut self.is_after_first_line, true);
        let line = text.strip_prefix('\u{feff}').filter(|_| is_first_line).unwrap_or(&text);
        if line.is_empty() {
            return self.event.take();
        }
        let (name, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match name {
            "data" => match &mut self.event.get_or_insert_default().data {
                Some(data) => data.extend(["\n", value]),
                data => *data = Some(value.into()),
            },
            "event" => self.event.get_or_insert_default().event = Some(value.into()),
            "id" if !value.contains('\0') => self.event.get_or_insert_default().id = Some(value.into()),
            "retry" if let Ok(delay) = value.parse() => self.event.get_or_insert_default().retry = Some(delay),
            _ => {}
        }
        None
    }
}
