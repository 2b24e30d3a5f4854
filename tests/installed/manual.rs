//! The commands of the pages that need a cluster, in their order.

use trimtab_testkit::{
    ControlPlane, Registry, Replica, Scratch, ShownCommand, Terminal, commands_in, tool,
};

#[test]
fn the_commands_on_operating_work_as_shown() {
    follow("docs/operating.md");
}

#[test]
fn so_do_those_on_swapping() {
    follow("docs/swapping.md");
}

#[test]
fn and_on_installing() {
    follow("docs/installing.md");
}

#[test]
fn and_on_gitops() {
    follow("docs/gitops.md");
}

#[test]
fn and_on_teams() {
    let set_up = [
        "trimtab manifests | kubectl apply -f -",
        "kubectl create namespace shop",
    ];
    follow_after(&set_up, "docs/teams.md");
}

fn follow(page: &str) {
    follow_after(&[], page);
}

fn follow_after(set_up: &[&str], page: &str) {
    let Some(((plane, registry), helm)) = ControlPlane::start()
        .zip(Registry::start())
        .zip(tool("helm"))
    else {
        return;
    };
    let (mut terminal, scratch, mut replica) = (Terminal::default(), Scratch::default(), None);
    terminal.add_path(plane.folder());
    terminal.add_fallback_path(helm.parent().unwrap());
    terminal.env("KUBECONFIG", &plane.kubeconfig().display().to_string());
    terminal.env("DOCKER_CONFIG", &registry.scratch.path(""));
    terminal.env("HOME", &scratch.path(""));
    let unchecked = |line: &&str| ShownCommand {
        line: line.to_string(),
        output: String::new(),
        exit_code: 0,
    };
    for mut command in set_up.iter().map(unchecked).chain(commands_in(page)) {
        for text in [&mut command.line, &mut command.output] {
            *text = text.replace("registry.example", &registry.address);
        }
        terminal.reproduce(&command);
        // There is no kubelet to start the host, or to stop it.
        let is_installed = plane.get("trimtab", "Deployment/trimtab").is_object();
        if !is_installed {
            replica = None;
        } else if replica.is_none() {
            plane.await_own_kinds();
            replica = Some(Replica::of_deployment(&plane, "trimtab", &scratch, &[]));
        }
    }
    assert!(
        !plane
            .audit("system:serviceaccount:trimtab:trimtab")
            .is_empty()
    );
}
