//! The client side of A2A 0.3: encodes JSON-RPC requests, and converts agent cards.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::write::Wire;
use crate::{json::JsonObject, message, requests};

/// The parameters of `message/send` and `message/stream`.
#[derive(Serialize)]
pub struct SendMessageRequest<'a> {
    message: Wire<'a, message::Message>,
    configuration: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a JsonObject>,
}

impl<'a> From<&'a requests::SendMessageRequest> for SendMessageRequest<'a> {
    fn from(
        requests::SendMessageRequest { message, configuration, metadata }: &'a requests::SendMessageRequest,
    ) -> Self {
        Self { message: Wire(message), configuration: encode_configuration(configuration), metadata: metadata.as_ref() }
    }
}

pub(crate) fn encode_configuration(configuration: &requests::SendConfiguration) -> Value {
    let mut wire_configuration = json!({
        "acceptedOutputModes": configuration.accepted_output_modes,
        "blocking": !configuration.return_immediately,
    });
    if let Some(length) = configuration.history_length {
        wire_configuration["historyLength"] = length.into();
    }
    wire_configuration
}

/// Converts a 0.3 or dual-version card to A2A 1.0. The security schemes of a 0.3-only card are dropped.
pub fn upgrade_card(card: &mut Map<String, Value>) {
    // ProtoJSON parsers also accept a field's protobuf name.
    if let Some(interfaces) = card.remove("supported_interfaces") {
        card.entry("supportedInterfaces").or_insert(interfaces);
    }
    let url = card.remove("url");
    let transport = card.remove("preferredTransport").filter(Value::is_string).unwrap_or_else(|| "JSONRPC".into());
    let additional_interfaces = card.remove("additionalInterfaces").unwrap_or_default();
    for key in ["protocolVersion", "supportsAuthenticatedExtendedCard", "security"] {
        card.remove(key);
    }
    if card.get("supportedInterfaces").and_then(Value::as_array).is_some_and(|entries| !entries.is_empty()) {
        return;
    }
    let additional_interfaces = additional_interfaces
        .as_array()
        .into_iter()
        .flatten()
        .map(|interface| (&interface["url"], &interface["transport"]));
    let interfaces = url.iter().map(|url| (url, &transport)).chain(additional_interfaces);
    let interfaces =
        interfaces.map(|(url, binding)| json!({ "url": url, "protocolBinding": binding, "protocolVersion": "0.3" }));
    card.insert("supportedInterfaces".into(), interfaces.collect());
    card.remove("securitySchemes");
}
