//! Interrupt and, where there is one, SIGTERM.

/// Ends at the next such signal. From its first poll on, they no longer end the process.
pub async fn stop() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        tokio::select! { _ = tokio::signal::ctrl_c() => return, _ = terminate.recv() => return }
    }
    let _ = tokio::signal::ctrl_c().await;
}
