//! Page sizes and page tokens of task listings.

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use warren_host_a2a::{self as a2a, Error, Id, Timestamp};
use warren_host_store::TaskRecord;

const DEFAULT_PAGE_SIZE: u32 = 50;
const MAX_PAGE_SIZE: u32 = 100;

pub(super) fn parse_page_size(requested_size: Option<i32>) -> a2a::Result<u32> {
    let Some(requested_size) = requested_size else { return Ok(DEFAULT_PAGE_SIZE) };
    u32::try_from(requested_size).ok().filter(|size| (1..=MAX_PAGE_SIZE).contains(size)).ok_or_else(|| {
        Error::invalid_field("pageSize", format_args!("must be 1 to {MAX_PAGE_SIZE}, got {requested_size}"))
    })
}

/// Returns the token of the page that starts after `last_record`.
pub fn encode_page_token(last_record: &TaskRecord) -> String {
    URL_SAFE_NO_PAD.encode(format!("{} {}", last_record.updated_at.as_millis(), last_record.key.id))
}

pub fn decode_page_token(token: &str) -> a2a::Result<(Timestamp, Id)> {
    let text = URL_SAFE_NO_PAD.decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let fields = text.as_deref().and_then(|text| text.split_once(' '));
    fields
        .and_then(|(millis, task_id)| Some((Timestamp::from_millis(millis.parse().ok()?), task_id.into())))
        .ok_or_else(|| Error::invalid_field("pageToken", "must be the nextPageToken of a previous response"))
}
