use warren_sdk::{Agent, Message, Outcome, Result, Skill, Task};

const ECHO: Skill = Skill::new("echo", echo_parts)
    .name("Echo")
    .description("Returns the parts of the message unchanged, as one artifact")
    .tags(&["echo", "repeat"])
    .examples(&["Echo this back"]);

fn echo_parts(task: &Task, message: Message) -> Result<Outcome> {
    task.artifact(message.parts)?;
    Ok(Outcome::DONE)
}

warren_sdk::export!(
    Agent::new("Echo", &[ECHO]).description("Returns what it is sent").input_modes(&["*/*"]).output_modes(&["*/*"])
);
