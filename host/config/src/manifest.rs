//! The manifest that a plugin declares.

use serde::{Deserialize, Serialize};

use crate::card::Card;

/// The result of a plugin's `describe`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    #[serde(flatten)]
    pub card: Card,
    #[serde(default)]
    pub wants: RequestedGrants,
    #[serde(default)]
    pub resumable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestedGrants {
    pub hosts: Vec<String>,
    pub secrets: Vec<String>,
    pub folders: Vec<String>,
    pub models: Vec<String>,
    pub tools: Vec<String>,
    pub agents: Vec<String>,
    pub settings: Vec<String>,
}
