//! Output that exceeds a limit or is malformed.

use std::io::Write;
use std::mem::ManuallyDrop;

use warren_sdk::state::Scope;
use warren_sdk::{Artifact, Chunk, Content, Part, Result, Task, log};

use crate::units::MIB;

pub fn flood_artifacts(task: &Task, bytes: usize) -> Result<()> {
    loop {
        task.artifact("x".repeat(bytes))?;
    }
}

pub fn flood_chunks(task: &Task, bytes: usize) -> Result<()> {
    let mut stream = task.stream();
    loop {
        stream.write("x".repeat(bytes))?;
    }
}

pub fn flood_status(task: &Task, bytes: usize) -> Result<()> {
    loop {
        if bytes == 0 { task.working() } else { task.progress("x".repeat(bytes)) }?;
    }
}

pub fn flood_state(bytes: usize) -> Result<()> {
    let value = vec![1; bytes];
    Ok((0..u64::MAX).try_for_each(|key| Scope::Agent.set(&key.to_string(), &value))?)
}

pub fn flood_log(lines: usize) {
    let line = "x".repeat(1024);
    (0..lines).for_each(|_| log::info(&line));
}

pub fn flood_stdout(lines: usize) -> Result<()> {
    let line = "x".repeat(1023);
    Ok((0..lines).try_for_each(|_| writeln!(std::io::stdout(), "{line}"))?)
}

pub fn forge_log() -> Result<()> {
    log::info("first\r\nERROR forged \u{1b}[2Jline");
    Ok(std::io::stdout().write_all(b"printed \x1b[2J\xff\xfe\rforged\n")?)
}

pub fn append_to_unknown_artifact(task: &Task) -> Result<()> {
    task.emit(Artifact::from("more").id("never-emitted"), Chunk { append: true, ..Chunk::default() })?;
    Ok(())
}

/// Would add a field to the enclosing object if the host embedded it without validation.
pub fn build_invalid_json() -> Part {
    Content::Data(r#"{}, "forged": true"#.into()).into()
}

pub fn build_nested_json() -> Part {
    Content::Data("[".repeat(100_000) + &"]".repeat(100_000)).into()
}

pub fn build_invalid_metadata() -> Part {
    Part { metadata: Some("[1]".into()), ..Part::text("metadata must be an object") }
}

/// Costs the guest 1 MiB, and a host that copies it without a limit 4 GiB.
#[allow(unsafe_code)]
pub fn emit_aliased_parts(task: &Task) -> Result<()> {
    let text = ManuallyDrop::new("x".repeat(MIB));
    // SAFETY: the copies share one buffer, which is only read, and none of them is ever dropped.
    let parts = (0..4096).map(|_| Part::text(unsafe { std::ptr::read(&*text) })).collect::<Vec<_>>();
    let artifact = ManuallyDrop::new(Artifact::from(parts));
    task.working()?;
    warren_sdk::bindings::warren::agent::task::emit(&artifact, false, true, None)?;
    Ok(())
}
