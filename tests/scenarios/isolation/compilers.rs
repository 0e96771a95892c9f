//! The compiler processes, and the memory limit that they share with sandboxes.

use warren_tests::{
    Host, Setup, build_text_message, client::create_http_client, get_state, get_status_text, postgres::Server,
    read_plugin, wait_until,
};

use crate::{
    hosting::{
        compiler_process::{PausedCompiler, read_process_value},
        components::build_variant,
    },
    operations::{get_probe_status, wait_until_ready},
};

/// Gives the host an empty cache, and the two compilers of a container with `memory_limit`.
fn configure_cold_host(setup: Setup, memory_limit: &str) -> Setup {
    let cache = setup.temp_directory().join("cache");
    setup.env("WARREN_CACHE", cache.to_str().unwrap()).env("WARREN_MEMORY_LIMIT", memory_limit)
}

async fn upload_plugin(host: &Host, tenant: &str, name: &str, wasm: Vec<u8>) {
    let token = std::fs::read_to_string(host.get_data_directory().join("admin-token")).unwrap();
    let request = create_http_client().put(format!("{}/admin/tenants/{tenant}/plugins/{name}", host.url));
    let response = request.bearer_auth(token.trim()).body(wasm).send().await.unwrap();
    assert_eq!(response.status(), 200, "{:?}", response.text().await);
}

async fn wait_until_serving(host: &Host, tenant: &str) {
    let client = host.create_client(&format!("/tenants/{tenant}"));
    let send_message = async || {
        client.try_send_message(build_text_message("hi")).await.ok().filter(|task| get_state(task) == "completed")
    };
    wait_until("the tenant's agent serves", send_message).await;
}

#[tokio::test]
async fn a_file_or_upload_does_not_wait_behind_another_tenants_compilations() {
    let host = configure_cold_host(Setup::new(&[]), "4GiB").start().await;
    for marker in 0..15 {
        host.write_file(&format!("noisy/agent{marker}.wasm"), build_variant("probe", marker));
    }
    let _noisy_compiler = PausedCompiler::wait_and_pause(&host, 0).await;
    let count_noisy_agents = || host.read_log().matches("tenant=noisy").count();

    host.install_plugin("quiet/echo", "echo");
    wait_until_serving(&host, "quiet").await;
    let initial_count = count_noisy_agents();
    upload_plugin(&host, "uploader", "reverse", read_plugin("reverse")).await;
    wait_until_serving(&host, "uploader").await;
    assert_eq!(count_noisy_agents(), initial_count, "the noisy tenant may hold only one of the two compilers");
    assert_eq!(get_probe_status(&host, "readyz").await, 200);
}

#[tokio::test]
async fn a_new_host_is_unready_until_it_has_compiled_and_a_first_call_waits_only_for_its_own_plugin() {
    let database = Server::shared().create_database().await;
    let create_setup = || Setup::new(&[]).config(&format!("server.store = '{}'", database.get_url()));
    let first_host = create_setup().start().await;
    for marker in 0..3 {
        upload_plugin(&first_host, "noisy", &format!("agent{marker}"), build_variant("probe", marker)).await;
    }
    upload_plugin(&first_host, "quiet", "echo", read_plugin("echo")).await;

    let host = configure_cold_host(create_setup(), "4GiB").start().await;
    let noisy_compiler = PausedCompiler::wait_and_pause(&host, read_plugin("probe").len()).await;
    let task = host.create_client("/tenants/quiet").send_message(build_text_message("hi")).await;
    assert_eq!(get_state(&task), "completed");
    assert_eq!([get_probe_status(&host, "healthz").await, get_probe_status(&host, "readyz").await], [200, 503]);

    drop(noisy_compiler);
    wait_until_ready(&host).await;
    assert_eq!(std::fs::read_dir(host.temp_directory().join("cache")).unwrap().count(), 4);
}

#[tokio::test]
async fn a_file_whose_compiler_was_killed_is_retried_and_not_rejected() {
    let host = configure_cold_host(Setup::new(&[]), "4GiB").start().await;
    host.install_plugin("acme/probe", "probe");
    PausedCompiler::wait_and_pause(&host, 0).await.kill();
    wait_until_serving(&host, "acme").await;
    let log = host.read_log();
    assert!(log.contains("the compiler was terminated") && !log.contains("cannot load"), "{log}");
}

#[tokio::test]
async fn sandboxes_and_compilers_together_fit_the_memory_limit() {
    let setup = Setup::new(&[]).config("server.memory = '4GiB'\nlimits.memory = '1GiB'");
    let host = configure_cold_host(setup, "512MiB").start().await;
    host.wait_for_log("sandboxes get 256.0 MiB").await;
    host.install_plugin("misbehave", "misbehave");
    host.wait_for_log("serving").await;
    let client = host.create_agent_client("misbehave");
    let send_case = async |case: &str| client.send_message(build_text_message(case)).await;
    assert_eq!(get_state(&send_case("hog 160").await), "completed");
    assert!(get_status_text(&send_case("hog 260").await).contains("server.memory"));

    // A compiler has 64 MiB of its own. It borrows 128 MiB, which sandboxes cannot use meanwhile.
    host.install_plugin("probe", "probe");
    let compiler = PausedCompiler::wait_and_pause(&host, 0).await;
    let compiler_limit = read_process_value(compiler.pid, "limits", "Max data size").unwrap();
    assert!((191 << 20..192 << 20).contains(&compiler_limit), "{compiler_limit}");
    assert!(get_status_text(&send_case("hog 160").await).contains("server.memory"));
    drop(compiler);
    wait_until("the loan is returned", async || (get_state(&send_case("hog 160").await) == "completed").then_some(()))
        .await;
}
