//! The bundled modules, built from source and embedded. They run in the sandbox like any other.

/// Each module's name and component.
pub static MODULES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// The component of the module called `name`.
pub fn get(name: &str) -> Option<&'static [u8]> {
    MODULES
        .iter()
        .find(|(own, _)| *own == name)
        .map(|(_, bytes)| *bytes)
}
