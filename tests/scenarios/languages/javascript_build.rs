//! What `warren build` bundles, which engine it chooses, and how it explains an import that cannot work.

use std::fs;

use warren_tests::{Setup, build_text_message, get_status_text};

use super::project::{Project, assert_failure_with, assert_success};

fn write_package(project: &Project, name: &str, manifest: &str, files: &[(&str, &str)]) {
    fs::create_dir_all(project.directory.join("node_modules").join(name)).unwrap();
    for (file, content) in [("package.json", manifest)].iter().chain(files) {
        project.write_file(&format!("node_modules/{name}/{file}"), content);
    }
}

/// A project with no dependencies to install, so that `write_package` decides what `node_modules` holds.
async fn create_project() -> Project {
    let project = Project::new("js").await;
    project.write_file("package.json", r#"{"type": "module"}"#);
    project
}

#[tokio::test]
async fn template_bundle_has_no_polyfills() {
    let project = create_project().await;
    assert!(assert_success(&mut project.create_warren_command(&["build"])).await.contains("Using the engine quickjs"));
    assert!(!project.read_file(".warren/bundle.js").contains("ReadableStream"));
    let size = fs::metadata(project.directory.join("weather.wasm")).unwrap().len();
    assert!(size < 2_500_000, "{size}");
}

#[tokio::test]
async fn engine_is_detected_unless_configured() {
    let project = create_project().await;
    // The choice is printed before the snapshot, which the missing export then fails.
    project.write_file("agent.js", "console.log(new TextDecoder('shift_jis'));");
    let reason = "Using the engine starlingmonkey, because agent.js:1 uses shift_jis";
    assert_failure_with(&mut project.create_warren_command(&["build"]), &[reason, "add `export default agent`"]).await;
    project.write_file("package.json", r#"{"warren": {"engine": "quickjs"}}"#);
    assert_failure_with(
        &mut project.create_warren_command(&["build"]),
        &["Using the engine quickjs, as configured", "only UTF-8"],
    )
    .await;
}

#[tokio::test]
async fn an_unsupported_import_names_its_package() {
    let project = create_project().await;
    let template = project.read_file("agent.js");
    let cases = [
        ("export { readFileSync as default } from 'node:fs';", r#""node:fs" is part of Node.js"#),
        ("module.exports = require('child_process');", r#""child_process" is part of Node.js"#),
        ("export { createSign as default } from 'crypto';", r#""node:crypto" has no "createSign""#),
    ];
    project.write_file("agent.js", &format!("import value from '@acme/tool';\nconsole.log(value);\n{template}"));
    for (source, expected) in cases {
        write_package(&project, "@acme/tool", "{}", &[("index.js", source)]);
        assert_failure_with(
            &mut project.create_warren_command(&["build"]),
            &["The package @acme/tool imports it", expected],
        )
        .await;
    }
    project.write_file("agent.js", &format!("await new Promise((resolve) => setTimeout(resolve, 1));\n{template}"));
    assert_failure_with(&mut project.create_warren_command(&["build"]), &["move it into a handler"]).await;
}

#[tokio::test]
async fn packages_for_edge_runtimes_build() {
    let project = create_project().await;
    let dual_exports = r#"{"name": "NAME", "exports": {"browser": "./browser.js", "default": "./index.js"}}"#;
    for (name, builtin) in [("with-context", "node:async_hooks"), ("with-files", "node:fs")] {
        let default_entry = format!("import '{builtin}'; export default 'default entry';");
        let files = [("browser.js", "export default 'browser entry';"), ("index.js", &default_entry)];
        write_package(&project, name, &dual_exports.replace("NAME", name), &files);
    }
    let barrel =
        "export * from './files.js'; export const loadLazily = () => import('node:fs').catch(() => 'rejected');";
    let unused = "import { readFileSync } from 'node:fs'; export const read = () => readFileSync('x');";
    write_package(&project, "barrel", "{}", &[("index.js", barrel), ("files.js", unused)]);
    // The second segment of the source map's first line has no source, as in the package openai.
    let map = r#"{"version": 3, "sources": ["index.ts"], "names": [], "mappings": "AAAA;A"}"#;
    let common_js = "const Emitter = require('events');\nmodule.exports = new Emitter().listenerCount('x');\n\
                     //# sourceMappingURL=index.js.map";
    write_package(&project, "common-js", "{}", &[("index.js", common_js), ("index.js.map", map)]);
    let imports = "import a from 'with-context'; import b from 'with-files'; import c from 'common-js';\n\
                   import { loadLazily } from 'barrel';\n";
    let handler = "return loadLazily().then((lazy) => [a, b, c, lazy].join());";
    project.write_file(
        "agent.js",
        &format!("{imports}{}", project.read_file("agent.js").replace("task.artifact(text);", handler)),
    );

    let setup = Setup::new(&[]);
    project.build_and_install(&setup, "agent").await;
    let task = setup.start().await.create_agent_client("agent").send_message(build_text_message("hi")).await;
    assert_eq!(get_status_text(&task), "default entry,browser entry,0,rejected");
}
