//! The commands of the page on operating, in their order.

use trimtab_testkit::{ControlPlane, Registry, Replica, Scratch, Terminal, commands_in};

#[test]
fn the_commands_in_the_manual_work_as_shown() {
    let Some((plane, registry)) = ControlPlane::start().zip(Registry::start()) else {
        return;
    };
    let (mut terminal, scratch, mut replica) = (Terminal::default(), Scratch::default(), None);
    terminal.add_path(plane.folder());
    terminal.env("KUBECONFIG", &plane.kubeconfig().display().to_string());
    terminal.env("DOCKER_CONFIG", &registry.scratch.path(""));
    for mut command in commands_in("docs/operating.md") {
        for text in [&mut command.line, &mut command.output] {
            *text = text.replace("registry.example", &registry.address);
        }
        terminal.reproduce(&command);
        // The first command installs the host, and there is no kubelet to start it.
        if replica.is_none() {
            plane.kubectl(&["wait", "--for=condition=Established", "crd", "--all"], "");
            replica = Some(Replica::of_deployment(&plane, "trimtab", &scratch, &[]));
        }
    }
    assert!(replica.is_some());
}
