//! Unauthenticated access from outside loopback is opt-in.

use serde_json::json;
use warren_tests::{Binding, Client, Host, Setup, build_text_message, client::create_http_client, get_state};

use super::{format_hashed_key, get_column};

async fn get_denial_message(client: Client) -> String {
    let failure = client.try_send_message(build_text_message("hello")).await.unwrap_err();
    assert_eq!(failure.reason, "PERMISSION_DENIED", "{failure:?}");
    failure.message
}

#[tokio::test]
async fn foreign_hosts_and_origins_are_rejected_without_credentials() {
    let host = Host::start_with_plugins(&["echo"]).await;
    for binding in [Binding::JsonRpc, Binding::JsonRpc03, Binding::Rest] {
        let create_client = || host.create_client("").with_binding(binding);
        for name in ["rebound.example", "localhost.rebound.example", "127.0.0.1.rebound.example:80"] {
            assert!(get_denial_message(create_client().header("host", name)).await.contains("Host"));
        }
        for name in ["localhost", "LOCALHOST:8000", "[::1]:8000"] {
            assert_eq!(
                get_state(&create_client().header("host", name).send_message(build_text_message("hello")).await),
                "completed"
            );
        }
    }
    for binding in Binding::ALL {
        let create_client = || host.create_client("").with_binding(binding);
        for origin in ["https://page.example", "null", "http://127.0.0.1:1"] {
            assert!(get_denial_message(create_client().header("origin", origin)).await.contains("Origin"));
        }
        assert_eq!(
            get_state(&create_client().header("origin", &host.url).send_message(build_text_message("hello")).await),
            "completed"
        );
    }
    for path in ["/.well-known/agent-card.json", "/tasks"] {
        let request = create_http_client().get(format!("{}{path}", host.url)).header("a2a-version", "1.0");
        assert_eq!(request.header("host", "rebound.example").send().await.unwrap().status(), 403, "{path}");
    }
}

async fn get_metrics_status(host: &Host, header: Option<&str>) -> u16 {
    let request = create_http_client().get(format!("{}/metrics", host.url));
    let request = header.into_iter().fold(request, |request, name| request.header(name, "192.0.2.1"));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn proxied_requests_are_rejected_without_credentials() {
    let host = Host::start_with_plugins(&["echo"]).await;
    assert_eq!(get_metrics_status(&host, None).await, 200);
    for header in ["forwarded", "x-forwarded-for", "x-forwarded-proto", "x-real-ip", "via"] {
        for binding in Binding::ALL {
            let client = host.create_client("").with_binding(binding).header(header, "192.0.2.1");
            assert!(get_denial_message(client).await.contains("forwarding header"), "{header}");
        }
        assert_eq!(get_metrics_status(&host, Some(header)).await, 401, "{header}");
    }
}

#[tokio::test]
async fn public_url_or_any_credentials_close_tenants_without_credentials() {
    let public_url = "server.public_url = \"https://agents.test\"";
    for (config, cause) in [
        (format!("{public_url}\ntenants.acme.public = true"), "server.public_url"),
        (format!("tenants.acme.keys.alice = {}", format_hashed_key("a")), "has credentials"),
    ] {
        let host = Setup::new(&["echo", "acme/echo"]).config(&config).start().await;
        host.wait_for_log("tenant default is not served").await;
        assert!(get_denial_message(host.create_client("")).await.contains(cause));
        assert_eq!(get_metrics_status(&host, None).await, 401);
        let task = host.create_client("/tenants/acme").bearer("a").send_message(build_text_message("hello")).await;
        assert_eq!(get_state(&task), "completed");
    }
    let log = Setup::new(&["echo"]).config(public_url).try_start().await.err().unwrap();
    assert!(log.contains("server.public_url") && log.contains("public = true"), "{log}");
}

#[tokio::test]
async fn non_loopback_listener_without_credentials_fails_startup() {
    let log = Setup::new(&["echo"]).listen("0.0.0.0:0").try_start().await.err().unwrap();
    assert!(log.contains("not a loopback address") && log.contains("public = true"), "{log}");
}

#[tokio::test]
async fn non_loopback_listener_requires_each_tenant_to_have_credentials_or_be_public() {
    let config = format!("tenants.open.public = true\ntenants.acme.keys.alice = {}", format_hashed_key("a"));
    let host = Setup::new(&["echo", "open/echo", "acme/echo"]).config(&config).listen("0.0.0.0:0").start().await;
    for binding in Binding::ALL {
        assert!(get_denial_message(host.create_client("").with_binding(binding)).await.contains("[tenants.default]"));
        for client in [host.create_client("/tenants/open"), host.create_client("/tenants/acme").bearer("a")] {
            let task = client
                .with_binding(binding)
                .header("origin", "https://page.example")
                .send_message(build_text_message("hello"))
                .await;
            assert_eq!(get_state(&task), "completed");
        }
    }

    // Removing a tenant's last key denies all access; it does not make the tenant public.
    host.write_file("warren.toml", "tenants.open.public = true");
    let poll_error = async || {
        host.create_client("/tenants/acme").bearer("a").try_send_message(build_text_message("hello")).await.err()
    };
    assert_eq!(warren_tests::wait_until("the key is revoked", poll_error).await.reason, "PERMISSION_DENIED");
    get_denial_message(host.create_client("/tenants/acme")).await;
}

#[tokio::test]
async fn anonymous_listing_requires_a_context_id() {
    let config = format!("[tenants.default]\npublic = true\nkeys.alice = {}", format_hashed_key("a"));
    let host = Setup::new(&["echo"]).config(&config).start().await;
    let anonymous_client = host.create_client("");
    let alice = host.create_client("").bearer("a");
    let first_task = anonymous_client.send_message(build_text_message("1")).await;
    anonymous_client.send_message(build_text_message("2")).await;
    let alice_task = alice.send_message(build_text_message("3")).await;
    for binding in Binding::V1 {
        let list_tasks = async |filter| anonymous_client.with_binding(binding).call_method("ListTasks", filter).await;
        for filter in [json!({}), json!({ "contextId": "" })] {
            assert_eq!(list_tasks(filter).await.unwrap_err().reason, "INVALID_PARAMS");
        }
        let own_page = list_tasks(json!({ "contextId": first_task["contextId"] })).await.unwrap();
        assert_eq!(get_column(&own_page["tasks"], "id"), [&first_task["id"]]);
        assert!(
            get_column(&list_tasks(json!({ "contextId": alice_task["contextId"] })).await.unwrap()["tasks"], "id")
                .is_empty()
        );
    }
    assert_eq!(anonymous_client.try_get_task(&alice_task).await.unwrap_err().reason, "TASK_NOT_FOUND");
    assert_eq!(
        get_column(&alice.call_method("ListTasks", json!({})).await.unwrap()["tasks"], "id"),
        [&alice_task["id"]]
    );
    let wrong_key_result = host.create_client("").bearer("b").try_send_message(build_text_message("4")).await;
    assert_eq!(wrong_key_result.unwrap_err().reason, "UNAUTHENTICATED", "an invalid key is not treated as anonymous");
}
