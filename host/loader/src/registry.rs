//! Blocking calls to the registry's asynchronous client.

use anyhow::{Result, anyhow};

/// Runs `call` to its end. It gets a thread and a runtime of its own, since tokio forbids blocking
/// on one runtime from a thread that drives another, and the caller may be on such a thread.
pub fn block_on<T: Send>(
    call: impl Future<Output = Result<T, trimtab_oci::Error>> + Send,
) -> Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Ok(runtime.block_on(call)?)
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .map_err(|_| anyhow!("the registry's client panicked"))?
}
