//! Joins the interpreter, which is not async, with the network, which is.

use std::pin::Pin;

use anyhow::{Result, anyhow};
use tokio::runtime::Runtime;

pub struct Executor<'a> {
    runtime: &'a Runtime,
    interrupt: Pin<Box<dyn Future<Output = ()>>>,
}

impl<'a> Executor<'a> {
    pub fn new(runtime: &'a Runtime, interrupt: impl Future<Output = ()> + 'static) -> Self {
        Self {
            runtime,
            interrupt: Box::pin(interrupt),
        }
    }

    /// Waits for `work`, unless the interrupt comes first. It must not be called again after that.
    pub fn block_on<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = &mut self.interrupt => Err(anyhow!("interrupted")),
                result = work => result,
            }
        })
    }
}
