//! The web services and the model that guests call, on loopback.

use std::collections::HashMap;

use axum::{
    Json,
    extract::Query,
    http::{StatusCode, Uri},
    response::{IntoResponse as _, Response},
};
use rand::{RngExt as _, SeedableRng as _, rngs::StdRng};
use serde_json::{Value, json};

use crate::services::stub::{RecordedRequest, Stub, build_completion};

pub async fn start_server() -> Stub {
    Stub::start(|request| {
        let target: Uri = request.target.parse().unwrap();
        match target.path() {
            "/echo" => handle_echo(&request),
            "/invalid-utf8" => generate_invalid_utf8().into_response(),
            "/forecast" => handle_forecast(&Query::try_from_uri(&target).unwrap()),
            "/v1/chat/completions" => handle_chat(&request.parse_json()),
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    })
    .await
}

/// Random UTF-8 lead and continuation bytes, which seldom form a valid sequence.
pub fn generate_invalid_utf8() -> Vec<u8> {
    const BOUNDARY_BYTES: &[u8] = b"a%\x00\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff";
    let mut random = StdRng::seed_from_u64(1);
    (0..20_000).map(|_| BOUNDARY_BYTES[random.random_range(..BOUNDARY_BYTES.len())]).collect()
}

fn handle_echo(request: &RecordedRequest) -> Response {
    let body = format!("{} {}", request.method, request.body);
    (StatusCode::IM_A_TEAPOT, [("x-seen", request.get_header("x-sent"))], body).into_response()
}

fn handle_forecast(query: &Query<HashMap<String, String>>) -> Response {
    let days = 1..=query["days"].parse::<u8>().unwrap();
    Json(Value::from_iter(days.map(|day| format!("{} {day}", query["city"])))).into_response()
}

/// Streams the roles and the temperature of the request, then calls the first tool.
fn handle_chat(request: &Value) -> Response {
    let function = json!({"name": request["tools"][0]["function"]["name"], "arguments": "{}"});
    let roles = request["messages"].as_array().unwrap().iter().map(|message| message["role"].as_str().unwrap());
    let deltas = [
        json!({"content": Vec::from_iter(roles).join(" ")}),
        json!({"content": format!(" at {}", request["temperature"])}),
        json!({"tool_calls": [{"index": 0, "id": "c1", "function": function}]}),
    ];
    build_completion(&deltas, "tool_calls")
}
