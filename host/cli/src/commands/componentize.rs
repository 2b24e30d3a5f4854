//! `trimtab componentize`.

use anyhow::{Context, Result, ensure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::setup;
use crate::Verdict;
use crate::args::Componentize;

const WIT: &str = include_str!("../../../../wit/json/world.wit");

pub fn run(Componentize { module, output }: &Componentize) -> Result<Verdict> {
    let name = module.display();
    let core = std::fs::read(module).with_context(|| format!("cannot read {name}"))?;
    ensure!(
        core.starts_with(b"\0asm\x01\0\0\0"),
        "{name} is not a core WebAssembly module"
    );
    let component = encode(core).with_context(|| {
        format!(
            "{name} is not a module of the Go SDK; build that with \
             `GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared`"
        )
    })?;
    setup::write_file(output, component)?;
    Ok(Verdict::Done)
}

/// The component imports only what the module calls, so one that does not probe is in the `pure` world.
fn encode(mut core: Vec<u8>) -> Result<Vec<u8>> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("world.wit", WIT)?;
    let world = resolve.select_world(&[package], Some("live"))?;
    wit_component::embed_component_metadata(&mut core, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default()
        .module(&core)?
        .adapter(
            WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
            WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
        )?
        .encode()
}
