//! Uploads that exhaust the compiler's memory or CPU time.

use reqwest::Method;
use rustix::process::{Resource, Rlimit, prlimit};
use warren_tests::{Host, build_text_message, get_state, wait_until};

use super::AdminClient;
use crate::hosting::compiler_process::find_compiler;

/// Builds a component under 1 MB that takes gigabytes and minutes to compile: every local is live in every block.
fn build_compile_bomb() -> Vec<u8> {
    const LOCAL_COUNT: usize = 40_000;
    let locals = "i32 ".repeat(LOCAL_COUNT);
    let blocks = "block local.get 0 br_if 0 end ".repeat(LOCAL_COUNT);
    let reads: String = (1..=LOCAL_COUNT).map(|local| format!("local.get {local} i32.add ")).collect();
    let function =
        format!("(func (export \"f\") (param i32) (result i32) (local {locals}) {blocks} i32.const 0 {reads})");
    wat::parse_str(format!("(component (core module {function}))")).unwrap()
}

#[tokio::test]
async fn component_over_the_compiler_memory_or_cpu_limit_is_rejected_without_affecting_the_host() {
    let host = Host::start_with_plugins(&["echo"]).await;
    let admin = AdminClient::from_host(&host);
    let component = build_compile_bomb();
    let initial_peak = host.read_memory_usage("VmHWM");
    // The real limits would take minutes and gigabytes to reach, so the test lowers each one.
    for (resource, limit) in [(Resource::Data, 256 << 20), (Resource::Cpu, 1)] {
        // A compiler that runs out of memory is started again with more.
        let lower_limits = async {
            loop {
                let compiler = wait_until("the compiler runs", async || find_compiler(&host, 0)).await;
                let _ = prlimit(Some(compiler), resource, Rlimit { current: Some(limit), maximum: Some(2 * limit) });
                assert_eq!(
                    get_state(&host.create_client("").send_message(build_text_message("hi")).await),
                    "completed"
                );
            }
        };
        let upload = admin.expect_error(400, Method::PUT, "/tenants/default/plugins/echo", component.clone());
        let error = tokio::select! { error = upload => error, () = lower_limits => unreachable!() };
        assert!(error.contains("did not compile within"), "{resource:?}: {error}");
        assert_eq!(get_state(&host.create_client("").send_message(build_text_message("hi")).await), "completed");
    }
    assert!(host.read_memory_usage("VmHWM") < initial_peak + (64 << 20));
}
