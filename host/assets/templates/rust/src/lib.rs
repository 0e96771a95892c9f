use warren_sdk::{Agent, Message, Outcome, Result, Skill, Task};

const REVERSE: Skill = Skill::new("reverse-text", reverse)
    .description("Reverses the characters of a text")
    .examples(&["Reverse this sentence"]);

fn reverse(task: &Task, message: Message) -> Result<Outcome> {
    task.working()?;
    let text: String = message.text().chars().rev().collect();
    task.artifact(&text)?;
    Ok(Outcome::DONE)
}

warren_sdk::export!(Agent::new("AGENT_NAME", &[REVERSE]).description("Reverses text"));

#[test]
fn reverses() {
    let mut host = warren_sdk::testing::TestHost::default();
    assert_eq!(host.send(&AGENT, "abc"), Outcome::DONE);
    assert_eq!(host.artifacts[0].text(), "cba");
}
