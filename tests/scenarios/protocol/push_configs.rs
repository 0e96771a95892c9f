//! Push config operations, and validation of webhook URLs (SSRF protection).

use std::{io::ErrorKind, net::TcpListener};

use serde_json::{Value, json};
use warren_tests::{Binding, Client, ClientError, Host, Setup, address_to_task, client::for_each_binding};

use super::{
    assert_invalid_params, get_error_reason,
    script::{build_completing_message, build_input_required_message},
    webhook::{Webhook, start_webhook_host},
};

const MAX_CONFIGS_PER_TASK: usize = 16;

pub async fn create_push_config(client: &Client, task: &Value, mut config: Value) -> Result<Value, ClientError> {
    config["taskId"] = task["id"].clone();
    client.call_method("CreateTaskPushNotificationConfig", config).await
}

async fn list_push_configs(client: &Client, task: &Value) -> Value {
    client.call_method("ListTaskPushNotificationConfigs", json!({ "taskId": task["id"] })).await.unwrap()["configs"]
        .take()
}

#[tokio::test]
async fn configs_are_created_replaced_read_and_deleted() {
    let host = start_webhook_host("probe", "").await;
    let webhook = Webhook::start();
    let test = async |client: Client| {
        let task = client.send_message(build_completing_message()).await;
        let authentication = json!({ "scheme": "Bearer", "credentials": "x" });
        let config_key = json!({ "taskId": task["id"], "id": "my hook/1" });
        let named_config = json!({ "taskId": task["id"], "id": config_key["id"], "url": webhook.url, "authentication": authentication });
        create_push_config(&client, &task, json!({ "id": config_key["id"], "url": webhook.url, "token": "replaced" }))
            .await
            .unwrap();
        assert_eq!(create_push_config(&client, &task, named_config.clone()).await.unwrap(), named_config);
        assert_eq!(
            client.call_method("GetTaskPushNotificationConfig", config_key.clone()).await.unwrap(),
            named_config
        );

        let unnamed_config = create_push_config(&client, &task, json!({ "url": webhook.url })).await.unwrap();
        assert!(unnamed_config["id"].is_string());
        assert_eq!(create_push_config(&client, &task, json!({ "url": webhook.url })).await.unwrap(), unnamed_config);
        assert_eq!(list_push_configs(&client, &task).await, json!([named_config, unnamed_config]));

        for _ in 0..2 {
            client.call_method("DeleteTaskPushNotificationConfig", config_key.clone()).await.unwrap();
        }
        assert_eq!(
            get_error_reason(client.call_method("GetTaskPushNotificationConfig", config_key).await),
            "TASK_NOT_FOUND"
        );
        assert_eq!(list_push_configs(&client, &task).await, json!([unnamed_config]));
        assert_eq!(
            get_error_reason(create_push_config(&client, &json!({ "id": "none" }), named_config).await),
            "TASK_NOT_FOUND"
        );
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn a_task_has_a_bounded_number_of_configs_which_are_listed_in_pages() {
    let host = start_webhook_host("probe", "").await;
    let webhook = Webhook::start();
    let task = host.create_client("").send_message(build_completing_message()).await;
    let add_config = async |index: usize| {
        create_push_config(&host.create_client(""), &task, json!({ "id": index.to_string(), "url": webhook.url })).await
    };
    let mut created_configs = Vec::new();
    for index in 0..MAX_CONFIGS_PER_TASK {
        created_configs.push(add_config(index).await.unwrap());
    }
    assert_invalid_params(add_config(MAX_CONFIGS_PER_TASK).await, "delete one first");

    for_each_binding(Binding::V1, async |binding| {
        let mut pages = Vec::new();
        let mut token = json!("");
        while token.is_string() {
            let params = json!({ "taskId": task["id"], "pageSize": 3, "pageToken": token });
            let mut page = host
                .create_client("")
                .with_binding(binding)
                .call_method("ListTaskPushNotificationConfigs", params)
                .await
                .unwrap();
            pages.push(page["configs"].take());
            token = page["nextPageToken"].take();
        }
        assert_eq!(json!(pages), json!(Vec::from_iter(created_configs.chunks(3))));
    })
    .await;
}

#[tokio::test]
async fn invalid_config_is_rejected_with_its_field_name() {
    let host = start_webhook_host("probe", "").await;
    let webhook = Webhook::start();
    let test = async |client: Client| {
        let task = client.send_message(build_input_required_message()).await;
        for (field, value, fragment) in [
            ("url", json!("/hook"), "url"),
            ("url", json!(webhook.url.replace("http", "ftp")), "http://"),
            ("url", json!(webhook.url.replace("//", "//user:secret@")), "credentials"),
            ("token", json!("x\r\nx-forged: 1"), "token"),
            ("authentication", json!({ "scheme": "Bearer", "credentials": "x\ny" }), "authentication.credentials"),
            ("id", json!("x".repeat(257)), "id"),
        ] {
            let mut config = json!({ "url": webhook.url });
            config[field] = value;
            assert_invalid_params(create_push_config(&client, &task, config).await, fragment);
        }
        assert_eq!(list_push_configs(&client, &task).await, json!([]));
    };
    host.create_client("").for_each_binding(test).await;
}

#[tokio::test]
async fn loopback_webhook_is_rejected_by_default_without_connecting() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let host = Host::start_with_plugins(&["probe"]).await;
    let test = async |client: Client| {
        let task = client.send_message(build_input_required_message()).await;
        for host_name in ["127.0.0.1", "LocalHost.", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"] {
            for scheme in ["http", "https"] {
                let config = json!({ "url": format!("{scheme}://{host_name}:{port}/hook") });
                assert_invalid_params(
                    create_push_config(&client, &task, config.clone()).await,
                    "server.allow_webhooks",
                );
                let params = json!({ "message": build_completing_message(), "configuration": { "taskPushNotificationConfig": config } });
                assert_invalid_params(client.call_method("SendMessage", params).await, "server.allow_webhooks");
            }
        }
        client.send_message(address_to_task(&task, build_completing_message())).await;
    };
    host.create_client("").for_each_binding(test).await;
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn target_removed_from_the_allowlist_receives_no_events() {
    let webhook = Webhook::start();
    let config = format!("server.allow_webhooks = [{:?}]", webhook.url.trim_end_matches("/hook"));
    let mut host = Setup::new(&["probe"]).config(&config).start().await;
    let task = host.create_client("").send_message(build_input_required_message()).await;
    create_push_config(&host.create_client(""), &task, json!({ "url": webhook.url })).await.unwrap();

    host.write_file("warren.toml", "");
    host.restart().await;
    host.create_client("").send_message(address_to_task(&task, build_completing_message())).await;
    host.wait_for_log("is not allowed").await;
    assert!(webhook.is_drained());
}
