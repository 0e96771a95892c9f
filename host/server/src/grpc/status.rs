//! Converts an A2A error to a gRPC status.

use std::{collections::HashMap, time::Duration};

use http::HeaderMap;
use tonic::{Code, Status, metadata::MetadataMap};
use tonic_types::{ErrorDetails, StatusExt as _};
use warren_host_a2a::Error;

/// The error text is sent in headers, escaped and in three copies, and clients reject more than 8 KiB of headers.
const MAX_DETAIL_BYTES: usize = 600;

pub(super) fn to_status(error: &Error) -> Status {
    let truncate = |text: &str| text[..text.floor_char_boundary(MAX_DETAIL_BYTES)].to_owned();
    let mut details = ErrorDetails::with_error_info(error.kind.reason(), Error::DOMAIN, HashMap::new());
    if let Some(field) = &error.field {
        details.add_bad_request_violation(truncate(field), truncate(&error.detail));
    }
    let mut headers = HeaderMap::new();
    if let Some(seconds) = error.get_retry_after_seconds() {
        details.set_retry_info(Some(Duration::from_secs(seconds)));
        // The retry policies of gRPC clients read this header, not `RetryInfo`.
        headers.insert("grpc-retry-pushback-ms", seconds.saturating_mul(1000).into());
    }
    let code = Code::from_i32(error.kind.grpc_code());
    let metadata = MetadataMap::from_headers(headers);
    Status::with_error_details_and_metadata(code, truncate(&error.to_string()), details, metadata)
}
