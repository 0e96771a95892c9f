//! An author's project, in a directory outside the checkout.

use std::{ffi::OsStr, fs, path::PathBuf};

use tokio::process::Command;
use warren_tests::{Setup, find_binary, get_workspace_root};

/// With a space, as many home directories have.
const PROJECT_DIRECTORY: &str = "my work/weather";

pub struct Project {
    pub directory: PathBuf,
    /// Owns the temporary directory.
    setup: Setup,
}

impl Project {
    /// The project `weather`, made by `warren new`.
    pub async fn new(language: &str) -> Self {
        let setup = Setup::new(&[]);
        let project = Self { directory: setup.temp_directory().join(PROJECT_DIRECTORY), setup };
        let mut command = project.setup.build_command();
        assert_success(
            command.args(["new", PROJECT_DIRECTORY, "--lang", language]).current_dir(project.setup.temp_directory()),
        )
        .await;
        project
    }

    pub fn write_file(&self, name: &str, content: &str) {
        fs::write(self.directory.join(name), content).unwrap();
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.directory.join(name)).unwrap()
    }

    pub fn create_command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.directory).kill_on_drop(true);
        // Downloads and build outputs are cached between runs.
        command.env("WARREN_TOOLCHAINS", get_workspace_root().join("target/toolchains"));
        command.env("CARGO_TARGET_DIR", get_workspace_root().join("target/authored"));
        command.env("FIXTURE_DIRECTORY", get_workspace_root().join("tests/fixtures"));
        command
    }

    pub fn create_warren_command(&self, arguments: &[&str]) -> Command {
        self.create_command(find_binary(), arguments)
    }

    /// Builds the plugin, and copies it to the plugin directory of `setup`.
    pub async fn build_and_install(&self, setup: &Setup, name: &str) {
        assert_success(&mut self.create_warren_command(&["build"])).await;
        setup.write_file(&format!("{name}.wasm"), fs::read(self.directory.join("weather.wasm")).unwrap());
    }

    /// Writes out the files of a guide, whose code blocks name them after their language.
    pub fn write_guide_files(&self, guide: &str) {
        let guide = fs::read_to_string(get_workspace_root().join("docs/guides").join(guide)).unwrap();
        for block in guide.split("```").skip(1).step_by(2).filter(|block| !block.starts_with("sh\n")) {
            let (info_string, content) = block.split_once('\n').unwrap();
            self.write_file(info_string.split_once(' ').expect("a file name, so that the code is tested").1, content);
        }
    }
}

async fn run_command(command: &mut Command) -> (bool, String) {
    let output = command.output().await.unwrap();
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

/// Returns its standard output and error.
pub async fn assert_success(command: &mut Command) -> String {
    let (succeeded, output) = run_command(command).await;
    assert!(succeeded, "{command:?} failed:\n{output}");
    output
}

pub async fn assert_failure_with(command: &mut Command, expected: &[&str]) {
    let (succeeded, output) = run_command(command).await;
    assert!(
        !succeeded && expected.iter().all(|text| output.contains(text)),
        "expected a failure with {expected:?}:\n{output}"
    );
}
