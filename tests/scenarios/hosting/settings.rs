use serde_json::{Value, json};
use warren_tests::{Host, Setup, build_text_message, get_status_text, run_op, wait_until};

async fn get_settings(host: &Host) -> Value {
    run_op(&host.create_agent_client("probe"), json!({ "op": "settings" })).await
}

fn build_config(greeting: &str) -> String {
    format!("[tenants.default.agents.probe]\nsettings = {{ greeting = \"{greeting}\" }}\n")
}

#[tokio::test]
async fn config_is_hot_reloaded_and_an_invalid_edit_is_ignored() {
    let host = Setup::new(&["probe"]).config(&build_config("one")).start().await;
    host.write_file("warren.toml", build_config("two"));
    wait_until("the config is reloaded", async || (get_settings(&host).await["greeting"] == "two").then_some(())).await;

    host.write_file("warren.toml", build_config("three") + "setings = 1\n");
    host.wait_for_log("unknown field `setings`").await;
    assert!(host.read_log().contains("line 3"));
    assert_eq!(get_settings(&host).await["greeting"], "two");
}

#[tokio::test]
async fn config_with_bom_crlf_and_unit_variants_is_parsed() {
    let toml = "\u{feff}[limits]\r\nmemory = \"64 mib\"\r\ncpu = \"10 S\"\r\nturn = \"1h 30m\"\r\n\
                [tenants.default]\r\nquota.rate = \"1_000 / min\"\r\nagents.probe.settings.day = 2026-01-02\r\n";
    let host = Setup::new(&["probe"]).config(toml).start().await;
    assert_eq!(get_settings(&host).await, json!({ "day": "2026-01-02" }));
}

#[tokio::test]
async fn config_error_fails_startup_with_its_location() {
    for (toml, location, cause) in [
        ("[server]\npublic_ur = \"x\"", "line 2", "unknown field `public_ur`"),
        ("\n[limits]\nmemory = \"lots\"", "line 3", "not a size"),
        ("[limits]\nturn = \"15M\"", "line 2", "minutes or months"),
        ("[tenants.a]\nkeys.k = { env = \"NOT_SET\" }", "line 2", "$NOT_SET is not set"),
        ("[tenants.\"a b\"]", "line 1", "not a valid name"),
        ("[tenants.a.agents.b]\ncard.skills = [{ id = \"s\", tag = [] }]", "line 2", "unknown field `tag`"),
        ("[tenants.a.agents.b]\nmodels = [\"m\"]", "tenants.a.agents.b.models", "no [models.m] table"),
        ("[tenants.tasks]", "warren.toml", "cannot be called tasks"),
    ] {
        let log = Setup::new(&[]).config(toml).try_start().await.err().expect("an error");
        assert!(log.contains(location) && log.contains(cause), "{toml} gave {log}");
    }
}

#[tokio::test]
async fn one_file_backs_agents_of_several_tenants() {
    let toml = "[tenants.acme.agents.mirror]\nplugin = \"reverse.wasm\"\n[tenants.acme.agents.lost]\n";
    let host = Setup::new(&["reverse"]).config(toml).start().await;
    assert_eq!(
        get_status_text(
            &host.create_client("/tenants/acme/agents/mirror").send_message(build_text_message("ab")).await
        ),
        "ba"
    );
    host.wait_for_log("there is no plugin lost.wasm").await;
    assert!(!host.read_log().contains("there is no plugin reverse.wasm"));
}

#[tokio::test]
async fn emptied_or_deleted_config_file_is_ignored() {
    for is_deleted in [false, true] {
        let host = Setup::new(&["probe"]).config(&build_config("one")).start().await;
        host.write_file("warren.toml", build_config("two"));
        wait_until("the config is reloaded", async || (get_settings(&host).await["greeting"] == "two").then_some(()))
            .await;
        match is_deleted {
            true => std::fs::remove_file(host.get_plugin_directory().join("warren.toml")).unwrap(),
            false => host.write_file("warren.toml", ""),
        }
        host.wait_for_log("is missing or empty").await;
        assert_eq!(get_settings(&host).await["greeting"], "two");
    }
}

#[tokio::test]
async fn setting_that_requires_a_restart_is_logged() {
    let host = Setup::new(&["probe"]).config(&build_config("one")).start().await;
    host.write_file("warren.toml", build_config("two") + "[server]\ntls = { cert = 'cert.pem', key = 'key.pem' }");
    host.wait_for_log("apply at the next start").await;
    wait_until("the other settings are reloaded", async || {
        (get_settings(&host).await["greeting"] == "two").then_some(())
    })
    .await;
}
