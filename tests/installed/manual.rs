//! The commands of the pages that need a cluster, in their order.

use trimtab_testkit::{ControlPlane, Registry, Replica, Scratch, Terminal, commands_in};

#[test]
fn the_commands_on_operating_work_as_shown() {
    follow("docs/operating.md");
}

#[test]
fn so_do_those_on_swapping() {
    follow("docs/swapping.md");
}

fn follow(page: &str) {
    let Some((plane, registry)) = ControlPlane::start().zip(Registry::start()) else {
        return;
    };
    let (mut terminal, scratch, mut replica) = (Terminal::default(), Scratch::default(), None);
    terminal.add_path(plane.folder());
    terminal.env("KUBECONFIG", &plane.kubeconfig().display().to_string());
    terminal.env("DOCKER_CONFIG", &registry.scratch.path(""));
    for mut command in commands_in(page) {
        for text in [&mut command.line, &mut command.output] {
            *text = text.replace("registry.example", &registry.address);
        }
        terminal.reproduce(&command);
        // There is no kubelet to start the host.
        if replica.is_none() && command.line.starts_with("trimtab manifests") {
            plane.kubectl(&["wait", "--for=condition=Established", "crd", "--all"], "");
            replica = Some(Replica::of_deployment(&plane, "trimtab", &scratch, &[]));
        }
    }
    assert!(replica.is_some());
}
