//! Translates 1.0 requests to 0.3 and 0.3 results to 1.0. It shares no code with the host, and asserts what a 0.3
//! client relies on.

use serde_json::{Value, json};

fn take_field(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.remove(key)
}

fn rename_field(object: &mut Value, from: &str, to: &str) {
    if let Some(value) = take_field(object, from) {
        object[to] = value;
    }
}

fn convert_items(object: &mut Value, key: &str, convert: fn(&mut Value)) {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().for_each(convert);
}

pub(super) fn convert_request(method: &str, mut params: Value) -> (&str, Value) {
    let name = match method {
        "SendMessage" => "message/send",
        "SendStreamingMessage" => "message/stream",
        "GetTask" => "tasks/get",
        "CancelTask" => "tasks/cancel",
        "SubscribeToTask" => "tasks/resubscribe",
        "CreateTaskPushNotificationConfig" => "tasks/pushNotificationConfig/set",
        "GetTaskPushNotificationConfig" => "tasks/pushNotificationConfig/get",
        "ListTaskPushNotificationConfigs" => "tasks/pushNotificationConfig/list",
        "DeleteTaskPushNotificationConfig" => "tasks/pushNotificationConfig/delete",
        "GetExtendedAgentCard" => "agent/getAuthenticatedExtendedCard",
        other => panic!("A2A 0.3 has no {other}; use Binding::V1"),
    };
    if name.ends_with("/set") {
        params = json!({ "taskId": take_field(&mut params, "taskId"), "pushNotificationConfig": convert_push_config_to_v03(params) });
    } else if name.contains("pushNotificationConfig") {
        rename_field(&mut params, "id", "pushNotificationConfigId");
        rename_field(&mut params, "taskId", "id");
    }
    if let Some(message) = params.get_mut("message") {
        message["kind"] = "message".into();
        message["role"] = message["role"].as_str().map(|role| role.trim_start_matches("ROLE_").to_lowercase()).into();
        convert_items(message, "parts", convert_part_to_v03);
    }
    if let Some(configuration) = params.get_mut("configuration") {
        if let Some(return_immediately) = take_field(configuration, "returnImmediately") {
            configuration["blocking"] = (return_immediately != true).into();
        }
        if let Some(config) = take_field(configuration, "taskPushNotificationConfig") {
            configuration["pushNotificationConfig"] = convert_push_config_to_v03(config);
        }
    }
    (name, params)
}

fn convert_push_config_to_v03(mut config: Value) -> Value {
    if let Some(authentication) = config.get_mut("authentication") {
        authentication["schemes"] = json!([take_field(authentication, "scheme")]);
    }
    config
}

const FILE_FIELDS: [(&str, &str); 4] =
    [("raw", "bytes"), ("url", "uri"), ("mediaType", "mimeType"), ("filename", "name")];

fn convert_part_to_v03(part: &mut Value) {
    let file = Value::from_iter(
        FILE_FIELDS.into_iter().filter_map(|(v1_name, v03_name)| Some((v03_name, take_field(part, v1_name)?))),
    );
    if part.get("text").is_some() {
        part["kind"] = "text".into();
    } else if let Some(data) = part.get("data").cloned() {
        part["kind"] = "data".into();
        if !data.is_object() {
            part["data"] = json!({ "value": data });
            part["metadata"]["data_part_compat"] = true.into();
        }
    } else {
        part["kind"] = "file".into();
        part["file"] = file;
    }
}

pub(super) fn convert_result(method: &str, mut result: Value) -> Value {
    match method {
        "SendMessage" | "SendStreamingMessage" | "SubscribeToTask" => convert_event(result),
        "GetTask" | "CancelTask" => convert_event(result)["task"].take(),
        "CreateTaskPushNotificationConfig" | "GetTaskPushNotificationConfig" => convert_push_config_to_v1(result),
        "ListTaskPushNotificationConfigs" => {
            let configs = result.as_array_mut().expect("a list").drain(..);
            json!({ "configs": Value::from_iter(configs.map(convert_push_config_to_v1)) })
        }
        "DeleteTaskPushNotificationConfig" => {
            assert_eq!(result, Value::Null);
            json!({})
        }
        _ => result,
    }
}

fn convert_push_config_to_v1(mut wrapper: Value) -> Value {
    let mut config = wrapper["pushNotificationConfig"].take();
    config["taskId"] = wrapper["taskId"].take();
    if let Some(authentication) = config.get_mut("authentication") {
        authentication["scheme"] = take_field(authentication, "schemes").expect("schemes")[0].take();
    }
    config
}

/// A 0.3 task, message or event as a 1.0 `StreamResponse`.
pub fn convert_event(mut object: Value) -> Value {
    let kind = object["kind"].as_str().unwrap_or_else(|| panic!("no kind in {object}")).to_owned();
    if kind == "message" {
        convert_message(&mut object);
        return json!({ "message": object });
    }
    take_field(&mut object, "kind");
    let wrapper = match kind.as_str() {
        "task" => {
            convert_status(&mut object["status"]);
            convert_items(&mut object, "history", convert_message);
            convert_items(&mut object, "artifacts", |artifact| convert_items(artifact, "parts", convert_part_to_v1));
            "task"
        }
        "status-update" => {
            let is_active = object["status"]["state"] == "submitted" || object["status"]["state"] == "working";
            assert_eq!(take_field(&mut object, "final"), Some((!is_active).into()), "`final` of {object}");
            convert_status(&mut object["status"]);
            "statusUpdate"
        }
        "artifact-update" => {
            convert_items(&mut object["artifact"], "parts", convert_part_to_v1);
            object.as_object_mut().expect("an object").retain(|_, value| *value != false);
            "artifactUpdate"
        }
        other => panic!("unknown kind {other}"),
    };
    json!({ wrapper: object })
}

fn convert_enum_value(prefix: &str, name: &Value) -> Value {
    let name = name.as_str().filter(|name| *name == name.to_lowercase()).expect("a lower-case enum value");
    format!("{prefix}{}", name.to_uppercase().replace('-', "_")).into()
}

fn convert_status(status: &mut Value) {
    status["state"] = convert_enum_value("TASK_STATE_", &status["state"]);
    status.get_mut("message").map(convert_message);
}

fn convert_message(message: &mut Value) {
    assert_eq!(take_field(message, "kind"), Some("message".into()));
    message["role"] = convert_enum_value("ROLE_", &message["role"]);
    convert_items(message, "parts", convert_part_to_v1);
}

fn convert_part_to_v1(part: &mut Value) {
    let kind = take_field(part, "kind").expect("a part's kind");
    assert!(part.get(kind.as_str().expect("a string")).is_some(), "{part} is not of the kind {kind}");
    if let Some(mut file) = take_field(part, "file") {
        for (v1_name, v03_name) in FILE_FIELDS {
            take_field(&mut file, v03_name).into_iter().for_each(|value| part[v1_name] = value);
        }
    }
    assert!(part.get("data").is_none_or(Value::is_object), "0.3 data must be an object");
    if part.get_mut("metadata").and_then(|metadata| take_field(metadata, "data_part_compat")).is_some() {
        part["data"] = part["data"]["value"].take();
        if part["metadata"] == json!({}) {
            take_field(part, "metadata");
        }
    }
}
