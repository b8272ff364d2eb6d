//! Runs the bundler, and serves it a project's files.

use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use wasmtime::component::{ComponentType, Lift, Linker, Lower};
use witling_protocol::bundle::Bundle;

use crate::load::prepare::built::BUILD_TIMEOUT;
use crate::load::prepare::engines::{BuildContext, failed, function};
use crate::load::read::{Link, NotTaken, Project};
use crate::run::{Instance, Program};
use crate::types::{Error, Limits, Outcome};
use crate::util::{lock, unblock_with};

#[derive(ComponentType, Lift)]
#[component(record)]
pub(super) struct Bundled {
    pub(super) libraries: Vec<u8>,
    #[component(name = "own-code")]
    pub(super) own_code: Vec<u8>,
    links: Vec<Link>,
    pub(super) warnings: Vec<String>,
    #[component(name = "uses-files")]
    pub(super) uses_files: bool,
    #[component(name = "uses-gateway")]
    pub(super) uses_gateway: bool,
    #[component(name = "uses-network")]
    pub(super) uses_network: bool,
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
enum Kind {
    #[component(name = "file")]
    File,
    #[component(name = "folder")]
    Folder,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Located {
    real: String,
    name: String,
}

/// Finds the package's source, and adds it to `bundle`.
pub(super) async fn gather(
    cx: BuildContext<'_>,
    mut bundle: Bundle,
    project: Project,
) -> Result<(Bundle, Bundled), Error> {
    let component = cx.bundler().await?.clone();
    let runtime = cx.compiler.runtime.clone();
    let source = cx.source.clone();
    let (_wanted, dropped) = oneshot::channel::<()>();
    // The bundler reads hundreds of files, so all of it runs on a thread that may block.
    unblock_with(&cx.engines.bundlers, move || {
        let main = bundle.manifest.main.clone();
        let params = (project.root(), main.clone(), project.links());
        let project = Arc::new(Mutex::new(project));
        let link = || {
            let program = Program::helper(&runtime, &component, |linker| {
                link_sources(linker, &project)
            })?;
            wasmtime::error::Ok((
                program,
                function(&component, "witling:internal/bundler", "bundle")?,
            ))
        };
        let (program, export) = link().map_err(|error| source.error(error))?;
        let limits = Limits {
            timeout: BUILD_TIMEOUT,
            ..source.limits
        };
        let run = async {
            let mut instance = Instance::for_loading(&runtime, &program, limits).await;
            instance.run::<_, Bundled>(export, params).await
        };
        let bundled = Handle::current().block_on(async {
            tokio::select! {
                bundled = run => bundled,
                _ = dropped => Err(Outcome::Refused("the load was dropped".into())),
            }
        });

        let project = std::mem::replace(&mut *lock(&project), Project::empty());
        if project.is_over_limit() {
            return Err(source.error(NotTaken::TooLarge));
        }
        let bundled = bundled.map_err(|outcome| failed(&source, &main, BUILD_TIMEOUT, outcome))?;
        project
            .seal(&mut bundle, &bundled.links)
            .map_err(|error| source.error(error))?;
        Ok((bundle, bundled))
    })
    .await
}

/// Defines `witling:internal/sources`. Its functions block.
pub(crate) fn link_sources<T: 'static>(
    linker: &mut Linker<T>,
    project: &Arc<Mutex<Project>>,
) -> wasmtime::Result<()> {
    let mut sources = linker.instance("witling:internal/sources")?;
    let shared = project.clone();
    sources.func_wrap("kind-of", move |_, (path,): (String,)| {
        let is_folder = lock(&shared).is_folder(&path);
        Ok((is_folder.map(|is_folder| if is_folder { Kind::Folder } else { Kind::File }),))
    })?;
    let shared = project.clone();
    sources.func_wrap("peek", move |_, (path,): (String,)| {
        Ok((lock(&shared).peek(&path),))
    })?;
    let shared = project.clone();
    sources.func_wrap("locate", move |_, (path,): (String,)| {
        Ok((lock(&shared)
            .locate(&path)
            .map(|(real, name)| Located { real, name }),))
    })?;
    let shared = project.clone();
    sources.func_wrap("take", move |_, (name,): (String,)| {
        match lock(&shared).take(&name) {
            // The bundler would carry on past a library that it cannot have.
            Err(NotTaken::TooLarge) => Err(NotTaken::TooLarge.into()),
            taken => Ok((taken.map_err(|why| why.to_string()),)),
        }
    })
}
