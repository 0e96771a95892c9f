//! `warren backup`.

use std::{fs, path::PathBuf};

use anyhow::Context as _;
use serde_json::json;
use warren_host_config::Size;
use warren_host_store::sqlite::SqliteStore;

use super::{
    arguments::find_data_directory,
    output::{print_json, print_line},
};

#[derive(clap::Args)]
pub struct BackupOptions {
    /// The new file to write
    file: PathBuf,
    /// The host's data directory, or the directory it serves [default: the nearest .warren]
    #[arg(long, value_name = "DIR", env = "WARREN_DATA")]
    data: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn back_up_store(BackupOptions { file, data, json }: BackupOptions) -> anyhow::Result<()> {
    let data = find_data_directory(data)?;
    SqliteStore::create_backup(&data, &file)
        .context("cannot back up the SQLite store (for PostgreSQL, use pg_dump)")?;
    let byte_count = fs::metadata(&file)?.len();
    Ok(if json {
        print_json(&json!({ "file": file.to_string_lossy(), "bytes": byte_count }).to_string())
    } else {
        print_line(format_args!("Copied the store in {} to {} ({})", data.display(), file.display(), Size(byte_count)))
    }?)
}
