use warren_sdk::{Agent, Message, Outcome, Result, Skill, Task, Value, json};

/// Sample data: these rates are made up.
const RATES_PER_EURO: [(&str, f64); 5] = [("EUR", 1.0), ("USD", 1.1), ("GBP", 0.85), ("CAD", 1.5), ("JPY", 160.0)];

const RATE: Skill =
    Skill::new("exchange-rate", get_rate).description("Says what a euro buys, given {currency}").tags(&[
        "currency",
        RATES_PER_EURO[0].0,
        RATES_PER_EURO[1].0,
        RATES_PER_EURO[2].0,
        RATES_PER_EURO[3].0,
        RATES_PER_EURO[4].0,
    ]);

fn get_rate(task: &Task, message: Message) -> Result<Outcome> {
    let request: Value = message.data()?.unwrap_or_default();
    let Some((currency, per_euro)) = RATES_PER_EURO.iter().find(|(currency, _)| request["currency"] == *currency)
    else {
        let supported_currencies = RATES_PER_EURO.map(|(currency, _)| currency).join(", ");
        return Ok(Outcome::rejected(format!("Send data with one of these currencies: {supported_currencies}")));
    };
    task.artifact(json!({ "currency": currency, "perEuro": per_euro }))?;
    Ok(Outcome::DONE)
}

warren_sdk::export!(
    Agent::new("Currency", &[RATE])
        .description("Gives sample exchange rates")
        .input_modes(&["application/json"])
        .output_modes(&["application/json"])
);
