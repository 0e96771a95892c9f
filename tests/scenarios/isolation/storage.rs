//! The store is shared fairly, and retention covers all data, on both backends.

use reqwest::Method;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};
use warren_tests::{
    Client, Host, Setup, build_ops_message,
    client::create_http_client,
    get_state,
    postgres::{Database, Server},
    run_op, wait_until,
};

mod deletion;

/// Runs each named `async fn(Backend)` as a test on each backend.
macro_rules! test_each_backend {
    ($($name:ident),* $(,)?) => {
        $(mod $name {
            use crate::isolation::storage::Backend;

            #[tokio::test]
            async fn sqlite() {
                super::$name(Backend::Sqlite).await
            }

            #[tokio::test]
            async fn postgres() {
                super::$name(Backend::create_postgres().await).await
            }
        })*
    };
}
use test_each_backend;

test_each_backend!(
    tenant_is_served_while_another_floods_artifact_chunks,
    retention_deletes_state_that_a_bare_reply_wrote,
    failing_purge_of_one_tenant_does_not_skip_the_others,
);

enum Backend {
    Sqlite,
    Postgres(Database),
}

impl Backend {
    async fn create_postgres() -> Self {
        Self::Postgres(Server::shared().create_database().await)
    }

    /// Starts a host whose tenants `a` and `b` each have a probe. Their callers' keys are the callers' names.
    async fn start_host(&self, server_settings: &str, tenant_settings: &str) -> Host {
        let setup = Setup::new(&["a/probe", "b/probe"]);
        let (setup, store_setting) = match self {
            Self::Sqlite => (setup, ""),
            Self::Postgres(database) => {
                (setup.env("WARREN_STORE", &database.get_url()), "store = { env = 'WARREN_STORE' }")
            }
        };
        let keys = ["alice", "bob"]
            .map(|name| format!("keys.{name}.sha256 = '{}'\n", warren_tests::compute_sha256(name)))
            .concat();
        let tenants = format!("[tenants.a]\n{keys}{tenant_settings}\n[tenants.b]\n{keys}");
        setup.config(&format!("[server]\n{store_setting}\n{server_settings}\n{tenants}")).start().await
    }
}

fn create_client(host: &Host, tenant: &str, caller: &str) -> Client {
    host.create_client(&format!("/tenants/{tenant}/agents/probe")).bearer(caller)
}

/// Returns the status and body of the response.
async fn call_admin_api(host: &Host, method: Method, path: &str) -> (u16, Value) {
    let token = std::fs::read_to_string(host.get_data_directory().join("admin-token")).unwrap();
    let request = create_http_client().request(method, format!("{}/admin{path}", host.url));
    let response = request.bearer_auth(token.trim()).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn list_state_keys(host: &Host, tenant: &str) -> Vec<String> {
    let (_, page) = call_admin_api(host, Method::GET, &format!("/tenants/{tenant}/state")).await;
    page["entries"].as_array().unwrap().iter().map(|entry| entry["key"].as_str().unwrap().into()).collect()
}

fn build_state_write(scope: &str, key: &str, value: &str) -> Value {
    json!({ "op": "state-set", "scope": scope, "key": key, "value": value })
}

async fn tenant_is_served_while_another_floods_artifact_chunks(backend: Backend) {
    let host = backend.start_host("", "").await;
    let flooding_client = create_client(&host, "a", "alice");
    let message = json!([{ "op": "stream", "chunks": vec!["x".repeat(16 << 10); 32] }]);
    let completed_floods = tokio::sync::watch::Sender::new(0);
    let flood = futures::future::join_all((0..6).map(|_| async {
        loop {
            assert_eq!(get_state(&flooding_client.send_message(build_ops_message(message.clone())).await), "completed");
            completed_floods.send_modify(|count| *count += 1);
        }
    }));
    let send_small_requests = async {
        let client = create_client(&host, "b", "bob");
        let mut request_count = 0;
        while request_count < 10 || *completed_floods.borrow() < 12 {
            request_count += 1;
            assert_eq!(run_op(&client, json!({ "op": "state-increment", "key": "n" })).await, request_count);
            assert_eq!(create_http_client().get(format!("{}/readyz", host.url)).send().await.unwrap().status(), 200);
            assert_eq!(call_admin_api(&host, Method::GET, "/tasks?tenant=b").await.1["total"], request_count);
        }
    };
    tokio::select! {
        _ = flood => unreachable!(),
        () = send_small_requests => {}
    }
}

async fn retention_deletes_state_that_a_bare_reply_wrote(backend: Backend) {
    let host = backend.start_host("", "retention = '2s'").await;
    for tenant in ["b", "a"] {
        let ops = json!([
            { "op": "state-set", "scope": "agent", "key": "shared", "value": "v", "silent": true },
            { "op": "state-set", "scope": "context", "key": "private", "value": "v", "silent": true },
            { "op": "end", "state": "reply", "text": "done" },
        ]);
        let params = json!({ "message": build_ops_message(ops) });
        // A turn that runs for over 250 ms is stored as a task, as one may on a slow machine.
        let client = create_client(&host, tenant, "alice");
        let send_message = async || client.call_method("SendMessage", params.clone()).await.unwrap();
        wait_until("the reply is bare", async || send_message().await.get("message").cloned()).await;
    }
    wait_until("the state has expired", async || list_state_keys(&host, "a").await.is_empty().then_some(())).await;
    let mut retained_keys = list_state_keys(&host, "b").await;
    retained_keys.dedup();
    assert_eq!(retained_keys, ["shared", "private"]);
}

async fn failing_purge_of_one_tenant_does_not_skip_the_others(backend: Backend) {
    let host = backend.start_host("retention = '1s'", "").await;
    match &backend {
        Backend::Sqlite => {
            let sql = "CREATE TRIGGER reject BEFORE DELETE ON tasks WHEN old.tenant = 'a'
                       BEGIN SELECT RAISE(ABORT, 'injected'); END";
            rusqlite::Connection::open(host.get_data_directory().join("warren.db"))
                .unwrap()
                .execute_batch(sql)
                .unwrap();
        }
        Backend::Postgres(database) => {
            let sql = "CREATE FUNCTION reject() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'injected'; END $$;
                       CREATE TRIGGER reject BEFORE DELETE ON warren.tasks FOR EACH ROW WHEN (OLD.tenant = 'a')
                       EXECUTE FUNCTION reject()";
            database.execute_sql(sql).await;
        }
    }
    let [first_client, second_client] = ["a", "b"].map(|tenant| create_client(&host, tenant, "alice"));
    let message = || build_ops_message(json!([{ "op": "counter" }]));
    let undeletable_task = first_client.send_message(message()).await;
    host.wait_for_log("cannot apply retention to tasks").await;
    let task = second_client.send_message(message()).await;
    wait_until("the second tenant's task is purged", async || second_client.try_get_task(&task).await.err()).await;
    first_client.get_task(&undeletable_task).await;
}

/// RLIMIT_FSIZE bounds the space that the store's file can use. PostgreSQL does not report its free space.
#[tokio::test]
async fn nearly_full_disk_refuses_the_largest_tenant_until_space_is_freed() {
    let host = Backend::Sqlite.start_host("", "").await;
    let large_client = create_client(&host, "a", "alice");
    for index in 0..8 {
        run_op(&large_client, build_state_write("agent", &index.to_string(), &"v".repeat(3 << 20))).await;
    }
    let connection = rusqlite::Connection::open(host.get_data_directory().join("warren.db")).unwrap();
    let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let file_bytes: u32 = connection.query_row(sql, [], |row| row.get(0)).unwrap();
    let limit = Rlimit { current: Some(u64::from(file_bytes) + (2 << 20)), maximum: None };
    prlimit(Pid::from_raw(host.get_pid() as i32), Resource::Fsize, limit).unwrap();

    let send_request = async || large_client.try_send_message(build_ops_message(json!([{ "op": "counter" }]))).await;
    let refusal = wait_until("the largest tenant is refused", async || send_request().await.err()).await;
    assert!(refusal.has_retry_hint && refusal.message.contains("disk"), "{refusal:?}");
    run_op(&create_client(&host, "b", "bob"), build_state_write("agent", "key", "value")).await;

    assert_eq!(call_admin_api(&host, Method::DELETE, "/tenants/a/state").await, (200, json!({ "stateEntries": 8 })));
    wait_until("the tenant is served again", async || send_request().await.ok()).await;
}
