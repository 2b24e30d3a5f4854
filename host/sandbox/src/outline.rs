//! What a component imports and exports, read without the cost of compiling it.

use wasmparser::{Encoding, Parser, Payload};

use crate::{LoadError, World, wasi};

pub(crate) const TYPED_GUEST: &str = "trimtab:reconcile/guest@0.1.0";
const JSON_GUEST: &str = "trimtab:reconcile-json/guest@0.1.0";
const WEBHOOK: &str = "trimtab:reconcile-json/webhook@0.1.0";
const PROBES: [&str; 2] = [
    "trimtab:reconcile/probes@0.1.0",
    "trimtab:reconcile-json/probes@0.1.0",
];
const OTHER_IMPORTS: [&str; 3] = [
    "trimtab:reconcile/host@0.1.0",
    "trimtab:reconcile/types@0.1.0",
    "trimtab:reconcile-json/host@0.1.0",
];
/// With a custom section of this name, a module asks for fixed bytes in place of secure random ones.
const FIXED_RANDOM_SECTION: &str = "trimtab-fixed-random";

/// Which interface a module exports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interface {
    Typed,
    Json,
    Webhook,
}

pub(crate) struct Outline {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    pub interface: Interface,
    pub wants_fixed_random: bool,
}

impl Outline {
    /// Reads a component, and refuses one that the host could not link.
    pub fn read(bytes: &[u8]) -> Result<Self, LoadError> {
        if Parser::is_core_wasm(bytes) {
            return Err(LoadError::NotComponent(
                "it is a core module; build Rust for the target wasm32-wasip2, \
                 and pass Go's through `trimtab componentize`"
                    .into(),
            ));
        }
        if !Parser::is_component(bytes) {
            return Err(LoadError::NotComponent(
                "it does not start with WebAssembly's header".into(),
            ));
        }
        let mut outline =
            Self::parse(bytes).map_err(|error| LoadError::NotComponent(error.to_string()))?;
        outline.interface = interface(&outline.exports)?;
        for import in &outline.imports {
            check_import(import)?;
        }
        Ok(outline)
    }

    fn parse(bytes: &[u8]) -> wasmparser::Result<Self> {
        let mut outline = Self {
            imports: Vec::new(),
            exports: Vec::new(),
            interface: Interface::Typed,
            wants_fixed_random: false,
        };
        // What a nested component imports comes from the outer one.
        let mut nesting = Vec::new();
        for payload in Parser::new(0).parse_all(bytes) {
            let is_outermost = nesting == [Encoding::Component];
            match payload? {
                Payload::Version { encoding, .. } => nesting.push(encoding),
                Payload::End(_) => drop(nesting.pop()),
                Payload::ComponentImportSection(imports) if is_outermost => {
                    for import in imports {
                        outline.imports.push(import?.name.name.into());
                    }
                }
                Payload::ComponentExportSection(exports) if is_outermost => {
                    for export in exports {
                        outline.exports.push(export?.name.name.into());
                    }
                }
                Payload::CustomSection(section) if section.name() == FIXED_RANDOM_SECTION => {
                    outline.wants_fixed_random = true;
                }
                _ => {}
            }
        }
        Ok(outline)
    }

    pub fn world(&self) -> World {
        let mut imports = self.imports.iter();
        if imports.any(|name| PROBES.contains(&name.as_str())) {
            World::Live
        } else {
            World::Pure
        }
    }
}

fn interface(exports: &[String]) -> Result<Interface, LoadError> {
    for export in exports {
        match export.as_str() {
            TYPED_GUEST => return Ok(Interface::Typed),
            JSON_GUEST => return Ok(Interface::Json),
            WEBHOOK => return Ok(Interface::Webhook),
            _ => {}
        }
    }
    let found = if exports.is_empty() {
        "nothing".into()
    } else {
        exports.join(", ")
    };
    Err(LoadError::Interface(format!(
        "it exports {found}, and the host accepts {TYPED_GUEST}, {JSON_GUEST} or {WEBHOOK}"
    )))
}

fn check_import(name: &str) -> Result<(), LoadError> {
    if PROBES.contains(&name) || OTHER_IMPORTS.contains(&name) || wasi::is_standard(name) {
        return Ok(());
    }
    let advice = if name.starts_with("wasi:http/") {
        "; `jco componentize` leaves it out with `--disable http fetch-event`"
    } else if name.starts_with("wasi:") && name.contains("@0.3") {
        "; `componentize-qjs` leaves it out with `--sync`"
    } else {
        "; take it out of the WIT world that the module is built for, and the code that calls it"
    };
    Err(LoadError::Interface(format!(
        "it imports {name}, which the host does not provide{advice}"
    )))
}
