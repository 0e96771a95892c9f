//! Asks before an irreversible command runs.

use std::io::{self, IsTerminal as _, Write as _};

use anyhow::ensure;

#[derive(clap::Args)]
pub struct ConfirmationOptions {
    /// Delete without asking for confirmation
    #[arg(long, short)]
    yes: bool,
}

impl ConfirmationOptions {
    /// Fails unless `--yes` is set or the user confirms. `subject` describes what would be deleted.
    pub fn confirm_deletion(&self, subject: &str) -> anyhow::Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(io::stdin().is_terminal(), "this permanently deletes {subject}; add --yes to confirm");
        write!(io::stderr(), "Permanently delete {subject}? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was deleted");
        Ok(())
    }
}
