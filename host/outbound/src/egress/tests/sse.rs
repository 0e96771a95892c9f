use bytes::Bytes;
use sse_stream::Sse;

use crate::egress::sse::SseParser;

#[test]
fn unknown_and_repeated_fields_are_accepted_at_every_chunk_size() {
    let text = "\u{feff}data: é\r\nx-ping: 1\r\nevent: a\revent: b\nid: 1\nid: 2\nretry: soon\ndata\ndata:  c\r\n\r\n\
                    : comment\n\nping\n\ndata:d\n\ndata: incomplete";
    let expected = [Sse::default().data("é\n\n c").event("b").id("2"), Sse::default().data("d")];
    for chunk_size in 1..=text.len() {
        let mut parser = SseParser::default();
        let mut events = Vec::new();
        for mut chunk in text.as_bytes().chunks(chunk_size).map(Bytes::copy_from_slice) {
            events.extend(std::iter::from_fn(|| parser.parse_event(&mut chunk)));
        }
        assert_eq!(events, expected, "chunk size {chunk_size}");
        assert_eq!(parser.count_buffered_bytes(), "data: incomplete".len());
    }
}
