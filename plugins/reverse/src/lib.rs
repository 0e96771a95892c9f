use warren_sdk::{Agent, Message, Outcome, Result, Skill, Task};

const REVERSE: Skill = Skill::new("reverse-text", reverse_text)
    .name("Reverse text")
    .description("Reverses the characters of a text")
    .tags(&["text", "reverse", "backwards"])
    .examples(&["Reverse this sentence"]);

fn reverse_text(task: &Task, message: Message) -> Result<Outcome> {
    task.working()?;
    let reversed: String = message.text().chars().rev().collect();
    task.artifact(&reversed)?;
    Ok(Outcome::completed(reversed))
}

warren_sdk::export!(Agent::new("Reverse", &[REVERSE]).description("Reverses text"));
