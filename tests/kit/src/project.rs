//! A module's folder, as `trimtab new` makes it.

use std::path::Path;

use crate::{Scratch, Terminal, root, tool};

/// A language whose SDK is tested through `trimtab new`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Go.
    Go,
    /// TypeScript.
    TypeScript,
    /// Python.
    Python,
}

impl Language {
    /// Its name for `--lang`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Go => "go",
            Self::TypeScript => "typescript",
            Self::Python => "python",
        }
    }

    /// The file of a module's source, and that of its unit tests.
    pub fn files(self) -> [&'static str; 2] {
        match self {
            Self::Go => ["main.go", "main_test.go"],
            Self::TypeScript => ["module.ts", "module.test.ts"],
            Self::Python => ["app.py", "test_app.py"],
        }
    }

    /// A terminal that has its toolchain, or None if that is not installed.
    pub fn terminal(self) -> Option<Terminal> {
        let program = tool(match self {
            Self::Go => "go",
            Self::TypeScript => "npm",
            Self::Python => "python3",
        })?;
        let mut terminal = Terminal::default();
        terminal.add_fallback_path(program.parent()?);
        Some(terminal)
    }
}

/// A new module's folder, with a terminal in it.
pub struct Project {
    /// Its language.
    pub language: Language,
    /// Stands in the folder.
    pub terminal: Terminal,
    built: Scratch,
}

impl Project {
    /// Runs `trimtab new`, if the toolchain is installed.
    pub fn new(language: Language) -> Option<Self> {
        let mut project = Self {
            language,
            terminal: language.terminal()?,
            built: Scratch::default(),
        };
        project.run(
            &format!("trimtab new team-label --lang {}", language.name()),
            "",
        );
        project.run("cd team-label", "");
        Some(project)
    }

    /// Runs a line, which must succeed and print `shown`.
    #[track_caller]
    pub fn run(&mut self, line: &str, shown: &str) {
        self.terminal.confirm(&(line.into(), shown.into()));
    }

    /// Builds the module's source in `folder` of the repository for `world`, and gives the component's path.
    ///
    /// It takes the place of the project's own source and unit tests.
    #[track_caller]
    pub fn build(&mut self, folder: &str, world: &str) -> String {
        for file in self.language.files() {
            let source = root().join(folder).join(file);
            if source.exists() {
                self.run(&format!("cp '{}' .", source.display()), "");
            } else {
                self.run(&format!("rm -f {file}"), "");
            }
        }
        let name = Path::new(folder)
            .file_name()
            .expect("it is a folder")
            .display();
        let path = self.built.path(&format!("{name}.wasm"));
        let mut build = format!("make build WORLD={world}");
        if self.language == Language::Python {
            build = unless_kept(&build, world);
        }
        self.run(&format!("{build} && cp module.wasm '{path}'"), "");
        path
    }
}

/// A line that runs `build` in a Python module's folder, unless an earlier run has built the same files.
///
/// No two such builds give the same bytes, so each would also take the host most of a minute to compile.
fn unless_kept(build: &str, world: &str) -> String {
    let folder = crate::profile().join("python-components");
    std::fs::create_dir_all(&folder).expect("the target folder is writable");
    let sources = "find app.py Makefile requirements.txt vendor -type f ! -name '*.pyc' | sort";
    let digest = format!("{sources} | xargs sha256sum | sha256sum | cut -c-32");
    format!(
        r#"kept='{}'/{world}-$({digest}) &&
        if [ -e "$kept" ]; then cp "$kept" module.wasm
        else {build} && cp module.wasm "$kept.$$" && mv "$kept.$$" "$kept"; fi"#,
        folder.display()
    )
}
