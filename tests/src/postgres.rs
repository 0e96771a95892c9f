//! Real PostgreSQL servers on loopback, and a TCP proxy that a test can stall.

use std::{
    fs,
    io::Write,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, OpenOptionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, tcp},
    sync::watch,
    task::{JoinHandle, JoinSet},
};
use tokio_postgres::{Client, NoTls};

pub const PASSWORD: &str = "correct-horse";

/// PostgreSQL refuses to run as root.
pub(crate) const NOBODY_UID: u32 = 65534;

/// Stops the server and deletes its files at EOF on stdin, which arrives even if the test process is killed.
const CLEANUP_SCRIPT: &str = r#"trap '' INT TERM; read -r _; "$0" stop -m immediate -D data; rm -rf "$PWD""#;

/// Finds PostgreSQL's `bin` directory on `PATH` or in Debian's location.
fn find_bin_directory() -> PathBuf {
    let debian_directories =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().map(|entry| entry.unwrap().path().join("bin"));
    let initdb_path = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .chain(debian_directories)
        .find_map(|directory| directory.join("initdb").canonicalize().ok());
    initdb_path.expect("PostgreSQL is not installed; run `make postgres-tools`").parent().unwrap().to_owned()
}

/// A server that stops when this is dropped, or when the test process ends.
pub struct Server {
    directory: PathBuf,
    port: u16,
    is_root: bool,
    cleanup_process: Option<Child>,
}

impl Server {
    /// Starts a dedicated server, with `files` in its data directory and `settings` appended to `postgresql.conf`.
    pub fn start(files: &[(&str, &str)], settings: &str) -> Self {
        let directory = tempfile::Builder::new().prefix("warren-postgres").tempdir().unwrap().keep();
        // Below the ephemeral port range, so that the port is still free after a restart.
        let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = std::iter::repeat_with(|| rand::random_range(15_000..32_000)).find(is_free).unwrap();
        let mut server =
            Self { is_root: directory.metadata().unwrap().uid() == 0, directory, port, cleanup_process: None };
        server.change_owner("");
        let mut cleanup_process = server.build_command("/bin/sh".into());
        cleanup_process.args(["-c", CLEANUP_SCRIPT]).arg(find_bin_directory().join("pg_ctl")).process_group(0);
        server.cleanup_process =
            Some(cleanup_process.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());

        server.append_to_file("password", PASSWORD);
        // SCRAM would cost an unoptimised client several hundred milliseconds for each connection.
        server.run_program("initdb", "-D data -U warren --pwfile password -A password -E UTF8 --locale C --no-sync");
        for (name, content) in files {
            server.append_to_file(&format!("data/{name}"), content);
        }
        // Tests crash the server but never the machine, so fsync is unnecessary.
        let base_settings =
            format!("port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off");
        server.append_to_file("data/postgresql.conf", &format!("{base_settings}\nmax_connections = 400\n{settings}\n"));
        server.resume();
        server
    }

    /// The server shared by all tests that do not stop it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Server> = LazyLock::new(|| Server::start(&[], ""));
        &SHARED
    }

    /// Stops the server without a checkpoint, which simulates a crash.
    pub fn crash(&self) {
        self.run_program("pg_ctl", "stop -D data -m immediate");
    }

    pub fn resume(&self) {
        self.run_program("pg_ctl", "start -D data -l log");
    }

    /// Creates an empty database.
    pub async fn create_database(&self) -> Database {
        static DATABASE_COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", DATABASE_COUNT.fetch_add(1, Ordering::Relaxed));
        Database { port: self.port, name: "postgres".into() }.execute_sql(&format!("CREATE DATABASE {name}")).await;
        Database { port: self.port, name }
    }

    fn build_command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.directory).env_clear().env("PATH", "/usr/bin:/bin").env("PGCTLTIMEOUT", "120");
        if self.is_root {
            command.uid(NOBODY_UID).gid(NOBODY_UID);
        }
        command
    }

    fn run_program(&self, program: &str, arguments: &str) {
        let output =
            self.build_command(find_bin_directory().join(program)).args(arguments.split(' ')).output().unwrap();
        let read_log = || fs::read_to_string(self.directory.join("log")).unwrap_or_default();
        assert!(output.status.success(), "{program}: {}\n{}", String::from_utf8_lossy(&output.stderr), read_log());
    }

    fn append_to_file(&self, name: &str, content: &str) {
        let file = fs::File::options().create(true).append(true).mode(0o600).open(self.directory.join(name));
        file.unwrap().write_all(content.as_bytes()).unwrap();
        self.change_owner(name);
    }

    fn change_owner(&self, name: &str) {
        if self.is_root {
            chown(self.directory.join(name), Some(NOBODY_UID), Some(NOBODY_UID)).unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(cleanup_process) = &mut self.cleanup_process {
            // `wait` closes the child's stdin first, which triggers the cleanup.
            cleanup_process.wait().unwrap();
        }
    }
}

#[derive(Clone)]
pub struct Database {
    pub port: u16,
    pub name: String,
}

impl Database {
    pub fn get_url(&self) -> String {
        format!("postgres://warren:{PASSWORD}@127.0.0.1:{}/{}", self.port, self.name)
    }

    pub async fn connect(&self) -> Client {
        let (client, connection) = tokio_postgres::connect(&self.get_url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    pub async fn execute_sql(&self, sql: &str) {
        self.connect().await.batch_execute(sql).await.unwrap();
    }

    /// Waits until `condition`, an SQL expression, is true.
    pub async fn wait_until(&self, condition: &str) {
        let client = self.connect().await;
        let start_time = Instant::now();
        while !client.query_one(&format!("SELECT {condition}"), &[]).await.unwrap().get::<_, bool>(0) {
            assert!(
                start_time.elapsed() < Duration::from_secs(60),
                "timed out waiting for the SQL condition {condition}"
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

/// A TCP proxy that can stop forwarding without closing connections, to simulate a hung server or a network partition.
pub struct DatabaseProxy {
    /// The database with the proxy's port.
    pub database: Database,
    is_open: watch::Sender<bool>,
    accept_task: JoinHandle<()>,
}

impl DatabaseProxy {
    pub async fn start(database: &Database) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let target = ("127.0.0.1", database.port);
        let is_open = watch::Sender::new(true);
        let open_receiver = is_open.subscribe();
        let accept_task = tokio::spawn(async move {
            let mut copy_tasks = JoinSet::new();
            while let Ok((downstream, _)) = listener.accept().await {
                let downstream = downstream.into_split();
                let upstream = TcpStream::connect(target).await.unwrap().into_split();
                copy_tasks.spawn(forward_bytes(downstream.0, upstream.1, open_receiver.clone()));
                copy_tasks.spawn(forward_bytes(upstream.0, downstream.1, open_receiver.clone()));
            }
        });
        Self { database: Database { port, name: database.name.clone() }, is_open, accept_task }
    }

    pub fn stall(&self) {
        self.is_open.send_replace(false);
    }

    /// Forwards the buffered bytes and resumes forwarding.
    pub fn resume(&self) {
        self.is_open.send_replace(true);
    }
}

impl Drop for DatabaseProxy {
    fn drop(&mut self) {
        self.accept_task.abort();
    }
}

async fn forward_bytes(
    mut reader: tcp::OwnedReadHalf,
    mut writer: tcp::OwnedWriteHalf,
    mut is_open: watch::Receiver<bool>,
) {
    let mut buffer = vec![0; 1 << 16];
    // Fails only if the peer has already disconnected.
    let _ = writer.as_ref().set_nodelay(true);
    loop {
        let length = reader.read(&mut buffer).await.unwrap_or(0);
        let is_running = is_open.wait_for(|is_open| *is_open).await.is_ok();
        if !is_running || length == 0 || writer.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}
