//! Runs a bundled module inside a program of your own, on the cluster that kubectl uses.
//!
//! Try it with `cargo run -p trimtab-runtime --example embed -- NAMESPACE`.

use trimtab_loader::{Loader, ModuleList, Settings};
use trimtab_runtime::{Config, Host, Modules};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // The host logs through `tracing`. Keep it at INFO: below that, libraries log Secrets.
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();

    let loader = Loader::new(Settings::default())?;
    let modules = loader.load_list(&ModuleList {
        modules: vec!["version-annotation".into()],
        settings: vec!["version=4.19".into()],
    })?;
    let config = Config {
        namespace: std::env::args().nth(1),
        ..Config::default()
    };
    let modules = Modules::Given {
        modules,
        reload: None,
    };

    let mut host = Host::start(config, loader, modules).await?;
    let interrupt = async {
        let _ = tokio::signal::ctrl_c().await;
    };
    host.serve(interrupt).await?;
    Ok(())
}
