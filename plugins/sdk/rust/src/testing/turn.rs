//! Runs a handler against a [`TestHost`], natively or under `warren test`.

use super::sandbox;
use super::test_host::{CURRENT_HOST, IS_CANCELING, TestHost};
use super::validation::normalize_reply;
use crate::agent::Agent;
use crate::outcome::Outcome;
use crate::types::content::Message;

impl TestHost {
    /// Runs one turn.
    pub fn send(&mut self, agent: &Agent, message: impl Into<Message>) -> Outcome {
        let message = message.into();
        self.record_message(&message);
        IS_CANCELING.set(false);
        let outcome = self.run_as_current(agent, || {
            if sandbox::is_enabled() {
                sandbox::run_turn(agent, Some(message)).expect("a turn with a message has an outcome")
            } else {
                normalize_outcome(agent.execute(message))
            }
        });
        self.replace_progress(None);
        if let Outcome::InputRequired(Some(question)) | Outcome::AuthRequired(Some(question)) = &outcome {
            self.record_reply(question.clone());
        }
        outcome
    }

    /// Runs the agent's cancel handler.
    pub fn cancel(&mut self, agent: &Agent) {
        IS_CANCELING.set(true);
        self.run_as_current(agent, || {
            if sandbox::is_enabled() {
                sandbox::run_turn(agent, None);
            } else {
                agent.cancel();
            }
        });
    }

    fn run_as_current<T>(&mut self, agent: &Agent, call: impl FnOnce() -> T) -> T {
        let configured_skill = self.skill.clone();
        if configured_skill.is_empty() {
            self.skill = agent.get_first_skill_id().unwrap_or_default().into();
        }
        CURRENT_HOST.set(std::mem::take(self));
        let result = call();
        *self = Self { skill: configured_skill, ..CURRENT_HOST.take() };
        result
    }
}

/// As on a real host, an invalid status message fails the task.
fn normalize_outcome(mut outcome: Outcome) -> Outcome {
    let reply = match &mut outcome {
        Outcome::Completed(reply)
        | Outcome::InputRequired(reply)
        | Outcome::AuthRequired(reply)
        | Outcome::Rejected(reply)
        | Outcome::Failed(reply) => reply.as_mut(),
        Outcome::Reply(reply) => Some(reply),
    };
    match reply.map(normalize_reply) {
        Some(Err(error)) => Outcome::failed(format!("the agent's output is not valid: {error}")),
        _ => outcome,
    }
}
