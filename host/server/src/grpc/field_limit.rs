//! Limits the field count of a request before it is decoded. Two bytes of protobuf can decode to over 100 bytes of
//! memory, so the body size limit is not sufficient.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use warren_host_a2a::{self as a2a, ErrorKind, Operation};

/// In the worst case, this many fields decode to a few times `server.max_body`.
const MAX_FIELDS: usize = 250_000;

/// prost's recursion limit.
const MAX_DEPTH: usize = 100;

/// The message types through which a request can contain repeated fields and maps.
#[derive(Clone, Copy)]
enum MessageKind {
    Send,
    Cancel,
    Message,
    Part,
    Struct,
    StructEntry,
    Value,
    List,
    /// A message with no such nested type.
    Flat,
}

impl MessageKind {
    fn get_field_kind(self, number: u32) -> Option<Self> {
        Some(match (self, number) {
            (Self::Send, 2) => Self::Message,
            (Self::Send, 3) => Self::Flat,
            (Self::Send, 4) | (Self::Cancel, 3) | (Self::Message, 6) | (Self::Part | Self::Value, 5) => Self::Struct,
            (Self::Message, 5) => Self::Part,
            (Self::Part, 4) | (Self::StructEntry, 2) | (Self::List, 1) => Self::Value,
            (Self::Struct, 1) => Self::StructEntry,
            (Self::Value, 6) => Self::List,
            _ => return None,
        })
    }
}

pub(super) fn check_field_count(operation: Operation, message: &[u8]) -> a2a::Result<()> {
    if message.len() < 2 * MAX_FIELDS {
        return Ok(());
    }
    let kind = match operation {
        Operation::SendMessage | Operation::SendStreamingMessage => MessageKind::Send,
        Operation::CancelTask => MessageKind::Cancel,
        _ => MessageKind::Flat,
    };
    let mut field_count = 0;
    // Rejected here, because prost decodes much of a field before it detects that it overruns its message.
    count_fields(kind, message, 0, &mut field_count)
        .ok_or_else(|| ErrorKind::Parse.with_message("the message is not protobuf"))?;
    if field_count > MAX_FIELDS {
        let detail =
            format_args!("over gRPC a request may have at most {MAX_FIELDS} fields; send large data as bytes or JSON");
        return Err(ErrorKind::TooLarge.with_message(detail));
    }
    Ok(())
}

fn count_fields(kind: MessageKind, mut bytes: &[u8], depth: usize, field_count: &mut usize) -> Option<()> {
    while !bytes.is_empty() && *field_count <= MAX_FIELDS {
        *field_count += 1;
        let (number, wire_type) = decode_key(&mut bytes).ok()?;
        match kind.get_field_kind(number).filter(|_| wire_type == WireType::LengthDelimited && depth <= MAX_DEPTH) {
            Some(field_kind) => {
                let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
                count_fields(field_kind, bytes.split_off(..length)?, depth + 1, field_count)?;
            }
            None => skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?,
        }
    }
    Some(())
}
