//! Agent cards: their content, addresses and caching.

use reqwest::Method;
use serde_json::{Value, json};
use warren_tests::{Binding, Client, Host, Setup, build_text_message, get_state, wait_until};

use super::{API_KEY, fetch_card, get_card, get_error_reason, get_v1_card};

fn collect_field<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

/// Asserts that every address in the card is `url`, or for gRPC `host_and_port`.
async fn assert_card_urls(client: Client, url: &str, host_and_port: &str) {
    let card = get_card(&client).await;
    assert_eq!(collect_field(&card["supportedInterfaces"], "url"), [url, url, host_and_port, url]);
    assert_eq!(card["url"], url);
}

#[tokio::test]
async fn every_interface_that_a_card_lists_works_in_its_listed_version() {
    let host = Host::start_with_plugins(&["reverse", "acme/reverse", "acme/echo"]).await;
    for base in ["", "/agents/reverse", "/tenants/acme", "/tenants/acme/agents/reverse"] {
        let mut bindings = Vec::new();
        for interface in get_card(&host.create_client(base)).await["supportedInterfaces"].as_array().unwrap() {
            let [url, binding, version] =
                ["url", "protocolBinding", "protocolVersion"].map(|key| interface[key].as_str().unwrap());
            let client = match (binding, version) {
                ("JSONRPC", "1.0") => Client::new(Binding::JsonRpc, url, ""),
                ("JSONRPC", "0.3") => Client::new(Binding::JsonRpc03, url, ""),
                ("HTTP+JSON", "1.0") => Client::new(Binding::Rest, url, ""),
                ("GRPC", "1.0") => Client::new(Binding::Grpc, &format!("http://{url}"), ""),
                _ => panic!("{interface}"),
            };
            let params =
                json!({ "tenant": interface["tenant"], "message": build_text_message("Reverse this sentence") });
            let response = client.call_method("SendMessage", params).await.unwrap();
            assert_eq!(
                get_state(&host.create_client(base).get_task(&response["task"]).await),
                "completed",
                "{interface}"
            );
            bindings.push(client.binding);
        }
        assert_eq!(bindings, [Binding::JsonRpc, Binding::Rest, Binding::Grpc, Binding::JsonRpc03]);
    }
}

#[tokio::test]
async fn card_omits_0_3_fields_only_for_1_0_clients() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let mut v1_card = get_v1_card(&host.create_client("")).await;
    serde_json::from_value::<a2a_pb::protojson::AgentCard>(v1_card.clone())
        .expect("the card matches the official schema");
    assert_eq!([&v1_card["name"], &v1_card["skills"][0]["id"]], ["Reverse", "reverse-text"]);
    assert_eq!(v1_card["capabilities"], json!({ "streaming": true, "pushNotifications": true }));

    for (key, value) in [("url", host.url.as_str()), ("preferredTransport", "JSONRPC"), ("protocolVersion", "0.3.0")] {
        assert_eq!(v1_card.as_object_mut().unwrap().insert(key.into(), value.into()), None);
    }
    for route in ["/.well-known/agent-card.json", "/.well-known/agent.json", "/.well-known/agent-card", "/"] {
        let response = host.create_client("").build_request(Method::GET, route).send().await.unwrap();
        assert_eq!(response.json::<Value>().await.unwrap(), v1_card, "{route}");
    }
    for unknown_path in ["/agents/nobody", "/tenants/nobody"] {
        assert_eq!(fetch_card(&host.create_client(unknown_path)).await.status(), 404);
    }
}

#[tokio::test]
async fn grpc_address_is_a_url_only_for_httpx_clients_of_1_0() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    for (user_agent, version, expected) in [
        ("python-httpx/0.29.0", "1.0", host.url.as_str()),
        ("node", "1.0", host.get_address()),
        ("python-httpx2/2.19.1", "1.0", host.url.as_str()),
        ("python-httpx/0.29.0", "0.3", host.get_address()),
    ] {
        let client = host.create_client("/agents/reverse").header("user-agent", user_agent);
        let card = get_card(&client.header("a2a-version", version)).await;
        assert_eq!(card["supportedInterfaces"][2]["url"], expected, "{user_agent} {version}");
    }
}

#[tokio::test]
async fn tenant_card_lists_every_skill_with_a_routable_id() {
    let config = "tenants.default.agents.twin.plugin = \"reverse.wasm\"";
    let host = Setup::new(&["echo", "reverse"]).config(config).start().await;
    let card = get_card(&host.create_client("")).await;
    let skills = collect_field(&card["skills"], "id");
    assert_eq!(skills, ["echo", "reverse/reverse-text", "twin/reverse-text"]);
    assert_eq!(card["skills"][1]["inputModes"], json!(["text/plain"]));
    for (skill, agent) in skills.into_iter().zip(["echo", "reverse", "twin"]) {
        let params = json!({ "message": build_text_message("x"), "metadata": { "skill": skill } });
        assert_eq!(
            host.create_client("").call_method("SendMessage", params).await.unwrap()["task"]["metadata"]["warren"]["agent"],
            agent
        );
    }
}

#[tokio::test]
async fn a_cached_card_stays_valid_until_it_changes() {
    let host = Host::start_with_plugins(&["reverse"]).await;
    let response = fetch_card(&host.create_client("")).await;
    let headers = response.headers();
    assert_eq!([&headers["cache-control"], &headers["vary"]], ["public, max-age=60", "A2A-Version, User-Agent"]);
    assert!(headers["last-modified"].to_str().unwrap().ends_with(" GMT"));
    let head_response =
        host.create_client("").build_request(Method::HEAD, "/.well-known/agent-card.json").send().await.unwrap();
    assert_eq!(head_response.headers()["content-length"], headers["content-length"]);

    let caching_client =
        host.create_client("").header("if-none-match", &format!("\"other\", {}", headers["etag"].to_str().unwrap()));
    assert_eq!(fetch_card(&caching_client).await.status(), 304);
    assert_eq!(fetch_card(&caching_client.clone().header("a2a-version", "1.0")).await.status(), 200);

    host.write_file("warren.toml", "tenants.default.agents.reverse.card.name = \"Renamed\"");
    wait_until("the card changes", async || (fetch_card(&caching_client).await.status() == 200).then_some(())).await;
    assert_eq!(get_card(&caching_client).await["name"], "Renamed");
}

#[tokio::test]
async fn public_url_overrides_request_headers_in_card_urls() {
    let config = "[server]\npublic_url = \"https://agents.test/a2a/\"\ntrusted_proxies = [\"127.0.0.1\"]\n[tenants.default]\npublic = true";
    let host = Setup::new(&["echo"]).config(config).start().await;
    let client = host.create_agent_client("echo").header("x-forwarded-host", "other.test");
    assert_card_urls(client, "https://agents.test/a2a/agents/echo", "agents.test:443").await;
}

#[tokio::test]
async fn forwarding_headers_apply_only_from_a_trusted_proxy() {
    let start_host = async |proxies: &str| {
        let config = format!("server.trusted_proxies = [{proxies}]\ntenants.default.public = true");
        Setup::new(&["echo"]).config(&config).start().await
    };
    let create_x_forwarded_client = |host: &Host| {
        let client = host.create_client("").header("x-forwarded-proto", "https").header("x-forwarded-prefix", "/a2a/");
        client.header("x-forwarded-host", "front.test, inner.test")
    };
    let create_forwarded_client = |host: &Host| {
        host.create_client("").header("forwarded", "for=_a;Proto=https; host=\"front.test:8443\", host=b")
    };

    let host = start_host("\"127.0.0.0/8\"").await;
    assert_card_urls(create_x_forwarded_client(&host), "https://front.test/a2a", "front.test:443").await;
    assert_card_urls(create_forwarded_client(&host), "https://front.test:8443", "front.test:8443").await;
    assert_eq!(fetch_card(&host.create_client("").header("x-forwarded-host", "a.test/path")).await.status(), 400);
    assert_eq!(fetch_card(&host.create_client("").header("x-forwarded-proto", "javascript")).await.status(), 400);

    let host = start_host("").await;
    assert_card_urls(create_x_forwarded_client(&host), &host.url, host.get_address()).await;
    assert_card_urls(create_forwarded_client(&host), &host.url, host.get_address()).await;
    assert_card_urls(host.create_client("").header("host", "named.test"), "http://named.test", "named.test:80").await;
}

#[tokio::test]
async fn extended_card_requires_authentication() {
    let config = r#"
        [tenants.default]
        public = true
        keys.alice = { env = "KEY" }
        agents.probe.extended_card.description = "For members"
    "#;
    let host = Setup::new(&["probe", "echo"]).config(config).env("KEY", API_KEY).start().await;
    let public_card = get_card(&host.create_agent_client("probe")).await;
    assert!(!public_card.to_string().contains("For members"));
    assert_eq!(
        [&public_card["capabilities"]["extendedAgentCard"], &public_card["supportsAuthenticatedExtendedCard"]],
        [true; 2]
    );
    assert_eq!(public_card["security"], json!([{ "bearer": [] }, { "apiKey": [] }, {}]));
    let scheme = &public_card["securitySchemes"]["apiKey"];
    assert_eq!(
        [&scheme["apiKeySecurityScheme"]["location"], &scheme["in"], &scheme["type"]],
        ["header", "header", "apiKey"]
    );

    let test = async |client: Client| {
        let get_extended_card = async |client: Client| client.call_method("GetExtendedAgentCard", json!({})).await;
        let extended_card = get_extended_card(client.clone().bearer(API_KEY)).await.unwrap();
        assert_eq!([&extended_card["name"], &extended_card["description"]], ["Probe", "For members"]);
        assert_eq!(extended_card["supportedInterfaces"], public_card["supportedInterfaces"]);
        assert_eq!(extended_card["url"].is_string(), client.binding == Binding::JsonRpc03);

        assert_eq!(
            get_error_reason(
                get_extended_card(host.create_agent_client("echo").with_binding(client.binding).bearer(API_KEY)).await
            ),
            "UNSUPPORTED_OPERATION"
        );
        assert_eq!(get_error_reason(get_extended_card(client).await), "UNAUTHENTICATED");
    };
    host.create_agent_client("probe").for_each_binding(test).await;
}
