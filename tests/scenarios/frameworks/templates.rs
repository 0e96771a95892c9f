//! `warren new --template`.

use std::{collections::BTreeSet, fs};

use tokio::process::Command;
use warren_tests::{Setup, get_workspace_root};

use super::fixture::{AGENT_NAME, Project, run_command};

#[tokio::test]
async fn each_example_is_a_template() {
    let directory = get_workspace_root().join("examples/frameworks");
    // Not the directory's listing, which may include build outputs.
    let paths = run_command(Command::new("git").arg("ls-files").current_dir(&directory)).await;
    let files = Vec::from_iter(paths.lines().map(|path| path.split_once('/').expect("EXAMPLE/FILE")));
    let examples = BTreeSet::from_iter(files.iter().map(|(example, _)| *example));
    assert!(examples.contains("python-openai"), "{examples:?}");
    for example in examples {
        let project = Project::create(example).await;
        for (_, name) in files.iter().filter(|(owner, _)| *owner == example) {
            let source = fs::read_to_string(directory.join(example).join(name)).unwrap();
            assert_eq!(project.read_file(name), source.replace(example, AGENT_NAME), "{example}/{name}");
        }
        assert!(project.read_file(".gitignore").contains("*.wasm"));
    }
}

#[tokio::test]
async fn new_prints_required_keys_and_rejects_invalid_options() {
    let setup = Setup::new(&[]);
    let create_command = |arguments: &[&str]| {
        let mut command = setup.build_command();
        command.args(["new", "my_ts-openai"]).args(arguments).current_dir(setup.temp_directory());
        command
    };
    let cases: [(&[&str], &str); 2] = [
        (&["--template", "unknown"], "python-openai"),
        (&["--template", "ts-openai", "--lang", "js"], "cannot be used"),
    ];
    for (arguments, expected) in cases {
        let output = create_command(arguments).output().await.unwrap();
        let output_text = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output_text.contains(expected), "{output_text}");
    }

    let output_text = run_command(&mut create_command(&["--template", "ts-openai"])).await;
    assert!(output_text.contains("export OPENAI_API_KEY="), "{output_text}");
    let read_file = |name: &str| fs::read_to_string(setup.temp_directory().join("my_ts-openai").join(name)).unwrap();
    assert!(read_file("package.json").contains(r#""name": "agent-my-ts-openai""#));
    assert!(read_file("warren.toml").starts_with("[tenants.default.agents.my_ts-openai]\n"));
}
