//! What [`export!`](crate::export!) expands to. Nothing here is for authors to call.

mod convert;
#[cfg(target_family = "wasm")]
mod imports;
mod options;

#[cfg(target_family = "wasm")]
pub(crate) use imports::Host;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

#[cfg(not(target_family = "wasm"))]
pub(crate) use crate::fake::Host;
use crate::{Context, Error, Manifest, Plan, Result};

/// The generated interface. The linker drops the imports that a module never calls, so a module that
/// does not probe is in the `pure` world.
#[allow(unsafe_code, missing_docs, clippy::all)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "live",
        pub_export_macro: true,
        export_macro_name: "export_guest",
        default_bindings_module: "trimtab_sdk::export::bindings",
    });
}
pub use bindings::exports::trimtab::reconcile::guest::Guest;
pub use bindings::trimtab::reconcile::types as wit;

/// Makes a module of two functions:
///
/// - `describe: fn(&Config) -> Result<Manifest>`, which also refuses a config that makes no sense;
/// - `reconcile: fn(&Context, &Config) -> Result<Plan>`.
///
/// `Config` implements `Deserialize` and `JsonSchema`. The module's name, version and description
/// are those of the crate, which must be a `cdylib`.
#[macro_export]
macro_rules! export {
    ($describe:expr, $reconcile:expr $(,)?) => {
        #[doc(hidden)]
        pub struct TrimtabModule;

        impl $crate::export::Guest for TrimtabModule {
            fn info() -> $crate::export::wit::ModuleInfo {
                let about =
                    [env!("CARGO_CRATE_NAME"), env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION")];
                $crate::export::info(about, $describe)
            }

            fn describe(config: String) -> ::std::result::Result<$crate::export::wit::Manifest, String> {
                $crate::export::describe(&config, $describe)
            }

            fn reconcile(
                request: $crate::export::wit::Request,
            ) -> ::std::result::Result<$crate::export::wit::Plan, $crate::export::wit::Error> {
                $crate::export::reconcile(request, $reconcile)
            }
        }

        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code)]
        const _: () = {
            $crate::random_section!();
            $crate::export::bindings::export_guest!(TrimtabModule with_types_in $crate::export::bindings);
        };
    };
}

/// Has the host answer each request for secure random bytes, with the same ones in every call.
#[doc(hidden)]
#[macro_export]
#[cfg(feature = "fixed-random")]
macro_rules! random_section {
    () => {
        #[unsafe(link_section = "trimtab-fixed-random")]
        #[used]
        static FIXED_RANDOM: [u8; 1] = [1];
    };
}

#[doc(hidden)]
#[macro_export]
#[cfg(not(feature = "fixed-random"))]
macro_rules! random_section {
    () => {};
}

pub(crate) fn config<C: DeserializeOwned>(json: &str) -> Result<C> {
    Ok(serde_json::from_str(json)?)
}

pub fn info<C: JsonSchema>(about: [&str; 3], _: fn(&C) -> Result<Manifest>) -> wit::ModuleInfo {
    let [name, version, description] = about.map(String::from);
    wit::ModuleInfo {
        name: name.replace('_', "-"),
        version,
        description,
        config_schema: schemars::schema_for!(C).as_value().to_string(),
    }
}

pub fn describe<C: DeserializeOwned>(
    json: &str,
    describe: fn(&C) -> Result<Manifest>,
) -> Result<wit::Manifest, String> {
    config(json)
        .and_then(|config| describe(&config))
        .map(convert::manifest)
        .map_err(|error| error.message)
}

pub fn reconcile<C: DeserializeOwned>(
    request: wit::Request,
    reconcile: fn(&Context, &C) -> Result<Plan>,
) -> Result<wit::Plan, wit::Error> {
    let decide = |request: wit::Request| {
        let config = config(&request.config)?;
        let cx = convert::context(request)?;
        let decided = cx.decide(|cx| reconcile(cx, &config));
        let answer = match &decided {
            Ok(plan) => Ok(convert::plan(plan, cx.object())),
            Err(error) if error.violations.is_empty() => Err(error.clone()),
            Err(error) => Ok(convert::failed_plan(error, cx.object())),
        };
        // The instance ends with this call, so to free these value by value would only burn fuel.
        #[cfg(target_family = "wasm")]
        std::mem::forget((config, cx, decided));
        answer
    };
    decide(request).map_err(|Error { message, retry, .. }| wit::Error { message, retry })
}
