//! An agent with one skill that works everywhere, and two that work only natively.

use warren_sdk::{Agent, Message, Outcome, Result, Skill, Task, http};

fn download(_: &Task, message: Message) -> Result<Outcome> {
    Ok(Outcome::completed(http::get(message.text()).send()?.text()?))
}

fn spawn_thread(_: &Task, _: Message) -> Result<Outcome> {
    Ok(Outcome::completed(std::thread::spawn(|| "done").join().map_err(|_| "the thread panicked")?))
}

fn allocate_memory(_: &Task, _: Message) -> Result<Outcome> {
    Ok(Outcome::completed(std::hint::black_box(vec![0_u8; 32 << 20]).len().to_string()))
}

const SKILLS: &[Skill] =
    &[Skill::new("download", download), Skill::new("thread", spawn_thread), Skill::new("memory", allocate_memory)];

warren_sdk::export!(Agent::new("Weather", SKILLS));

#[cfg(test)]
mod tests {
    use warren_sdk::testing::{HttpResponse, TestHost};

    use super::*;

    #[test]
    fn portable_mock_answers_http() {
        let mut host = TestHost::default();
        host.http = Some(Box::new(|url, _| Ok(HttpResponse::ok(format!("mock of {url}")))));
        assert_eq!(host.send(&AGENT, "https://example.com/a"), Outcome::completed("mock of https://example.com/a"));
    }

    #[test]
    fn portable_request_without_a_mock_is_denied() {
        let url = std::env::var("UPSTREAM_URL").unwrap();
        let outcome = TestHost::default().send(&AGENT, url);
        assert!(
            matches!(&outcome, Outcome::Failed(Some(reply)) if reply.text().contains("not granted")),
            "{outcome:?}"
        );
    }

    #[test]
    fn spawns_a_thread() {
        let mut host = TestHost { skill: "thread".into(), ..TestHost::default() };
        assert_eq!(host.send(&AGENT, "go"), Outcome::completed("done"));
    }

    #[test]
    fn allocates_memory() {
        let mut host = TestHost { skill: "memory".into(), ..TestHost::default() };
        assert_eq!(host.send(&AGENT, "go"), Outcome::completed("33554432"));
    }
}
