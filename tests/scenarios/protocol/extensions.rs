//! Extensions: declared by the agent, activated by the client, seen by the turn.

use serde_json::json;
use warren_tests::{Client, Host, Setup, address_to_task, build_data_message};

use super::{
    get_error_reason, get_v1_card,
    script::{build_input_required_message, build_script, get_first_op_result},
};

const PROBE_EXTENSION: &str = "urn:warren:test:probe";

const REQUIRED_EXTENSION_CONFIG: &str = r#"
[tenants.default.agents.strict]
plugin = "probe.wasm"
card.extensions = [{ uri = "urn:needed", required = true }, { uri = "urn:optional" }]
"#;

#[tokio::test]
async fn a_declared_extension_is_activated_by_header_or_message_and_others_are_ignored() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let declared = json!([{ "uri": PROBE_EXTENSION, "description": "Marks nothing", "params": { "level": 1 } }]);
    assert_eq!(get_v1_card(&host.create_client("")).await["capabilities"]["extensions"], declared);

    let test = async |client: Client| {
        let add_header = |name, uris: &str| client.clone().header(name, uris);
        for (client, message_extensions, active) in [
            (client.clone(), json!([]), vec![]),
            (add_header("a2a-extensions", &format!("{PROBE_EXTENSION}/v2")), json!(["urn:unknown"]), vec![]),
            (
                add_header("a2a-extensions", &format!("urn:unknown ,  {PROBE_EXTENSION},")),
                json!([]),
                vec![PROBE_EXTENSION],
            ),
            (
                add_header("a2a-extensions", "urn:unknown").header("a2a-extensions", PROBE_EXTENSION),
                json!([PROBE_EXTENSION]),
                vec![PROBE_EXTENSION],
            ),
            (add_header("x-a2a-extensions", PROBE_EXTENSION), json!([]), vec![PROBE_EXTENSION]),
            (client.clone(), json!([PROBE_EXTENSION]), vec![PROBE_EXTENSION]),
        ] {
            let mut message = build_data_message(json!({ "op": "task" }));
            message["extensions"] = message_extensions;
            let response = client.call_with_extensions("SendMessage", json!({ "message": message })).await.unwrap();
            assert_eq!(get_first_op_result(&response.result["task"])["activeExtensions"], json!(active));
            assert_eq!(response.extensions, active);
            let stream_response = client
                .open_stream_with_extensions("SendStreamingMessage", json!({ "message": message }))
                .await
                .unwrap();
            assert_eq!(stream_response.extensions, active);
        }
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn an_extensions_data_reaches_the_client() {
    let host = Host::start_with_plugins(&["probe"]).await;
    let build_extension_op = |op| json!({ "op": op, "state": "completed", "text": "x", "extensions": [PROBE_EXTENSION], "metadata": { PROBE_EXTENSION: 1 } });
    let test = async |client: Client| {
        let task = client.send_message(build_script(&[build_extension_op("emit"), build_extension_op("end")])).await;
        for container in [&task["artifacts"][0], &task["status"]["message"]] {
            assert_eq!(
                [&container["extensions"], &container["metadata"]],
                [&json!([PROBE_EXTENSION]), &json!({ PROBE_EXTENSION: 1 })]
            );
        }
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn required_extension_is_enforced_on_every_turn() {
    let host = Setup::new(&["probe"]).config(REQUIRED_EXTENSION_CONFIG).start().await;
    let test = async |client: Client| {
        let error = client
            .clone()
            .header("a2a-extensions", "urn:optional")
            .try_send_message(build_input_required_message())
            .await
            .unwrap_err();
        assert!(error.reason == "EXTENSION_SUPPORT_REQUIRED" && error.message.contains("urn:needed"), "{error:?}");

        let supporting_client = client.clone().header("a2a-extensions", "urn:needed");
        let task = supporting_client
            .clone()
            .header("a2a-extensions", "urn:optional")
            .send_message(build_input_required_message())
            .await;
        let answer = address_to_task(&task, build_data_message(json!({ "op": "task" })));
        assert_eq!(get_error_reason(client.try_send_message(answer.clone()).await), "EXTENSION_SUPPORT_REQUIRED");
        assert_eq!(
            get_first_op_result(&supporting_client.send_message(answer).await)["activeExtensions"],
            json!(["urn:needed"])
        );
    };
    host.create_agent_client("strict").for_each_binding(test).await;

    let get_first_extension = async |client: Client| get_v1_card(&client).await["capabilities"]["extensions"][0].take();
    assert_eq!(
        get_first_extension(host.create_agent_client("strict")).await,
        json!({ "uri": "urn:needed", "required": true })
    );
    assert_eq!(
        get_first_extension(host.create_client("")).await,
        json!({ "uri": "urn:needed" }),
        "the tenant has an agent that does not require the extension"
    );
}
