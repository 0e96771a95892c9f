//! `warren dev` and `npm test` in a JavaScript project.

use std::{fs, process::Stdio};

use tokio::io::{AsyncBufReadExt as _, BufReader};
use warren_tests::{Binding, Client, build_text_message, get_texts, wait_until};

use super::{
    authoring::add_probe,
    project::{Project, assert_success},
};

#[tokio::test]
async fn javascript_dev_reloads_bundles_packages_and_recovers_from_build_errors() {
    let project = Project::new("js").await;
    let template = project.read_file("agent.js");
    let log_path = project.directory.join("log");
    let mut dev_server = project.create_warren_command(&["dev", "--listen", "127.0.0.1:0"]);
    let mut dev_server =
        dev_server.stdout(Stdio::piped()).stderr(fs::File::create(&log_path).unwrap()).spawn().unwrap();
    let mut lines = BufReader::new(dev_server.stdout.take().unwrap()).lines();
    let first_line = lines.next_line().await.unwrap().unwrap_or_else(|| panic!("{}", project.read_file("log")));
    let client = Client::new(Binding::JsonRpc, first_line.strip_prefix("Listening on ").unwrap(), "");
    let get_reply = async || get_texts(&client.send_message(build_text_message("abc")).await["artifacts"][0]).concat();
    let wait_for_log =
        async |text: &str| wait_until(text, async || project.read_file("log").contains(text).then_some(())).await;
    assert_eq!(get_reply().await, "cba");
    assert!(assert_success(&mut project.create_command("npm", &["test"])).await.contains("pass 1"));

    project.write_file("agent.js", &format!("import 'node:fs';\n{template}"));
    wait_for_log(r#""node:fs" is part of Node.js"#).await;
    project.write_file("addon.node", "");
    project.write_file("agent.js", &format!("import './addon.node';\n{template}"));
    wait_for_log("This is a native addon").await;
    project.write_file("agent.js", &template.replace("export default agent;", ""));
    wait_for_log("add `export default agent`").await;
    project.write_file("agent.js", &format!("JSON.parse('{{');\n{template}"));
    wait_for_log("(agent.js:1)").await;
    assert_eq!(get_reply().await, "cba");

    project.write_file(
        "package.json",
        &project.read_file("package.json").replace(r#""warren":"#, r#""ms": "2.1.3", "warren":"#),
    );
    let edited = template.replace("task.artifact(text);", "console.log('from the guest'); task.artifact(ms(60_000));");
    project.write_file("agent.js", &format!("import ms from 'ms';\n{edited}"));
    wait_until("the edit is served", async || (get_reply().await == "1m").then_some(())).await;
    wait_for_log("from the guest").await;

    project.write_file(
        "agent.js",
        &format!("import word from './word.jsx';\n{}", template.replace("artifact(text)", "artifact(word)")),
    );
    for word in ["one", "other"] {
        project.write_file("word.jsx", &format!("export default {word:?};"));
        wait_until("any kind of file is watched", async || (get_reply().await == word).then_some(())).await;
    }
    dev_server.kill().await.unwrap();

    add_probe(&project, "probe-js", ["agent.js", "agent.test.js", "fixtures.test.js"]);
    assert_success(&mut project.create_command("npm", &["test"])).await;
}
