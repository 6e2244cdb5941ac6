//! `bailiff console`

use std::net::SocketAddr;
use std::process::ExitCode;

use super::arguments::parse_namespace;
use super::connection::ConnectionFlags;
use super::install::DEFAULT_NAMESPACE;
use super::output::print_text;
use crate::console::Console;
use crate::service::{self, Signals};

#[derive(clap::Args)]
pub struct ConsoleArgs {
    /// A loopback address; port 0 takes any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = parse_loopback)]
    listen: SocketAddr,
    /// The namespace that bailiff is installed in
    #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = parse_namespace)]
    namespace: String,
    #[command(flatten)]
    connection: ConnectionFlags,
}

fn parse_loopback(text: &str) -> anyhow::Result<SocketAddr> {
    let address: SocketAddr = text.parse()?;
    anyhow::ensure!(
        address.ip().is_loopback(),
        "the console acts with your credentials, so it listens on loopback only; reach it with ssh -L"
    );
    Ok(address)
}

impl ConsoleArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (client, server) = self.connection.connect_and_name().await?;
        let mut signals = Signals::catch()?;
        let listener = service::listen(self.listen).await?;
        let console = Console::new(client, server, self.namespace, listener.local_addr()?)?;
        print_text(&format!(
            "{}\nWhoever has this link acts as you, until you end the console with Ctrl-C.\n",
            console.link()
        ))?;
        tokio::select! {
            result = console.serve(listener) => result?,
            () = signals.received() => {}
        }
        Ok(ExitCode::SUCCESS)
    }
}
