use futures::future::join_all;
use serde_json::json;
use warren_tests::{Host, Setup, build_text_message, get_state, get_status_text};

use super::components::add_module;
use crate::operations::LoadGenerator;

const LIMITS_CONFIG: &str = r#"
    [tenants.default.agents.misbehave]
    limits = { cpu = "20s", output = "4MiB", log = "128KiB" }
    [tenants.default.agents.hurried]
    plugin = "misbehave.wasm"
    limits = { cpu = "100ms" }
    [tenants.default.agents.brief]
    plugin = "misbehave.wasm"
    limits = { turn = "300ms" }
"#;

/// The agent, the input, and a fragment of the expected failure message.
const CASES: &[(&str, &str, &str)] = &[
    ("hurried", "spin", "limits.cpu"),
    ("brief", "spin", "limits.turn"),
    ("brief", "sleep", "limits.turn"),
    ("brief", "sleep-wasi", "limits.turn"),
    ("misbehave", "hog", "limits.memory"),
    ("misbehave", "recurse", "overflowed its stack"),
    ("misbehave", "panic", "panicked"),
    ("misbehave", "trap", "unreachable"),
    ("misbehave", "exit 1", "exited with status 1"),
    ("misbehave", "flood", "limits.output"),
    ("misbehave", "flood 1", "limits.output"),
    ("misbehave", "flood-chunks", "limits.output"),
    ("misbehave", "flood-status", "limits.output"),
    ("misbehave", "flood-log", "limits.log"),
    ("misbehave", "flood-stdout", "limits.log"),
    ("misbehave", "append-unknown", "cannot append"),
    ("misbehave", "bad-json", "not valid JSON"),
    ("misbehave", "deep-json", "nested deeper"),
    ("misbehave", "bad-metadata", "metadata"),
    ("misbehave", "empty-parts", "at least one part"),
    ("misbehave", "bad-json-outcome", "not valid JSON"),
    ("misbehave", "empty-outcome", "at least one part"),
    ("misbehave", "huge-string", "in one call"),
    ("misbehave", "huge-checkpoint", "in one call"),
    ("misbehave", "huge-checkpoint 8", "limits.output"),
    ("misbehave", "huge-outcome", "in one call"),
    ("misbehave", "huge-aliased", "in one call"),
    ("misbehave", "handles", "limits.resources"),
    ("misbehave", "resources", "limits.resources"),
    ("misbehave", "random", "limit"),
    ("misbehave", "random-system", "limit"),
];

#[tokio::test]
async fn each_guest_fault_fails_only_its_own_task_with_the_cause() {
    let host = Setup::new(&["misbehave", "reverse"]).config(LIMITS_CONFIG).start().await;
    let load = LoadGenerator::start_unpaced(host.create_agent_client("reverse"), 1);
    for (agent, case, cause) in CASES {
        let params = json!({ "message": build_text_message(case), "configuration": { "historyLength": 0 } });
        let task = host.create_agent_client(agent).call_method("SendMessage", params).await.unwrap()["task"].take();
        assert_eq!(get_state(&task), "failed", "{case}");
        assert!(get_status_text(&task).contains(cause), "{case} failed with: {}", get_status_text(&task));
        load.wait_for_tasks(1).await;
    }
    assert!(load.stop_expecting_no_errors().await.iter().all(|task| get_state(task) == "completed"));
    let peak_memory = host.read_memory_usage("VmHWM");
    assert!(peak_memory < 512 << 20, "the host's memory reached {peak_memory} bytes");
}

#[tokio::test]
async fn sockets_and_dns_lookups_are_denied() {
    let host = Host::start_with_plugins(&["misbehave"]).await;
    let tcp = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let tcp_case = format!("tcp {}", tcp.local_addr().unwrap());
    let udp_case = format!("udp {}", udp.local_addr().unwrap());
    for case in [&tcp_case, &udp_case, "listen 127.0.0.1:0", "dns localhost"] {
        assert_eq!(get_state(&host.create_client("").send_message(build_text_message(case)).await), "failed", "{case}");
    }
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    assert!(tcp.accept().is_err() && udp.recv(&mut [0; 16]).is_err());
}

#[tokio::test]
async fn host_files_are_inaccessible() {
    let host = Host::start_with_plugins(&["misbehave"]).await;
    let private_path = host.temp_directory().join("private");
    let output_path = host.temp_directory().join("escaped");
    std::fs::write(&private_path, "not granted").unwrap();
    for (case, path) in
        [("read-file", &*private_path), ("write-file", &output_path), ("list-files", host.temp_directory())]
    {
        let task = host.create_client("").send_message(build_text_message(&format!("{case} {}", path.display()))).await;
        assert_eq!(get_state(&task), "failed", "{case}");
    }
    assert!(!output_path.exists());
}

#[tokio::test]
async fn memory_is_summed_over_all_of_a_sandboxs_memories() {
    // A real plugin with one more module, whose memories are each under the limit of 128 MiB.
    let host = Host::start_with_plugins(&[]).await;
    let cases = [("many", "(memory 1100) (memory 1100)", "limits.memory"), ("wide", "(memory i64 1)", "memory64")];
    for (name, fields, cause) in cases {
        host.write_file(&format!("{name}.wasm"), add_module("reverse", fields));
        host.wait_for_log(cause).await;
        assert_eq!(
            host.create_agent_client(name).try_send_message(build_text_message("hello")).await.unwrap_err().reason,
            "NOT_FOUND"
        );
    }
}

#[tokio::test]
async fn the_log_has_a_panics_message_and_backtrace_and_no_forged_lines() {
    let host = Host::start_with_plugins(&["misbehave"]).await;
    host.create_client("").send_message(build_text_message("forge-log")).await;
    let task = host.create_client("").send_message(build_text_message("panic")).await;
    host.wait_for_log("wasm backtrace").await;
    let log = host.read_log();
    // Multi-line text continues below its log record, with a `|` prefix.
    let records = log.replace("\n    | ", " ");
    let id = task["id"].as_str().unwrap();
    let has_task_record =
        |expected: &str| records.lines().any(|record| record.contains(id) && record.contains(expected));
    assert!(has_task_record("panicked at") && has_task_record("]::run_case"), "{log}");
    let is_control = |character: char| character.is_control() && character != '\t';
    assert!(records.lines().all(|record| record.starts_with("20") && !record.contains(is_control)), "{log}");
}

#[tokio::test]
async fn cancel_stops_a_spinning_guest_and_frees_its_sandbox() {
    let toml = "[limits]\ncpu = \"1h\"\n[tenants.default]\nquota = { running = 1, queued = 2 }";
    let host = Setup::new(&["misbehave", "reverse"]).config(toml).start().await;
    let spinning_task = host.create_agent_client("misbehave").start_task(build_text_message("spin")).await;
    let queued_tasks =
        join_all((0..2).map(async |_| host.create_agent_client("reverse").start_task(build_text_message("ab")).await))
            .await;
    let error = host.create_agent_client("reverse").try_send_message(build_text_message("ab")).await.unwrap_err();
    assert_eq!((error.reason.as_str(), error.has_retry_hint), ("RESOURCE_EXHAUSTED", true));
    assert_eq!(get_state(&host.create_client("").get_task(&queued_tasks[0]).await), "submitted");

    assert_eq!(get_state(&host.create_client("").cancel_task(&spinning_task).await.unwrap()), "canceled");
    for task in &queued_tasks {
        host.create_client("").wait_for_state(task, "completed").await;
    }
}

#[tokio::test]
async fn cpu_is_shared_between_tenants_and_not_between_tasks() {
    let toml = "[tenants.noisy]\nlimits.cpu = \"300ms\"";
    let host = Setup::new(&["noisy/misbehave", "quiet/misbehave"]).config(toml).start().await;
    let noisy_client = host.create_client("/tenants/noisy");
    let spinning_tasks = join_all((0..100).map(|_| noisy_client.start_task(build_text_message("spin")))).await;
    // With per-task fair scheduling, each spinning task would get as much CPU as this one and exceed limits.cpu.
    let compute_task = host.create_client("/tenants/quiet").send_message(build_text_message("compute 600000")).await;
    assert_eq!(get_state(&compute_task), "completed");
    assert_eq!(get_state(&noisy_client.get_task(&spinning_tasks[0]).await), "working");
}

#[tokio::test]
async fn concurrent_sandboxes_can_exceed_the_default_wasmtime_pool_size() {
    let host = Host::start_with_plugins(&["misbehave"]).await;
    let client = host.create_client("");
    let mut last_task = json!(null);
    for _ in 0..12 {
        last_task = join_all((0..100).map(|_| client.start_task(build_text_message("sleep")))).await.remove(0);
    }
    client.wait_for_state(&last_task, "working").await;
    let working_page = client.call_method("ListTasks", json!({ "status": "TASK_STATE_WORKING" })).await.unwrap();
    assert_eq!(working_page["totalSize"], 1200);
}

#[tokio::test]
async fn the_hosts_memory_budget_stops_a_guest_that_is_within_its_own_limit() {
    let host = Setup::new(&["misbehave"]).config("[server]\nmemory = \"32MiB\"").start().await;
    assert!(
        get_status_text(&host.create_client("").send_message(build_text_message("hog 64")).await)
            .contains("server.memory")
    );
    assert_eq!(get_state(&host.create_client("").send_message(build_text_message("hog 8")).await), "completed");
}
