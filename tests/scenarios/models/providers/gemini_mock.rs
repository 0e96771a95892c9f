//! A mock of Gemini's `streamGenerateContent` with a model that validates thought signatures.

use serde_json::{Value, json};

use super::mock::{
    INPUT_TOKENS, PLACEHOLDER_SIGNATURE, Provider, REASONING_TOKENS, Reply, ScriptedStep, TEXT_TOKENS, TOTAL_TOKENS,
    compute_signature, find_unknown_members, get_items, get_text, require, split_text,
};
use crate::services::stub::RecordedRequest;

pub const GEMINI: Provider = Provider {
    name: "gemini",
    api: "gemini",
    base_path: "",
    target: "/v1beta/models/mock-model:streamGenerateContent?alt=sse",
    key_header: "x-goog-api-key",
    respond: respond_as_gemini,
};

fn check_members(object: &Value, known_names: &str) -> Result<(), String> {
    let unknown_names = find_unknown_members(object, known_names);
    require(unknown_names.is_empty(), format!("Invalid JSON payload received. Unknown name {unknown_names:?}"))
}

fn check_request(body: &Value) -> Result<(), String> {
    check_members(body, "contents systemInstruction tools toolConfig generationConfig safetySettings")?;
    check_members(
        &body["generationConfig"],
        "temperature topP topK seed maxOutputTokens stopSequences thinkingConfig responseMimeType responseJsonSchema",
    )?;
    for declaration in get_items(&body["tools"][0]["functionDeclarations"]) {
        check_members(declaration, "name description parameters parametersJsonSchema")?;
        check_members(&declaration["parameters"], "type properties required description")?;
    }
    let mut calls = Vec::new();
    for content in get_items(&body["contents"]) {
        require(["user", "model"].contains(&get_text(&content["role"])), "Please use a valid role: user, model.")?;
        let parts = get_items(&content["parts"]);
        require(!parts.is_empty(), "contents.parts must not be empty.")?;
        let list_identities = |member: &str| {
            Vec::from_iter(
                parts.iter().filter_map(|part| part.get(member)).map(|call| json!([call["id"], call["name"]])),
            )
        };
        require(
            list_identities("functionResponse") == calls,
            "The number of function response parts must equal the number of function call parts of the previous turn.",
        )?;
        calls = list_identities("functionCall");
        for part in parts {
            check_members(part, "text thought thoughtSignature inlineData functionCall functionResponse")?;
            require(
                part["text"] != "" || part["thoughtSignature"].is_string(),
                "A part must have one initialized field.",
            )?;
            require(part.get("functionCall").is_none_or(|call| call["args"].is_object()), "Invalid value at 'args'.")?;
            require(
                part.get("functionResponse").is_none_or(|result| result["response"].is_object()),
                "Invalid value at 'response'.",
            )?;
        }
    }
    Ok(())
}

fn respond_as_gemini(_: &RecordedRequest, body: &Value) -> Reply {
    check_request(body)?;
    let is_prompt = |content: &Value| content["role"] == "user" && content["parts"][0]["functionResponse"].is_null();
    let current_turn = get_items(&body["contents"]).rsplit(is_prompt).next().unwrap();
    for first_call in current_turn
        .iter()
        .filter_map(|content| get_items(&content["parts"]).iter().find(|part| part["functionCall"].is_object()))
    {
        let signature = get_text(&first_call["thoughtSignature"]);
        require(!signature.is_empty(), "Function call is missing a thought_signature in functionCall parts.")?;
        let expected = compute_signature("gemini", get_text(&first_call["functionCall"]["id"]));
        require(signature == expected || signature == PLACEHOLDER_SIGNATURE, "Corrupted thought signature.")?;
    }
    let turn_parts = current_turn.iter().flat_map(|content| get_items(&content["parts"]));
    let results = turn_parts.filter_map(|part| part["functionResponse"]["response"]["output"].as_str());
    let step = ScriptedStep::from_results(body, &Vec::from_iter(results));

    let mut parts = vec![json!({"text": "I think.", "thought": true})];
    parts.extend(split_text(&step.text).map(|text| json!({"text": text})));
    // The signature is on the first call or, without calls, on a last part with empty text.
    let signed_index = parts.len();
    parts.extend(
        step.calls
            .iter()
            .map(|call| json!({"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}})),
    );
    parts.push(json!({"text": ""}));
    parts[signed_index]["thoughtSignature"] = compute_signature("gemini", step.get_label()).into();
    let mut events = Vec::from_iter(parts.into_iter().map(|part| {
        let usage = json!({"promptTokenCount": INPUT_TOKENS, "totalTokenCount": INPUT_TOKENS});
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": usage})
    }));
    let last_event = events.last_mut().unwrap();
    last_event["candidates"][0]["finishReason"] = "STOP".into();
    last_event["usageMetadata"] = json!({
        "promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": TEXT_TOKENS,
        "thoughtsTokenCount": REASONING_TOKENS, "totalTokenCount": TOTAL_TOKENS,
    });
    Ok(events)
}
