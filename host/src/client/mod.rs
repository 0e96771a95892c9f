//! `warren send` and `warren route`: the two commands that take a message.

mod message;
mod printed_parts;
mod printer;
mod route;
mod send;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a message to any A2A agent and print its response
    Send(send::SendOptions),
    /// Show which agent and skill a message would be routed to, and why
    Route(route::RouteOptions),
}

pub async fn run_command(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Send(options) => send::send_message(options).await,
        Command::Route(options) => route::explain_route(options).await,
    }
}
