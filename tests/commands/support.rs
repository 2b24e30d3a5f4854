//! Help, completions and schemas.

use trimtab_testkit::{Terminal, Trimtab, documents, example};

#[test]
fn every_command_shows_an_example() {
    let help = Trimtab::new(["--help"]).run().exits(0).stdout;
    let lines = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .take_while(|line| !line.is_empty());
    let commands = Vec::from_iter(
        lines
            .filter_map(|line| line[2..].split(' ').next())
            .filter(|name| !["", "help"].contains(name)),
    );
    assert!(commands.len() > 20);
    for command in commands {
        let text = Trimtab::new([command, "--help"]).run().exits(0).stdout;
        assert!(
            text.split_once("Example")
                .is_some_and(|(_, rest)| rest.contains(&format!("trimtab {command}"))),
            "{command}"
        );
    }
}

#[test]
fn bash_completes_commands() {
    let line = "source <(trimtab completions bash); COMP_WORDS=(trimtab sim); COMP_CWORD=1; _trimtab trimtab sim trimtab; echo ${COMPREPLY[@]}";
    assert_eq!(
        Terminal::default().run(line),
        (Some(0), "simulate\n".into())
    );
}

#[test]
fn the_schemas_take_every_example_and_refuse_a_mistyped_key() {
    let files = walkdir::WalkDir::new(example(""))
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|own| own == "yaml"));
    let all = Vec::from_iter(
        files.flat_map(|file| documents(&std::fs::read_to_string(file.path()).unwrap())),
    );
    for (format, kind, map) in [
        ("module", "ReconcileModule", "/spec"),
        ("scenario", "Scenario", "/steps/0"),
    ] {
        let schema =
            jsonschema::validator_for(&Trimtab::new(["schema", format]).run().exits(0).json())
                .unwrap();
        let own = Vec::from_iter(
            all.iter()
                .filter(|document| document["kind"] == kind)
                .cloned(),
        );
        assert!(own.len() > 5);
        for mut document in own {
            schema.validate(&document).unwrap();
            document.pointer_mut(map).unwrap()["sauce"] = 1.into();
            assert!(!schema.is_valid(&document));
        }
    }
}
