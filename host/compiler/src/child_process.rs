//! The entry point of the compiler process.

use std::{
    fs::File,
    io::{self, BufWriter, Read as _, Write as _},
    os::fd::AsFd as _,
};

use anyhow::anyhow;
use rustix::process::{Resource, Rlimit, setrlimit};
use wasmtime::Engine;

use crate::{
    bundle::append_files,
    engine_config::create_engine_config,
    error::IO_ERROR_EXIT_CODE,
    limits::{COMPILE_TIMEOUT, MAX_COMPILER_MEMORY, MEMORY_LIMIT_VARIABLE},
    merge::merge_libraries,
};

/// Reads a component from standard input, and writes its compiled code and bundled files to standard output.
pub fn run_compiler_process() -> anyhow::Result<()> {
    if let Err(error) = compile_standard_input()? {
        eprintln!("{error}");
        std::process::exit(IO_ERROR_EXIT_CODE);
    }
    Ok(())
}

/// The outer error means that the component is invalid.
fn compile_standard_input() -> anyhow::Result<io::Result<()>> {
    let mut wasm = Vec::new();
    let setup_result = apply_resource_limits().and_then(|()| io::stdin().read_to_end(&mut wasm)).and_then(|_| {
        let engine = Engine::new(&create_engine_config()).map_err(|error| io::Error::other(format!("{error:#}")))?;
        // `Stdout` is line-buffered, and would scan all of the output for newlines.
        Ok((engine, BufWriter::new(File::from(io::stdout().as_fd().try_clone_to_owned()?))))
    });
    let (engine, mut output) = match setup_result {
        Ok(setup) => setup,
        Err(error) => return Ok(Err(error)),
    };
    let compiled = precompile_component(&engine, &wasm)?;
    let write_result = match output.write_all(&compiled) {
        Ok(()) => append_files(&wasm, &mut output, compiled.len() as u64)?,
        Err(error) => Err(error),
    };
    Ok(write_result.and_then(|()| output.flush()).and_then(|()| output.get_ref().sync_all()))
}

fn apply_resource_limits() -> io::Result<()> {
    let memory_limit = std::env::var(MEMORY_LIMIT_VARIABLE).ok().and_then(|text| text.parse().ok());
    let memory_limit = memory_limit.unwrap_or(MAX_COMPILER_MEMORY.0);
    // The CPU limit terminates a child that was orphaned when its host was killed. The soft limit sends SIGXCPU, which
    // the host can distinguish from the SIGKILL of the kernel's OOM killer.
    let cpu_seconds = COMPILE_TIMEOUT.as_secs() * std::thread::available_parallelism()?.get() as u64;
    let limits = [
        (Resource::Data, memory_limit, memory_limit),
        (Resource::Cpu, cpu_seconds, cpu_seconds + 1),
        (Resource::Core, 0, 0),
    ];
    for (resource, soft_limit, hard_limit) in limits {
        // This fails only if a lower limit already applies.
        let _ = setrlimit(resource, Rlimit { current: Some(soft_limit), maximum: Some(hard_limit) });
    }
    // On Linux, the OOM killer then chooses this process over the host.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    rustix::process::nice(5)?;
    Ok(())
}

fn precompile_component(engine: &Engine, wasm: &[u8]) -> anyhow::Result<Vec<u8>> {
    // The merged module may exceed a limit that each input module satisfies, so fall back to the original.
    let compiled = merge_libraries(wasm).and_then(|merged| engine.precompile_component(&merged).ok());
    compiled.map_or_else(|| engine.precompile_component(wasm), Ok).map_err(|error| {
        let cause = format!("{error:#}");
        let is_truncated = cause.contains("end-of-file") || cause.contains("out of bounds");
        anyhow!("the component is {}: {cause}", if is_truncated { "truncated" } else { "not valid" })
    })
}
