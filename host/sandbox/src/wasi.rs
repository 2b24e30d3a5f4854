//! The WASI that a language's standard library expects, with no capability behind it.
//!
//! There is no environment, file or socket. The wall clock shows the request's time, and insecure
//! random bytes are the same in every call. A timer is ready at once and moves the monotonic clock,
//! so that a module cannot block a thread. What is not defined here traps.

use trimtab_engine::Fault;
use wasmtime::component::{ComponentType, Linker, LinkerInstance, Lower, Resource};
use wasmtime::{Result, StoreContextMut, bail};

use crate::state::State;

/// Every WASI resource. Only output streams are told apart, by their number.
type Handle = Resource<()>;
const STDOUT: u32 = 1;
const STDERR: u32 = 2;

const NO_RANDOM: &str = "it asked for secure random bytes, which a module does not have; \
    have the host put a random value into a Secret, with the action's random binding; \
    if the same bytes in every decision will do, as for a hash's seed, ask for them with \
    the Rust SDK's feature `fixed-random` or a custom section `trimtab-fixed-random`";

type Context<'a> = StoreContextMut<'a, State>;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "the type must match WASI's")]
    Failed(Handle),
    #[component(name = "closed")]
    Closed,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

/// Whether `import` belongs to WASI 0.2's command world, which standard libraries link against.
pub(crate) fn is_standard(import: &str) -> bool {
    let packages = [
        "wasi:cli/",
        "wasi:clocks/",
        "wasi:filesystem/",
        "wasi:io/",
        "wasi:random/",
        "wasi:sockets/",
    ];
    packages.iter().any(|package| import.starts_with(package)) && import.contains("@0.2.")
}

/// Defines a function that takes no argument and always answers alike.
fn constant<T: Lower + 'static>(
    instance: &mut LinkerInstance<'_, State>,
    name: &str,
    value: fn() -> T,
) -> Result<()> {
    instance.func_wrap(name, move |mut cx: Context<'_>, (): ()| {
        cx.data_mut().charge(0).map(|()| (value(),))
    })
}

/// Defines a method that always answers alike.
fn method<T: Lower + 'static>(
    instance: &mut LinkerInstance<'_, State>,
    name: &str,
    value: fn() -> T,
) -> Result<()> {
    instance.func_wrap(name, move |mut cx: Context<'_>, _: (Handle,)| {
        cx.data_mut().charge(0).map(|()| (value(),))
    })
}

/// Defines what the host provides of `import`, under the version that the component asks for.
pub(crate) fn define(linker: &mut Linker<State>, import: &str) -> Result<()> {
    let Some((name, _)) = import
        .strip_prefix("wasi:")
        .and_then(|name| name.split_once('@'))
    else {
        return Ok(());
    };
    let instance = &mut linker.instance(import)?;
    match name {
        "cli/environment" => {
            constant(instance, "get-environment", Vec::<(String, String)>::new)?;
            // Libraries take it for granted that a program has a name, as Go's klog does.
            constant(instance, "get-arguments", || vec![String::from("module")])?;
            constant(instance, "initial-cwd", || None::<String>)
        }
        "cli/exit" => instance.func_wrap("exit", |_, _: (Result<(), ()>,)| -> Result<()> {
            bail!("it called exit")
        }),
        "cli/stdin" => constant(instance, "get-stdin", || Handle::new_own(0)),
        "cli/stdout" => constant(instance, "get-stdout", || Handle::new_own(STDOUT)),
        "cli/stderr" => constant(instance, "get-stderr", || Handle::new_own(STDERR)),
        "cli/terminal-stdin" => constant(instance, "get-terminal-stdin", || None::<Handle>),
        "cli/terminal-stdout" => constant(instance, "get-terminal-stdout", || None::<Handle>),
        "cli/terminal-stderr" => constant(instance, "get-terminal-stderr", || None::<Handle>),
        "filesystem/preopens" => {
            constant(instance, "get-directories", Vec::<(Handle, String)>::new)
        }
        "clocks/monotonic-clock" => monotonic_clock(instance),
        "clocks/wall-clock" => {
            constant(instance, "resolution", || Datetime {
                seconds: 0,
                nanoseconds: 1_000_000,
            })?;
            instance.func_wrap("now", |mut cx: Context<'_>, (): ()| {
                cx.data_mut().charge(0)?;
                let millis = u64::try_from(cx.data().now_ms).unwrap_or(0);
                Ok((Datetime {
                    seconds: millis / 1000,
                    nanoseconds: (millis % 1000) as u32 * 1_000_000,
                },))
            })
        }
        "random/random" => random(instance, "get-random", admit_secure_request),
        "random/insecure" => random(instance, "get-insecure-random", |_| Ok(())),
        "random/insecure-seed" => constant(instance, "insecure-seed", || (0u64, 0u64)),
        "io/poll" => {
            method(instance, "[method]pollable.ready", || true)?;
            instance.func_wrap("poll", |mut cx: Context<'_>, (all,): (Vec<Handle>,)| {
                cx.data_mut().charge(all.len())?;
                Ok((Vec::from_iter(0..all.len() as u32),))
            })?;
            instance.func_wrap(
                "[method]pollable.block",
                |mut cx: Context<'_>, _: (Handle,)| cx.data_mut().charge(0),
            )
        }
        "io/streams" => streams(instance),
        _ => Ok(()),
    }
}

fn monotonic_clock(instance: &mut LinkerInstance<'_, State>) -> Result<()> {
    constant(instance, "resolution", || 1u64)?;
    instance.func_wrap("now", |mut cx: Context<'_>, (): ()| {
        cx.data_mut().charge(0)?;
        Ok((cx.data().elapsed_ns,))
    })?;
    instance.func_wrap(
        "subscribe-instant",
        |mut cx: Context<'_>, (instant,): (u64,)| wait_until(cx.data_mut(), instant),
    )?;
    instance.func_wrap(
        "subscribe-duration",
        |mut cx: Context<'_>, (duration,): (u64,)| {
            let instant = cx.data().elapsed_ns.saturating_add(duration);
            wait_until(cx.data_mut(), instant)
        },
    )
}

fn wait_until(state: &mut State, instant: u64) -> Result<(Handle,)> {
    state.charge(0)?;
    state.elapsed_ns = state.elapsed_ns.max(instant);
    Ok((Handle::new_own(0),))
}

fn admit_secure_request(state: &mut State) -> Result<()> {
    let is_seeding = std::mem::take(&mut state.may_seed);
    if is_seeding || state.wants_fixed_random {
        return Ok(());
    }
    Err(Fault::new(NO_RANDOM).into())
}

/// Defines `PREFIX-bytes` and `PREFIX-u64`, which answer if `admit` does.
fn random(
    instance: &mut LinkerInstance<'_, State>,
    prefix: &str,
    admit: fn(&mut State) -> Result<()>,
) -> Result<()> {
    let bytes = format!("{prefix}-bytes");
    instance.func_wrap(&bytes, move |mut cx: Context<'_>, (length,): (u64,)| {
        let state = cx.data_mut();
        admit(state)?;
        let length = usize::try_from(length)
            .unwrap_or(usize::MAX)
            .min(state.limits.memory);
        state.charge(length)?;
        let mut bytes = vec![0u8; length];
        state.random.fill(&mut bytes);
        Ok((bytes,))
    })?;
    instance.func_wrap(
        &format!("{prefix}-u64"),
        move |mut cx: Context<'_>, (): ()| {
            let state = cx.data_mut();
            admit(state)?;
            state.charge(0)?;
            Ok((state.random.u64(..),))
        },
    )
}

fn streams(instance: &mut LinkerInstance<'_, State>) -> Result<()> {
    for name in ["write", "blocking-write-and-flush"] {
        instance.func_wrap(
            &format!("[method]output-stream.{name}"),
            |mut cx: Context<'_>, (stream, bytes): (Handle, Vec<u8>)| {
                cx.data_mut()
                    .print(stream.rep() == STDERR, &bytes)
                    .map(|()| (Ok::<(), StreamError>(()),))
            },
        )?;
    }
    for name in ["read", "blocking-read"] {
        instance.func_wrap(
            &format!("[method]input-stream.{name}"),
            |mut cx: Context<'_>, _: (Handle, u64)| {
                cx.data_mut()
                    .charge(0)
                    .map(|()| (Err::<Vec<u8>, _>(StreamError::Closed),))
            },
        )?;
    }
    method(instance, "[method]output-stream.check-write", || {
        Ok::<u64, StreamError>(64 << 10)
    })?;
    method(instance, "[method]output-stream.flush", || {
        Ok::<(), StreamError>(())
    })?;
    method(instance, "[method]output-stream.blocking-flush", || {
        Ok::<(), StreamError>(())
    })?;
    method(instance, "[method]output-stream.subscribe", || {
        Handle::new_own(0)
    })?;
    method(instance, "[method]input-stream.subscribe", || {
        Handle::new_own(0)
    })
}
