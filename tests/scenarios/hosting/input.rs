use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::TcpStream,
    time::timeout,
};
use warren_tests::{
    Host, Setup, TIMEOUT, build_message, build_text_message, client::create_http_client, get_status_text,
};

async fn post_json(host: &Host, body: impl Into<reqwest::Body>) -> (u16, Value) {
    let request =
        create_http_client().post(&host.url).header("content-type", "application/json").header("a2a-version", "1.0");
    let response = request.body(body).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

fn build_send_request(data: &str) -> String {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": build_message(json!([{ "data": "HERE" }])) } });
    request.to_string().replace("\"HERE\"", data)
}

/// Sends `bytes` and returns everything that the host writes before it closes the connection.
async fn send_raw_request(host: &Host, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(host.get_address()).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    let mut reply = String::new();
    timeout(TIMEOUT, stream.read_to_string(&mut reply)).await.expect("the host closes the connection").unwrap();
    reply
}

#[tokio::test]
async fn malformed_json_and_deep_nesting_are_rejected_with_the_cause() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let build_nested_array = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let positional_request =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": [build_text_message("hi"), {}, null] });
    for (body, code, cause) in [
        (br#"{"jsonrpc":"2.0","#.to_vec(), -32700, "line 1 column 17"),
        (Vec::new(), -32700, "EOF"),
        (b"{\"id\":\"\xff\"}".to_vec(), -32700, "not UTF-8"),
        ("[".repeat(1_000_000).into(), -32700, "EOF"),
        (build_nested_array(1_000_000).into(), -32600, "one JSON object"),
        (positional_request.to_string().into(), -32602, "expected a JSON object"),
        (build_send_request(&build_nested_array(1_000_000)).into(), -32602, "limit of 100 levels"),
        (build_send_request(&build_nested_array(101)).into(), -32602, "message.parts[0].data"),
    ] {
        let (status, reply) = post_json(&host, body).await;
        assert_eq!((status, reply["error"]["code"].as_i64()), (200, Some(code)), "{reply}");
        assert!(reply["error"]["message"].as_str().unwrap().contains(cause), "{reply}");
    }
    for allowed in [build_nested_array(100), format!("{:?}", "[".repeat(500))] {
        let (_, reply) = post_json(&host, build_send_request(&allowed)).await;
        assert_eq!(reply["result"]["task"]["artifacts"][0]["parts"][0]["data"].to_string(), allowed);
    }
}

#[tokio::test]
async fn oversized_body_is_rejected_with_or_without_content_length() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let chunks = futures::stream::iter((0..17).map(|_| Ok::<_, std::io::Error>(vec![b' '; 1 << 20])));
    for body in [vec![b' '; (16 << 20) + 1].into(), reqwest::Body::wrap_stream(chunks)] {
        let (status, reply) = post_json(&host, body).await;
        assert_eq!(status, 413);
        assert!(reply["error"]["message"].as_str().unwrap().contains("16.0 MiB"), "{reply}");
    }
    let oversized_request =
        b"POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99999999999\r\nexpect: 100-continue\r\n\r\n";
    assert!(send_raw_request(&host, oversized_request).await.starts_with("HTTP/1.1 413"));
    assert_eq!(get_status_text(&host.create_client("").send_message(build_text_message("ab")).await), "ba");
}

#[tokio::test]
async fn stalled_connection_gets_408_naming_the_read_timeout() {
    let host = Setup::new(&["reverse"]).config("[server]\nread_timeout = \"500ms\"").start().await;
    for partial_request in
        ["", "POST / HTTP/1.1\r\nhost: local", "POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\n{"]
    {
        let reply = send_raw_request(&host, partial_request.as_bytes()).await;
        assert!(
            reply.starts_with("HTTP/1.1 408") && reply.contains("server.read_timeout"),
            "{partial_request:?} got {reply:?}"
        );
    }
}

#[tokio::test]
async fn read_timeout_does_not_apply_while_a_task_runs() {
    let host = Setup::new(&["misbehave"]).config("[server]\nread_timeout = \"1s\"").start().await;
    assert_eq!(
        warren_tests::get_state(&host.create_client("").send_message(build_text_message("sleep 2500")).await),
        "completed"
    );
}

#[tokio::test]
async fn http_2_is_served_without_an_upgrade() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let response =
        client.post(&host.url).header("a2a-version", "1.0").body(build_send_request("7")).send().await.unwrap();
    assert_eq!(response.version(), reqwest::Version::HTTP_2);
    assert_eq!(response.json::<Value>().await.unwrap()["result"]["task"]["artifacts"][0]["parts"][0]["data"], 7);
}

#[tokio::test]
async fn http_2_client_with_a_zero_window_is_disconnected() {
    let host = Host::start_with_plugins(&[]).await;
    let zero_window_frame = b"\0\0\x06\x04\0\0\0\0\0\0\x04\0\0\0\0";
    let health_request_frame = b"\0\0\x0c\x01\x05\0\0\0\x01\x82\x86\x04\x08/healthz";
    let mut stream = TcpStream::connect(host.get_address()).await.unwrap();
    stream
        .write_all(&[&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], zero_window_frame, health_request_frame].concat())
        .await
        .unwrap();
    let mut frames = Vec::new();
    timeout(TIMEOUT, stream.read_to_end(&mut frames)).await.expect("the host closes the connection").unwrap();
    let has_frame = |frame_header: &[u8]| frames.windows(frame_header.len()).any(|window| window == frame_header);
    assert!(has_frame(b"\x01\x04\0\0\0\x01\x88"), "expected a HEADERS frame: {frames:?}");
    // Expect no PING frame: hyper's own timeout relies on one, which a client can acknowledge indefinitely.
    assert!(!has_frame(b"\0\0\x08\x06\0\0\0\0\0"), "{frames:?}");
}

#[tokio::test]
async fn lone_surrogate_in_a_metadata_key_does_not_hide_other_keys() {
    let host = Host::start_with_plugins(&["echo", "reverse"]).await;
    let body =
        build_send_request("7").replace(r#""parts""#, r#""metadata":{"\ud83d":1,"skill":"reverse-text"},"parts""#);
    let request = create_http_client().post(&host.url).header("a2a-version", "1.0").body(body);
    let reply = request.send().await.unwrap().text().await.unwrap();
    assert!(reply.contains(r#""agent":"reverse""#), "{reply}");
}
