//! Fetches and compiles components.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use trimtab_api::Spec;
use trimtab_engine::{Limits, module_name};
use trimtab_model::names;
use trimtab_oci::{Authorities, DockerConfig, PublicKey, Pulled};
use trimtab_sandbox::{LoadError, Sandbox};

use crate::components::Components;
use crate::config_map::{ConfigMapKey, ConfigMaps};
use crate::loaded::Loaded;
use crate::resource::Resource;
use crate::schema::Schema;
use crate::set::check_names;
use crate::source::{self, Source};
use crate::team::TEAM_LIMITS;
use crate::{config, registry, spec};

/// A field manager has at most 128 characters, and a module's is `trimtab/NAME`.
const MAX_NAME_LENGTH: usize = 120;

/// How a [`Loader`] works. The default keeps nothing on disk, and checks no signature.
#[derive(Clone, Default)]
pub struct Settings {
    /// An absolute path of a folder for compiled code and pulled components.
    pub cache: Option<PathBuf>,
    /// With a key, only bundled modules load, and those from a registry that the key has signed.
    pub cosign_key: Option<PublicKey>,
    /// Registries to speak plain HTTP to, beside those on loopback.
    pub plain_http: Vec<String>,
    /// The certificate authorities to trust for registries, beside the system's.
    pub registry_authorities: Authorities,
}

/// Modules as a command line names them.
#[derive(Clone, Default)]
pub struct ModuleList {
    /// The arguments of `-m`. See [`Resource::find`].
    pub modules: Vec<String>,
    /// The arguments of `--set`: `KEY=VALUE` or `NAME:KEY=VALUE`.
    pub settings: Vec<String>,
}

/// Fetches and compiles components. Its methods block.
///
/// Clones share one compiler, one pool of instances, and the components that their modules hold. The
/// pool reserves much address space, so a process should make one loader and clone it.
#[derive(Clone)]
pub struct Loader {
    components: Arc<Components>,
    registries: trimtab_oci::Settings,
    config_maps: Option<ConfigMaps>,
    /// The namespace of a NamespacedReconcileModule that names none.
    default_namespace: Option<String>,
}

impl Loader {
    /// Starts the compiler.
    pub fn new(settings: Settings) -> Result<Self> {
        // wasmtime deletes whatever it does not know in its folder, so each cache has its own.
        let compiled = settings.cache.as_ref().map(|cache| cache.join("compiled"));
        let pulled = settings.cache.as_ref().map(|cache| cache.join("oci"));
        let sandbox = Sandbox::new(compiled.as_deref())?;
        Ok(Self {
            components: Arc::new(Components::new(sandbox)),
            registries: trimtab_oci::Settings {
                cache: pulled,
                key: settings.cosign_key,
                plain_http: settings.plain_http,
                authorities: settings.registry_authorities,
                max_module_bytes: None,
            },
            config_maps: None,
            default_namespace: Some("default".into()),
        })
    }

    /// A loader that can also take a component from a ConfigMap in a cluster.
    pub fn with_config_maps(&self, config_maps: ConfigMaps) -> Self {
        Self {
            config_maps: Some(config_maps),
            ..self.clone()
        }
    }

    /// A loader that puts a NamespacedReconcileModule with no namespace in this one, or with none refuses it.
    pub fn with_default_namespace(&self, namespace: Option<&str>) -> Self {
        Self {
            default_namespace: namespace.map(String::from),
            ..self.clone()
        }
    }

    /// A loader for a team, which pulls no component above `max_bytes`.
    ///
    /// It has no cache of pulled components, since that would give a team what another's credentials have pulled.
    pub fn for_team(&self, max_bytes: usize) -> Self {
        let mut loader = self.clone();
        loader.registries.cache = None;
        loader.registries.max_module_bytes = Some(max_bytes);
        loader
    }

    /// Loads every module of `list`, and gives each its settings.
    pub fn load_list(&self, list: &ModuleList) -> Result<Vec<Loaded>> {
        // A mistake in any file is reported before the first slow compile.
        let mut resources = Vec::new();
        for argument in &list.modules {
            resources.extend(Resource::find(argument, Path::new(""))?);
        }
        let mut modules = Vec::new();
        for resource in resources {
            modules.push(self.load(resource)?);
        }
        check_names(&modules)?;
        config::set_from_flag(&mut modules, "--set", &list.settings)?;
        Ok(modules)
    }

    /// Fetches and compiles a module, and gives it the config of its resource.
    pub fn load(&self, mut resource: Resource) -> Result<Loaded> {
        let bytes = self
            .give_namespace(&mut resource)
            .and_then(|()| self.fetch(&resource))
            .with_context(|| resource.origin.clone())?;
        self.compile(resource, bytes)
    }

    fn give_namespace(&self, resource: &mut Resource) -> Result<()> {
        if let Some(team) = &mut resource.team
            && team.namespace.is_empty()
        {
            let default = self.default_namespace.clone();
            team.namespace = default.context("give it a `metadata.namespace`, or give -n")?;
        }
        Ok(())
    }

    /// The bytes of a module's component.
    pub fn fetch(&self, resource: &Resource) -> Result<Cow<'static, [u8]>> {
        let source = &resource.spec.source;
        match Source::parse(source) {
            Source::Builtin(name) => Ok(source::read_bundled(name)?.into()),
            Source::Registry { .. } => {
                let pulled = self.pull(source, resource.credentials.as_ref())?;
                Ok(pulled.bytes.into())
            }
            _ if self.requires_signatures() => bail!(
                "with --cosign-key, only bundled modules and signed ones from a registry load"
            ),
            Source::Path(path) => Ok(source::read_file(path, &resource.folder)?.into()),
            Source::ConfigMap(place) => {
                let place = ConfigMapKey::parse(place)?;
                Ok(place.fetch(resource, self.config_maps.as_ref())?.into())
            }
            Source::Unknown => bail!(
                "a source is `builtin:NAME`, `oci://HOST/NAME:TAG`, `configmap://NAME/KEY` or a path"
            ),
        }
    }

    /// Whether components that cannot carry a signature are refused.
    pub fn requires_signatures(&self) -> bool {
        self.registries.key.is_some()
    }

    /// As [`Loader::load`], for a component that the caller has fetched.
    pub fn compile(&self, resource: Resource, bytes: Cow<'static, [u8]>) -> Result<Loaded> {
        let origin = resource.origin.clone();
        self.try_compile(resource, bytes).context(origin)
    }

    fn try_compile(&self, mut resource: Resource, bytes: Cow<'static, [u8]>) -> Result<Loaded> {
        let mut default_limits = Limits::default();
        if let Some(team) = &resource.team {
            team.confine(&mut resource.spec)?;
            default_limits = TEAM_LIMITS;
        }
        let limits = spec::limits(&resource.spec, default_limits)?;
        // The origin of a component that is named directly is its source already.
        let name_the_source = |error: LoadError| match resource.name {
            Some(_) => anyhow!("{}: {error}", resource.spec.source),
            None => anyhow!("{error}"),
        };
        let compiled = self.components.compile(bytes).map_err(name_the_source)?;
        let info = compiled.component.info(limits).map_err(name_the_source)?;

        let name = match &resource.name {
            Some(name) => name.clone(),
            None => info.name.replace('_', "-").to_lowercase(),
        };
        let namespace = resource.team.as_ref().map_or("", |team| &team.namespace);
        let longest = MAX_NAME_LENGTH - module_name(namespace, "").len();
        ensure!(
            names::is_subdomain(&name) && name.len() <= longest,
            "the name `{name}` must be a lowercase DNS name of at most {longest} characters"
        );
        let name = module_name(namespace, &name);
        let config = resource.config(Schema::new(&info.config_schema))?;
        Ok(Loaded {
            name,
            info: Arc::new(info),
            component: compiled.component,
            digest: compiled.digest,
            bytes: compiled.bytes,
            config,
            limits,
            resource,
        })
    }

    /// Loads `resource` to take the place of `old`, under the old name.
    ///
    /// A ReconcileModule brings its own settings. A component that is named directly inherits the
    /// old settings, and the old config too if it is the same module or the config fits it.
    pub fn load_replacement(&self, old: &Loaded, mut resource: Resource) -> Result<Loaded> {
        let inherits = resource.name.is_none();
        if inherits {
            resource.spec = Spec {
                source: resource.spec.source,
                config: Default::default(),
                config_from_env: Default::default(),
                ..old.spec().clone()
            };
        }
        let mut new = self.load(resource)?;
        new.name = old.name.clone();
        if inherits {
            new.limits = old.limits;
            new.resource.team.clone_from(&old.resource.team);
        }
        if inherits && (new.info.name == old.info.name || new.check_config(&old.config).is_ok()) {
            new.config = old.config.clone();
        }
        Ok(new)
    }

    /// Pulls a component from a registry, with `credentials` or else with the user's own.
    pub fn pull(&self, source: &str, credentials: Option<&DockerConfig>) -> Result<Pulled> {
        let credentials = match credentials {
            Some(credentials) => credentials.clone(),
            None => DockerConfig::of_user()?,
        };
        registry::block_on(self.registries.pull(source, &credentials))
            .with_context(|| format!("cannot pull {source}"))
    }

    /// Pushes a module's component to a registry, and gives the reference that pins it.
    pub fn push(&self, module: &Loaded, target: &str) -> Result<String> {
        let credentials = DockerConfig::of_user()?;
        let interfaces = module.component.interfaces();
        let push = self
            .registries
            .push(target, &credentials, &module.bytes, interfaces);
        registry::block_on(push).with_context(|| format!("cannot push to {target}"))
    }

    /// The component with this digest, if it was pulled before.
    pub fn cached(&self, digest: &str) -> Option<Vec<u8>> {
        self.registries.cached(digest)
    }
}
