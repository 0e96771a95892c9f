//! Does what its text says: `CASE [ARGUMENT]`. A case that gets an error fails its task with that error's text, and
//! any other completes.
//!
//! | Case | What it does |
//! |---|---|
//! | `compute N` | burns about N microseconds in a loop of fixed length, then completes |
//! | `spin` | reports working, then loops forever |
//! | `sleep [MS]`, `sleep-wasi [MS]` | reports working, then waits (a day by default) in `system.sleep` or a WASI poll |
//! | `hog [MIB]` | fills linear memory, without end by default |
//! | `recurse`, `panic`, `trap`, `exit [CODE]` | ends the sandbox that way |
//! | `flood [BYTES]`, `flood-chunks [BYTES]` | emits artifacts, or chunks of one, forever (64 KiB each by default) |
//! | `flood-status [BYTES]`, `flood-state [BYTES]` | reports progress, or stores new keys, forever |
//! | `flood-log [LINES]`, `flood-stdout [LINES]` | writes lines of 1 KiB, forever by default |
//! | `forge-log` | logs and prints line breaks, terminal escapes and bytes that are not UTF-8 |
//! | `append-unknown` | appends to an artifact that does not exist |
//! | `bad-json`, `deep-json`, `bad-metadata`, `empty-parts` | emits an artifact that is wrong in that way |
//! | `bad-json-outcome`, `empty-outcome` | returns a status message that is wrong in that way |
//! | `huge-string [MIB]`, `huge-checkpoint [MIB]`, `huge-outcome [MIB]` | passes one value of that size (48 by default) |
//! | `huge-aliased` | passes a list whose 4,096 strings are all the same 1 MiB of memory |
//! | `handles` | leaks handles to pollables |
//! | `resources` | leaks output streams |
//! | `http-fields`, `http-method`, `http-bodies` | leaks host memory through `wasi:http` headers, method names or request bodies |
//! | `random [BYTES]`, `random-system [BYTES]` | asks WASI or `system` for that much at once (32 MiB by default) |
//! | `tcp IP:PORT`, `udp IP:PORT`, `listen IP:PORT`, `dns NAME` | uses WASI sockets |
//! | `read-file PATH`, `write-file PATH`, `list-files PATH` | uses the file system |
//! | `grants` | completes with how many settings and folders it can see |
//!
//! The network and file cases have no default target. `describe` tries `grants` too, and gives the result as the card's
//! version.

#![cfg(target_family = "wasm")]

mod access;
mod leaks;
mod output;
mod units;

use std::hint::black_box;
use std::time::Duration;

use warren_sdk::{Agent, Message, Outcome, Result, Skill, Task, bindings, system};

use crate::units::MIB;

const DAY_MS: usize = 86_400_000;
/// One step of `compute` is a chain of six dependent one-cycle instructions, so this suits a core near 3 GHz.
const STEPS_PER_MICROSECOND: u64 = 500;

const MISBEHAVE: Skill =
    Skill::new("misbehave", run_case).name("Misbehave").description("Does what its text says").tags(&["misbehave"]);

fn run_case(task: &Task, message: Message) -> Result<Outcome> {
    let text = message.text();
    let (case, argument) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let parse_number = |default: usize| if argument.is_empty() { Ok(default) } else { argument.parse() };
    let get_target = || Some(argument).filter(|target| !target.is_empty()).ok_or("this case needs a target");

    match case {
        "compute" => burn_cpu(parse_number(1000)? as u64 * STEPS_PER_MICROSECOND),
        "spin" => task.working().map(|()| burn_cpu(u64::MAX))?,
        "sleep" | "sleep-wasi" => {
            task.working()?;
            let sleep = if case == "sleep" { system::sleep } else { std::thread::sleep };
            sleep(Duration::from_millis(parse_number(DAY_MS)? as u64));
        }
        "hog" => leaks::leak_memory(parse_number(usize::MAX)?),
        "recurse" => drop(black_box(overflow_stack(0))),
        "panic" => panic!("misbehaving as asked"),
        "trap" => std::process::abort(),
        "exit" => std::process::exit(parse_number(1)? as i32),

        "flood" => output::flood_artifacts(task, parse_number(65_536)?)?,
        "flood-chunks" => output::flood_chunks(task, parse_number(65_536)?)?,
        "flood-status" => output::flood_status(task, parse_number(65_536)?)?,
        "flood-state" => output::flood_state(parse_number(65_536)?)?,
        "flood-log" => output::flood_log(parse_number(usize::MAX)?),
        "flood-stdout" => output::flood_stdout(parse_number(usize::MAX)?)?,
        "forge-log" => output::forge_log()?,
        "append-unknown" => output::append_to_unknown_artifact(task)?,
        "bad-json" => drop(task.artifact(output::build_invalid_json())?),
        "deep-json" => drop(task.artifact(output::build_nested_json())?),
        "bad-metadata" => drop(task.artifact(output::build_invalid_metadata())?),
        "empty-parts" => drop(task.artifact(Vec::new())?),
        "bad-json-outcome" => return Ok(Outcome::completed(output::build_invalid_json())),
        "empty-outcome" => return Ok(Outcome::completed(Vec::new())),
        "huge-string" => drop(task.artifact("x".repeat(parse_number(48)? * MIB))?),
        "huge-checkpoint" => task.checkpoint(&vec![1; parse_number(48)? * MIB])?,
        "huge-outcome" => return Ok(Outcome::completed("x".repeat(parse_number(48)? * MIB))),
        "huge-aliased" => output::emit_aliased_parts(task)?,

        "handles" => leaks::leak_pollables(),
        "resources" => leaks::leak_output_streams(),
        "http-fields" => leaks::leak_http_fields()?,
        "http-method" => leaks::leak_http_methods()?,
        "http-bodies" => leaks::leak_http_bodies()?,
        "random" => drop(black_box(wasip2::random::random::get_random_bytes(parse_number(32 * MIB)? as u64))),
        "random-system" => drop(black_box(bindings::warren::agent::system::random(parse_number(32 * MIB)? as u32))),

        "tcp" | "udp" | "listen" | "dns" | "read-file" | "write-file" | "list-files" => {
            return Ok(Outcome::completed(access::try_access(case, get_target()?)?));
        }
        "grants" => return Ok(Outcome::completed(access::count_grants())),
        _ => return Ok(Outcome::rejected(format!("unknown case `{case}`"))),
    }
    Ok(Outcome::completed("done"))
}

fn burn_cpu(steps: u64) {
    let mut state = black_box(1_u64);
    for _ in 0..steps {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    black_box(state);
}

/// Calls through a pointer and keeps nothing in linear memory, so it is the native stack that runs out.
#[inline(never)]
fn overflow_stack(depth: u32) -> Box<u32> {
    static CALLEE: std::sync::OnceLock<fn(u32) -> Box<u32>> = std::sync::OnceLock::new();
    let mut result = CALLEE.get_or_init(|| black_box(overflow_stack))(depth.wrapping_add(1));
    *result ^= depth;
    result
}

const AGENT: Agent = Agent::new("Misbehave", &[MISBEHAVE]).description("Tries to break each limit of the sandbox");

struct Plugin;

impl bindings::exports::warren::agent::agent::Guest for Plugin {
    fn describe() -> String {
        AGENT.version(access::count_grants().leak()).manifest()
    }

    fn execute(message: Message) -> Outcome {
        AGENT.execute(message)
    }

    fn cancel() {}
}

#[allow(unsafe_code)]
const _: () = {
    bindings::export_plugin!(Plugin with_types_in bindings);
};
