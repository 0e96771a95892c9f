//! Adds the fields that make an A2A 1.0 card also valid in 0.3.

use serde_json::{Map, Value, json};

pub(super) fn add_v03_fields(card: &mut Value) {
    let mut interfaces = card["supportedInterfaces"].as_array().into_iter().flatten();
    let Some(interface) = interfaces.find(|interface| interface["protocolVersion"] == "0.3").cloned() else { return };
    card["url"] = interface["url"].clone();
    card["preferredTransport"] = interface["protocolBinding"].clone();
    card["protocolVersion"] = "0.3.0".into();
    if card["capabilities"]["extendedAgentCard"] == true {
        card["supportsAuthenticatedExtendedCard"] = true.into();
    }
    add_security(card);
    card.get_mut("skills").and_then(Value::as_array_mut).into_iter().flatten().for_each(add_security);
    let schemes = card.get_mut("securitySchemes").and_then(Value::as_object_mut);
    schemes.into_iter().flat_map(Map::values_mut).for_each(add_flat_scheme);
}

fn add_security(object: &mut Value) {
    let flatten_requirement = |requirement: &Value| {
        let schemes = requirement["schemes"].as_object().into_iter().flatten();
        Value::from_iter(schemes.map(|(name, scopes)| (name, scopes.get("list").cloned().unwrap_or(json!([])))))
    };
    if let Some(requirements) = object["securityRequirements"].as_array() {
        object["security"] = requirements.iter().map(flatten_requirement).collect();
    }
}

fn add_flat_scheme(scheme: &mut Value) {
    const SCHEME_TYPES: [(&str, &str); 3] = [
        ("apiKeySecurityScheme", "apiKey"),
        ("httpAuthSecurityScheme", "http"),
        ("openIdConnectSecurityScheme", "openIdConnect"),
    ];
    for (wrapper, kind) in SCHEME_TYPES {
        let Some(members) = scheme[wrapper].as_object().cloned() else { continue };
        scheme["type"] = kind.into();
        for (key, value) in members {
            scheme[if key == "location" { "in" } else { &key }] = value;
        }
    }
}
