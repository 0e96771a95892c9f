//! What the SDK does without a host.

use warren_sdk::http;

#[test]
fn a_json_body_has_one_content_type() {
    let build_request = || http::post("https://example.com");
    let custom_type = "application/merge-patch+json";
    for (request, expected) in [
        (build_request().json(&1).unwrap().json(&2).unwrap(), "application/json"),
        (build_request().header("Content-Type", custom_type).json(&1).unwrap(), custom_type),
        (build_request().json(&1).unwrap().header("Content-Type", custom_type), custom_type),
    ] {
        assert_eq!(Vec::from_iter(request.headers.iter().map(|(_, value)| value)), [expected]);
    }
}
