//! `warren new`.

use std::{fs, path::Path};

use anyhow::{Context as _, ensure};
use clap::builder::PossibleValuesParser;

use super::{assets, language::Language, project::get_agent_name};
use crate::serve::DEFAULT_ADDRESS;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct TemplateOptions {
    /// The project's language
    #[arg(long, short, value_enum, ignore_case = true, value_name = "rust|python|js|ts")]
    lang: Option<Language>,
    /// Start from an agent on this framework
    #[arg(long, short, value_name = "TEMPLATE", value_parser = PossibleValuesParser::new(assets::list_frameworks()))]
    template: Option<String>,
}

pub fn create_project(directory: &Path, TemplateOptions { lang, template }: TemplateOptions) -> anyhow::Result<()> {
    let language = lang.or(template.as_deref().map(assets::get_framework_language));
    let language = language.context("either --lang or --template is required")?;
    let name = get_agent_name(&directory.canonicalize().unwrap_or_else(|_| directory.into()))?;
    let is_empty = !directory.exists() || fs::read_dir(directory)?.flatten().all(|entry| entry.file_name() == ".git");
    ensure!(is_empty, "{} already exists and is not empty", directory.display());

    // Cargo, npm and pip each reject some names that an agent may have, such as `3d` or `a.b`.
    let words: Vec<_> =
        name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let package_name = format!("agent-{}", words.join("-").to_lowercase());
    assets::write_template(directory, language, &|text| {
        text.replace("PACKAGE_NAME", &package_name).replace("AGENT_NAME", &name)
    })?;
    if let Some(framework) = &template {
        // An example names its package `agent-FRAMEWORK`, and its agent `FRAMEWORK`.
        assets::write_framework(directory, framework, &|text| {
            let segments = text
                .split(&format!("agent-{framework}"))
                .map(|segment| segment.replace(framework, &name))
                .collect::<Vec<_>>();
            segments.join(&package_name)
        })?;
    }
    assets::write_sdk(directory, language)?;

    let entry_file = if language == Language::Rust { "src/lib.rs" } else { language.get_marker_file() };
    println!("Created {}. In that directory:\n", directory.join(entry_file).display());
    if template.is_some() {
        println!("    warren test");
        for variable in list_secret_variables(&fs::read_to_string(directory.join("warren.toml"))?) {
            println!("    export {variable}=...");
        }
    }
    println!("    warren dev");
    println!("    warren send http://{DEFAULT_ADDRESS} 'Hello, A2A!'    # from another terminal");
    Ok(())
}

/// The environment variables that a template's `secrets` read. The host does not start without them.
fn list_secret_variables(config: &str) -> impl Iterator<Item = &str> {
    config
        .lines()
        .filter(|line| line.starts_with("secrets.") || line.starts_with("key = "))
        .filter_map(|line| line.split("env = \"").nth(1)?.split('"').next())
}
