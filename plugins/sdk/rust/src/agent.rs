//! What an agent declares. All of it is constant data, so a turn does no work to build it.

use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;

use crate::error::Result;
use crate::outcome::Outcome;
use crate::services::log;
use crate::task::Task;
use crate::types::content::Message;

type StringList = &'static [&'static str];

/// Runs one turn of a skill.
pub type Handler = fn(&Task, Message) -> Result<Outcome>;

macro_rules! define_setters {
    ($($(#[$doc:meta])* $field:ident: $type:ty),* $(,)?) => {$(
        $(#[$doc])*
        pub const fn $field(mut self, $field: $type) -> Self {
            self.$field = Some($field);
            self
        }
    )*};
}

/// Declares a struct whose optional fields start unset, have a `const` setter and are left out of JSON until set.
macro_rules! define_declaration {
    (
        $(#[$doc:meta])*
        $name:ident($($(#[$required_meta:meta])* $required:ident: $required_type:ty),*) {
            $($(#[doc = $field_doc:literal])* $(#[serde($option:meta)])? $field:ident: $type:ty),* $(,)?
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Serialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $($(#[$required_meta])* $required: $required_type,)*
            $(#[serde(skip_serializing_if = "Option::is_none" $(, $option)?)] $field: Option<$type>,)*
        }

        impl $name {
            #[allow(clippy::new_without_default)]
            pub const fn new($($required: $required_type),*) -> Self {
                Self { $($required,)* $($field: None,)* }
            }

            define_setters!($($(#[doc = $field_doc])* $field: $type),*);
        }
    };
}

define_declaration! {
    /// An agent's card and handlers. A skill that only the operator's `card` declares goes to the first handler.
    Agent(name: &'static str, skills: &'static [Skill]) {
        description: &'static str,
        version: &'static str,
        documentation_url: &'static str,
        icon_url: &'static str,
        /// The organization and its URL.
        #[serde(serialize_with = "serialize_provider")]
        provider: (&'static str, &'static str),
        /// Media types, wildcards allowed. The default is `text/plain`.
        input_modes: StringList,
        output_modes: StringList,
        extensions: &'static [Extension],
        wants: Wants,
        /// Lets a turn interrupted by a crash run again from its last checkpoint.
        resumable: bool,
        /// Cleans up after a canceled task, from its saved state, under a short deadline.
        #[serde(skip)]
        on_cancel: fn(&Task) -> Result<()>,
    }
}

define_declaration! {
    /// A capability of an agent. The host routes messages by its name, description, tags and examples.
    Skill(id: &'static str, #[serde(skip)] handler: Handler) {
        name: &'static str,
        description: &'static str,
        tags: StringList,
        examples: StringList,
        input_modes: StringList,
        output_modes: StringList,
        /// The scopes that a caller must hold.
        scopes: StringList,
    }
}

define_declaration! {
    /// An A2A extension that the agent supports.
    Extension(uri: &'static str) {
        description: &'static str,
        required: bool,
        /// A JSON object.
        #[serde(serialize_with = "serialize_raw_json")]
        params: &'static str,
    }
}

define_declaration! {
    /// What the operator is asked to grant.
    Wants() {
        hosts: StringList,
        secrets: StringList,
        folders: StringList,
        models: StringList,
        tools: StringList,
        agents: StringList,
        settings: StringList,
    }
}

fn serialize_provider<S: Serializer>(provider: &Option<(&str, &str)>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(provider.iter().flat_map(|(name, url)| [("organization", name), ("url", url)]))
}

fn serialize_raw_json<S: Serializer>(text: &Option<&str>, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str::<&RawValue>(text.unwrap_or("null")).map_err(S::Error::custom)?.serialize(serializer)
}

impl Agent {
    /// The manifest, as JSON.
    pub fn manifest(&self) -> String {
        serde_json::to_string(self).unwrap_or_else(|error| panic!("an extension's params are not JSON: {error}"))
    }

    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn get_first_skill_id(&self) -> Option<&'static str> {
        self.skills.first().map(|skill| skill.id)
    }

    #[doc(hidden)]
    pub fn execute(&self, message: Message) -> Outcome {
        let task = Task::current();
        let skill = match self.skills {
            [] => return Outcome::failed("the agent has no skills"),
            [only] => only,
            [first, ..] => {
                let id = task.skill();
                self.skills.iter().find(|skill| skill.id == id).unwrap_or(first)
            }
        };
        (skill.handler)(&task, message).unwrap_or_else(|error| Outcome::failed(log_error(&*error)))
    }

    #[doc(hidden)]
    pub fn cancel(&self) {
        if let Some(Err(error)) = self.on_cancel.map(|handler| handler(&Task::current())) {
            log_error(&*error);
        }
    }
}

/// Logs an error with its causes, which only the operator sees, and returns the text for the client.
#[cold]
fn log_error(error: &dyn std::error::Error) -> String {
    let chain: Vec<_> = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    log::error(chain.join(": "));
    error.to_string()
}
