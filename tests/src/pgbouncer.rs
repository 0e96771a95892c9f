//! A real PgBouncer on loopback.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt as _, process::Stdio};

use tempfile::TempDir;
use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

use crate::postgres::{Database, NOBODY_UID, PASSWORD};
use crate::wait::wait_until;

/// Killed when dropped.
pub struct PgBouncer {
    /// The database with PgBouncer's port.
    pub database: Database,
    _process: Child,
    _directory: TempDir,
}

impl PgBouncer {
    /// `settings` is appended to the `[pgbouncer]` section.
    pub async fn start(database: &Database, settings: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let directory = TempDir::with_prefix("warren-pgbouncer").unwrap();
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = plain\nauth_file = users\n{settings}\n",
            database.port
        );
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o755)).unwrap();
        for (name, content) in [("pgbouncer.ini", config), ("users", format!("\"warren\" \"{PASSWORD}\"\n"))] {
            fs::write(directory.path().join(name), content).unwrap();
            fs::set_permissions(directory.path().join(name), fs::Permissions::from_mode(0o644)).unwrap();
        }
        let mut command = Command::new("pgbouncer");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        command.arg("pgbouncer.ini").current_dir(&directory).stderr(Stdio::null()).kill_on_drop(true);
        // PgBouncer refuses to run as root.
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY_UID).gid(NOBODY_UID);
        }
        let mut process = command.spawn().expect("PgBouncer is not installed; run `make postgres-tools`");
        wait_until("PgBouncer listens", async || {
            assert_eq!(process.try_wait().unwrap(), None, "PgBouncer exited");
            TcpStream::connect(("127.0.0.1", port)).await.ok()
        })
        .await;
        Self { database: Database { port, name: database.name.clone() }, _process: process, _directory: directory }
    }
}
