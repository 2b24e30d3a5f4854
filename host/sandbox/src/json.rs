//! What a module of the JSON interface can call.

use trimtab_engine::Observation;
use trimtab_interface::json::calls;
use wasmtime::Result;

use crate::state::State;
use crate::wit_json::{host, probes};

impl host::Host for State {
    fn get(&mut self, target: String) -> Result<String> {
        let object = self.read(&calls::target(&target)?)?;
        Ok(object.unwrap_or_else(|| "null".into()))
    }

    fn list(&mut self, query: String) -> Result<String> {
        let objects = self.read_all(calls::query(&query)?)?;
        Ok(format!("[{}]", objects.join(",")))
    }

    fn changes(&mut self, action: String) -> Result<String> {
        self.charge_for_merging(action.len())?;
        Ok(calls::changes(&action, self.view()?)?)
    }

    fn log(&mut self, level: String, message: String) -> Result<()> {
        self.keep_line(calls::level(&level), &message)
    }
}

impl probes::Host for State {
    fn probe(&mut self, check: String) -> Result<String> {
        self.charge(Observation::MAX_BODY_BYTES)?;
        Ok(calls::probe(&check, self.view()?)?)
    }
}
