//! Builds a SendMessage request from command-line options.

use std::{
    io::Read as _,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, ensure};
use warren_host_a2a::{Content, Json, JsonObject, Message, Part, Role, SendConfiguration, SendMessageRequest};

#[derive(clap::Args)]
pub struct MessageOptions {
    /// The message; `-` reads it from standard input
    #[arg(required_unless_present_any = ["file", "data"])]
    text: Vec<String>,
    /// Attach a file
    #[arg(short, long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Add a data part
    #[arg(short, long, value_name = "JSON", value_parser = |text: &str| Json::parse(text.into()))]
    data: Vec<Json>,
    /// Choose the skill: its id, or AGENT/SKILL
    #[arg(short, long, value_name = "ID")]
    skill: Option<String>,
    /// The message's metadata
    #[arg(long, value_name = "JSON", value_parser = |text: &str| JsonObject::parse(text.into()))]
    metadata: Option<JsonObject>,
}

impl MessageOptions {
    pub fn into_request(self) -> anyhow::Result<SendMessageRequest> {
        let text = if self.text == ["-"] { read_stdin()? } else { self.text.join(" ") };
        let mut parts = Vec::from_iter((!self.text.is_empty()).then(|| Part::text(text)));
        parts.extend(self.data.into_iter().map(Content::Data).map(Part::new));
        parts.extend(self.file.iter().map(|path| read_file_part(path)).collect::<anyhow::Result<Vec<_>>>()?);
        // Agents read the skill from either the message metadata or the request metadata.
        let skill = self.skill.map(|skill| JsonObject::encode(&serde_json::json!({ "skill": skill }))).transpose()?;
        let message = Message { metadata: self.metadata.or_else(|| skill.clone()), ..Message::new(Role::User, parts) };
        Ok(SendMessageRequest { message, configuration: SendConfiguration::default(), metadata: skill })
    }
}

fn read_stdin() -> anyhow::Result<String> {
    let mut text = String::new();
    std::io::stdin().read_to_string(&mut text).context("standard input is not text; attach it with --file")?;
    Ok(trim_bom_and_newline(&text).to_owned())
}

/// Strips a leading byte order mark and one trailing line ending.
pub fn trim_bom_and_newline(text: &str) -> &str {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(text)
}

fn read_file_part(path: &Path) -> anyhow::Result<Part> {
    ensure!(!path.is_dir(), "{} is a directory, not a file", path.display());
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let detect_media_type = || if str::from_utf8(&bytes).is_ok() { "text/plain" } else { "application/octet-stream" };
    Ok(Part {
        media_type: Some(mime_guess::from_path(path).first_raw().unwrap_or_else(detect_media_type).into()),
        filename: path.file_name().map(|name| name.to_string_lossy().into()),
        ..Part::new(Content::Bytes(bytes))
    })
}
