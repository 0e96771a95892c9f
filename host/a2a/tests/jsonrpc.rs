//! The JSON-RPC envelope and the A2A method names.

use serde_json::{json, value::RawValue};
use warren_host_a2a::{
    ErrorKind, Operation, Version,
    jsonrpc::{ErrorObject, MAX_ID_BYTES, RawRequest, Request, RequestId, Response},
};

fn parse_request(json: &str) -> RawRequest<'_, &RawValue> {
    serde_json::from_str(json).unwrap()
}

#[test]
fn response_echoes_the_request_id_verbatim() {
    for id_json in ["1", "-1.50", "123456789012345678901234567890", r#""\u0061""#, "null"] {
        let id = parse_request(&format!(r#"{{"id":{id_json}}}"#)).parse_id().unwrap();
        let response = serde_json::to_string(&Response::success(id.as_ref(), ())).unwrap();
        assert_eq!(response, format!(r#"{{"jsonrpc":"2.0","id":{id_json},"result":null}}"#));
    }
}

#[test]
fn non_scalar_or_oversized_id_is_rejected() {
    let oversized_id = format!("\"{}\"", "a".repeat(MAX_ID_BYTES));
    for id_json in ["{}", "[]", "true", &oversized_id] {
        let error = parse_request(&format!(r#"{{"id":{id_json}}}"#)).parse_id().unwrap_err();
        assert_eq!(error.kind, ErrorKind::InvalidRequest, "{id_json}");
        assert!(serde_json::from_str::<RequestId>(id_json).is_err(), "{id_json}");
    }
}

#[test]
fn id_is_available_when_version_and_method_are_invalid() {
    let request = parse_request(r#"{"jsonrpc":2,"id":7,"method":3}"#);
    assert_eq!(request.parse_id().unwrap().unwrap().as_str(), "7");
    assert_eq!(request.check_version().unwrap_err().kind, ErrorKind::InvalidRequest);
    assert_eq!(request.parse_method().unwrap_err().kind, ErrorKind::InvalidRequest);
}

#[test]
fn notification_omits_the_id() {
    let request = json!(Request::new(&RequestId::from(1), "ping", [0]));
    assert_eq!(request, json!({ "jsonrpc": "2.0", "id": 1, "method": "ping", "params": [0] }));
    let notification = json!(Request::notification("ping", [0]));
    assert_eq!(notification, json!({ "jsonrpc": "2.0", "method": "ping", "params": [0] }));
}

#[test]
fn failure_has_an_error_and_no_result() {
    let response = json!(Response::failure(None, ErrorObject::from(&ErrorKind::TaskNotFound.with_message("t"))));
    assert_eq!(response.get("result"), None);
    assert_eq!(response["error"]["code"], -32001);
    assert_eq!(response["error"]["data"][0]["reason"], "TASK_NOT_FOUND");
}

#[test]
fn method_name_selects_operation_and_version() {
    assert_eq!(Operation::from_method_name("GetTask"), Some((Operation::GetTask, Version::V1)));
    assert_eq!(Operation::from_method_name("tasks/get"), Some((Operation::GetTask, Version::V03)));
    assert_eq!(Operation::from_method_name("tasks/list"), None);
    assert_eq!(Operation::ListTasks.get_method_name(Version::V03), None);
}
