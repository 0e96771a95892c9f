use std::fs;

use serde_json::json;
use warren_tests::{Host, Setup, address_to_task, build_text_message, get_state};

use super::{
    AGENTS,
    load::{LoadGenerator, assert_persisted},
    ticker::{UNBOUNDED_CHUNK_COUNT, assert_ticker_continues, build_ticker_message},
};

#[tokio::test]
async fn a_backup_taken_under_load_restores_to_a_working_host() {
    let host = Host::start_with_plugins(AGENTS).await;
    let waiting_task = host.create_agent_client("conformance").send_message(build_text_message("question")).await;
    let ticker_task = host.create_agent_client("ticker").start_task(build_ticker_message(UNBOUNDED_CHUNK_COUNT)).await;
    let load = LoadGenerator::start_paced(host.create_agent_client("reverse"));
    let acknowledged = load.wait_for_tasks(100).await;

    let restored = Setup::new(&[]);
    let backup_path = host.temp_directory().join("backup.db");
    let run_backup = async || {
        host.build_command()
            .arg("backup")
            .arg(&backup_path)
            .arg("--data")
            .arg(host.get_data_directory())
            .output()
            .await
            .unwrap()
    };
    let output = run_backup().await;
    assert!(output.status.success(), "{output:?}");
    assert_eq!(run_backup().await.status.code(), Some(1), "backup must not overwrite an existing file");
    load.wait_for_tasks(20).await;
    load.stop().await;

    let database = rusqlite::Connection::open(&backup_path).unwrap();
    assert_eq!(database.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    let row_count: i64 = database.query_row("SELECT count(*) FROM tasks", [], |row| row.get(0)).unwrap();
    fs::create_dir(restored.get_data_directory()).unwrap();
    fs::copy(&backup_path, restored.get_data_directory().join("warren.db")).unwrap();
    // Its plugin directory is empty, so the plugins must also come from the backup.
    let restored = restored.start().await;
    assert_persisted(&restored.create_agent_client("reverse"), &acknowledged).await;
    assert_eq!(restored.create_client("").call_method("ListTasks", json!({})).await.unwrap()["totalSize"], row_count);
    assert_ticker_continues(&restored.create_agent_client("ticker"), &ticker_task).await;
    assert_eq!(
        get_state(
            &restored
                .create_agent_client("conformance")
                .send_message(address_to_task(&waiting_task, build_text_message("answer")))
                .await
        ),
        "input-required"
    );
}
