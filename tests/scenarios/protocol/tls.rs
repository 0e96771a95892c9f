//! TLS from certificate files.

use a2a_pb as pb;
use prost::Message as _;
use reqwest::{Certificate, Version};
use warren_tests::{
    Binding, Client, Host, Setup, address_to_task, build_text_message, client::for_each_binding, get_status_text,
    wait_until,
};

use super::{
    fetch_card, get_card, grpc,
    script::{build_completing_message, build_input_required_message},
    summarize_events,
};

struct Identity {
    cert: String,
    key: String,
}

impl Identity {
    fn new() -> Self {
        let certified_key = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        Self { cert: certified_key.cert.pem(), key: certified_key.signing_key.serialize_pem() }
    }

    fn create_setup(&self, plugin: &str) -> Setup {
        let setup = Setup::new(&[plugin]).config("server.tls = { cert = \"cert.pem\", key = \"key.pem\" }");
        setup.write_file("cert.pem", &self.cert);
        setup.write_file("key.pem", &self.key);
        setup
    }

    fn create_client_builder(&self) -> reqwest::ClientBuilder {
        reqwest::Client::builder().no_proxy().tls_certs_only([Certificate::from_pem(self.cert.as_bytes()).unwrap()])
    }

    /// Creates a client with an empty connection pool that trusts only this certificate.
    fn create_client(&self, host: &Host) -> Client {
        host.create_client("").with_http_client(self.create_client_builder().build().unwrap())
    }
}

#[tokio::test]
async fn every_binding_is_served_over_tls() {
    let identity = Identity::new();
    let host = identity.create_setup("reverse").start().await;
    for (builder, version) in [
        (identity.create_client_builder(), Version::HTTP_2),
        (identity.create_client_builder().http1_only(), Version::HTTP_11),
    ] {
        let client = host.create_client("").with_http_client(builder.build().unwrap());
        assert_eq!(fetch_card(&client).await.version(), version);
        assert_eq!(get_card(&client).await["url"], format!("https://{}", host.get_address()));
        for_each_binding([Binding::JsonRpc, Binding::JsonRpc03, Binding::Rest], async |binding| {
            assert_eq!(
                get_status_text(&client.with_binding(binding).send_message(build_text_message("ab")).await),
                "ba"
            );
        })
        .await;
    }

    let request_frame = grpc::encode_send_frame(pb::part::Content::Text("ab".into()));
    let frame =
        grpc::post_frame(&identity.create_client(&host), "SendMessage", request_frame).await.bytes().await.unwrap();
    let response = serde_json::json!(pb::protojson::SendMessageResponse::decode(&frame[5..]).unwrap());
    assert_eq!(get_status_text(&response["task"]), "ba");

    let plaintext_client = Client::new(Binding::JsonRpc, &format!("http://{}", host.get_address()), "");
    assert!(plaintext_client.try_send_message(build_text_message("ab")).await.is_err());
}

#[tokio::test]
async fn renewed_certificate_is_used_once_both_files_match_and_streams_stay_open() {
    let old_identity = Identity::new();
    let new_identity = Identity::new();
    let host = old_identity.create_setup("probe").start().await;
    let task = old_identity.create_client(&host).send_message(build_input_required_message()).await;
    let events = old_identity.create_client(&host).subscribe_to_task(&task).await.unwrap();

    // With a byte order mark and CRLF line endings.
    host.write_file("cert.pem", format!("\u{feff}{}", new_identity.cert.replace('\n', "\r\n")));
    wait_until("the host reports the mismatch", async || {
        old_identity.create_client(&host).get_task(&task).await;
        host.read_log().contains("cannot be used together").then_some(())
    })
    .await;

    host.write_file("key.pem", &new_identity.key);
    wait_until("the new certificate is served", async || {
        new_identity.create_client(&host).try_get_task(&task).await.ok()
    })
    .await;
    assert_eq!(old_identity.create_client(&host).try_get_task(&task).await.unwrap_err().reason, "TRANSPORT");

    new_identity.create_client(&host).send_message(address_to_task(&task, build_completing_message())).await;
    assert_eq!(summarize_events(&events.collect_remaining().await), ["task input-required", "working", "completed"]);
}

#[tokio::test]
async fn invalid_pem_files_fail_startup_and_are_named() {
    let Identity { cert, key } = Identity::new();
    for (invalid_identity, fragment) in [
        (Identity { cert: key.clone(), key: key.clone() }, "no PEM certificate"),
        (Identity { cert: cert.clone(), key: cert }, "no unencrypted PEM private key"),
    ] {
        let log = invalid_identity.create_setup("echo").try_start().await.err().expect("a startup error");
        assert!(log.contains("cert.pem") && log.contains(fragment), "{log}");
        assert!(!log.contains(key.lines().nth(1).unwrap()), "the key is in the log");
    }
}
