//! The supported languages and JavaScript engines.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "typescript")]
    Ts,
}

impl Language {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
            Self::Ts => "ts",
        }
    }

    /// The file that identifies a project in this language.
    pub fn get_marker_file(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "agent.py",
            Self::Js => "agent.js",
            Self::Ts => "agent.ts",
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Engine {
    /// Smaller, and faster to build and to start
    Quickjs,
    /// Larger, and decodes text encodings other than UTF-8
    Starlingmonkey,
}
