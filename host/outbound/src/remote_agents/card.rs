//! A remote agent's card.

use serde_json::{Map, Value};
use warren_host_a2a::{Json, v03};

use crate::{error::Result, json_api::build_invalid_response_error};

#[derive(Clone, Debug)]
pub struct RemoteCard {
    pub name: String,
    pub description: String,
    pub skills: Vec<RemoteSkill>,
    pub streaming: bool,
    /// The complete card, converted to A2A 1.0.
    pub json: Json,
}

#[derive(Clone, Debug)]
pub struct RemoteSkill {
    pub id: String,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
}

/// An entry of the card's `supportedInterfaces`. An absent field is empty.
pub(super) struct AdvertisedInterface {
    pub url: String,
    pub binding: String,
    pub version: String,
    pub tenant: String,
}

/// Fails unless `body` is a JSON object that names an interface.
pub(super) fn parse_card(body: &[u8]) -> Result<(RemoteCard, Vec<AdvertisedInterface>)> {
    let text = String::from_utf8_lossy(body);
    let mut members: Map<String, Value> =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(build_invalid_response_error)?;
    v03::client::upgrade_card(&mut members);
    let card_json = Value::Object(members);
    let interfaces: Vec<_> = iter_array(&card_json["supportedInterfaces"]).map(parse_interface).collect();
    if interfaces.is_empty() {
        return Err(build_invalid_response_error("it has neither `supportedInterfaces` nor `url`"));
    }
    let card = RemoteCard {
        name: get_string(&card_json["name"]),
        description: get_string(&card_json["description"]),
        skills: iter_array(&card_json["skills"]).map(parse_skill).collect(),
        streaming: card_json["capabilities"]["streaming"] == true,
        json: Json::encode(&card_json).map_err(build_invalid_response_error)?,
    };
    Ok((card, interfaces))
}

fn get_string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn iter_array(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn parse_skill(skill: &Value) -> RemoteSkill {
    RemoteSkill {
        id: get_string(&skill["id"]),
        name: get_string(&skill["name"]),
        description: get_string(&skill["description"]),
        tags: iter_array(&skill["tags"]).map(get_string).collect(),
    }
}

fn parse_interface(entry: &Value) -> AdvertisedInterface {
    let get_field = |names: &[&str]| match names.iter().find_map(|name| entry.get(name)) {
        Some(Value::Number(number)) => number.to_string(),
        value => value.and_then(Value::as_str).unwrap_or_default().trim().to_owned(),
    };
    AdvertisedInterface {
        url: get_field(&["url"]),
        binding: get_field(&["protocolBinding", "protocol_binding", "transport"]),
        version: get_field(&["protocolVersion", "protocol_version"]),
        tenant: get_field(&["tenant"]),
    }
}
