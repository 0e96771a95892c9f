//! Hot reload. A file system event only triggers a rescan, and polling covers mounts that emit no events.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    panic::AssertUnwindSafe,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context as _;
use futures::FutureExt as _;
use notify::{RecursiveMode, Watcher as _};
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use warren_host_config::{Config, DEFAULT_TENANT};
use warren_host_store::{Notification, Store};

use crate::registry::{
    catalog::LoadProblem,
    directory_scan::{FileFingerprint, scan_directory},
    directory_source::{DirectorySource, SyncOutcome},
    load_error::LoadError,
    loader::PluginLoader,
    paths::Paths,
    plugin_id::PluginId,
    precompilation::{spawn_precompilation, spawn_warm_up},
    service::Registry,
};
use crate::supervisor::supervise;

const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(40);
/// A directory that changes continuously is still rescanned after this delay.
const MAX_DEBOUNCE_DELAY: Duration = DEBOUNCE_INTERVAL.saturating_mul(5);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long a file must be missing to count as deleted. Editors and mounts replace files in several steps.
const DELETION_GRACE_PERIOD: Duration = Duration::from_secs(1);
/// After a transient error, a file is retried no sooner than its attempt took, up to this delay.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

/// The fingerprints of the files that this host deployed, so that a restart reads only changed files and detects
/// deleted ones.
const STATE_FILE_NAME: &str = "folder.json";

pub struct DirectoryWatcher {
    registry: Arc<Registry>,
    loader: Arc<PluginLoader>,
    store: Arc<dyn Store>,
    source: Arc<DirectorySource>,
    paths: Arc<Paths>,
    /// `None` if the system's watch limit is exhausted; polling still works.
    event_watcher: Option<notify::RecommendedWatcher>,
    rescan_trigger: Arc<Notify>,
    config_fingerprint: Option<FileFingerprint>,
    deployed_files: BTreeMap<PathBuf, FileFingerprint>,
    rejected_files: HashMap<PathBuf, FileFingerprint>,
    missing_since: HashMap<PathBuf, Instant>,
    sync_jobs: JoinSet<CompletedSync>,
    syncing_files: HashSet<PathBuf>,
    retry_times: HashMap<PathBuf, Instant>,
    needs_refresh: bool,
    precompile_task: Option<AbortOnDropHandle<()>>,
    warm_up_task: Option<AbortOnDropHandle<()>>,
}

struct CompletedSync {
    file: PathBuf,
    /// `None` if the file was deleted.
    fingerprint: Option<FileFingerprint>,
    result: Result<SyncOutcome, LoadError>,
    duration: Duration,
}

impl DirectoryWatcher {
    /// Returns once every plugin in the directory is deployed or rejected.
    pub async fn start(
        registry: Arc<Registry>,
        loader: Arc<PluginLoader>,
        store: Arc<dyn Store>,
        paths: Paths,
    ) -> anyhow::Result<Self> {
        let rescan_trigger = Arc::new(Notify::new());
        let event_trigger = rescan_trigger.clone();
        let event_watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                event_trigger.notify_one();
            }
        });
        let state_json = std::fs::read(paths.data.join(STATE_FILE_NAME)).unwrap_or_default();
        let mut deployed_files: BTreeMap<PathBuf, _> = serde_json::from_slice(&state_json).unwrap_or_default();
        registry.refresh_deployments().await?;
        let source = DirectorySource::new(registry.clone(), loader.clone(), store.clone(), paths.plugins.clone());
        deployed_files.retain(|file, _| source.has_deployment(file));
        let mut watcher = Self {
            registry,
            loader,
            store,
            source,
            paths: Arc::new(paths),
            event_watcher: event_watcher.inspect_err(|error| tracing::warn!("polling for changes only: {error}")).ok(),
            rescan_trigger,
            config_fingerprint: None,
            deployed_files,
            rejected_files: HashMap::new(),
            missing_since: HashMap::new(),
            sync_jobs: JoinSet::new(),
            syncing_files: HashSet::new(),
            needs_refresh: false,
            retry_times: HashMap::new(),
            precompile_task: None,
            warm_up_task: None,
        };
        let scan_result = watcher.scan_plugins(Duration::ZERO).await;
        scan_result.with_context(|| format!("cannot read the directory {}", watcher.paths.plugins.display()))?;
        let completed_syncs = std::mem::take(&mut watcher.sync_jobs).join_all().await;
        watcher.apply_sync_results(completed_syncs).await;
        watcher.registry.complete_initial_scan();
        watcher.warm_up_task = spawn_warm_up(watcher.loader.clone(), watcher.registry.get_catalog());
        Ok(watcher)
    }

    /// Runs until dropped, and restarts after a panic.
    pub async fn run(self) {
        let watcher = Arc::new(tokio::sync::Mutex::new(self));
        supervise("watcher", watcher, async |watcher: Arc<tokio::sync::Mutex<Self>>| {
            watcher.lock().await.watch_changes().await;
        })
        .await;
    }

    async fn watch_changes(&mut self) {
        // A panic may have lost the results of syncs. The next scan starts them again.
        self.sync_jobs = JoinSet::new();
        self.syncing_files.clear();
        let mut notifications = self.store.subscribe();
        // Another host may have deployed between `start` and this subscription.
        self.needs_refresh = true;
        let mut poll_timer = tokio::time::interval(POLL_INTERVAL);
        poll_timer.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let mut completed_syncs = Vec::new();
            tokio::select! {
                () = self.rescan_trigger.notified() => {
                    let debounce = async {
                        while timeout(DEBOUNCE_INTERVAL, self.rescan_trigger.notified()).await.is_ok() {}
                    };
                    let _ = timeout(MAX_DEBOUNCE_DELAY, debounce).await;
                    self.rescan_directory().await;
                }
                _ = poll_timer.tick() => self.rescan_directory().await,
                Some(join_result) = self.sync_jobs.join_next() => {
                    completed_syncs.extend(join_result);
                    completed_syncs.extend(std::iter::from_fn(|| self.sync_jobs.try_join_next()).flatten());
                }
                notification = notifications.recv() => match notification {
                    Ok(Notification::Task(_)) => continue,
                    _ => self.needs_refresh = true,
                },
            }
            self.apply_sync_results(completed_syncs).await;
        }
    }

    async fn rescan_directory(&mut self) {
        self.reload_config_if_changed();
        self.retry_times.retain(|_, retry_time| *retry_time > Instant::now());
        if let Err(error) = self.scan_plugins(DELETION_GRACE_PERIOD).await {
            tracing::debug!("cannot read the plugin directory; deployments are unchanged: {error}");
        }
    }

    /// Records that `path` is missing, and returns whether it has been missing for `grace_period`.
    fn confirm_deletion(&mut self, path: &Path, grace_period: Duration) -> bool {
        self.missing_since.entry(path.to_owned()).or_insert_with(Instant::now).elapsed() >= grace_period
    }

    fn reload_config_if_changed(&mut self) {
        let paths = self.paths.clone();
        let path = &paths.config;
        // An empty file counts as missing, since an editor truncates it while saving.
        let fingerprint = FileFingerprint::from_path(path).filter(|fingerprint| fingerprint.get_size() > 0);
        if fingerprint.is_some() {
            self.missing_since.remove(path);
        }
        if fingerprint == self.config_fingerprint
            || fingerprint.is_none() && !self.confirm_deletion(path, DELETION_GRACE_PERIOD)
        {
            return;
        }
        self.config_fingerprint = fingerprint;
        // A missing file is an error: applying an empty configuration would remove every credential.
        let load_result = fingerprint
            .with_context(|| format!("{} is missing or empty", path.display()))
            .and_then(|_| Config::load(path));
        let size_limit = self.registry.get_catalog().config.server.max_plugin_size.0;
        if load_result.as_ref().is_ok_and(|config| config.server.max_plugin_size.0 > size_limit) {
            // Makes the next scan retry the files that exceeded the previous limit.
            self.rejected_files
                .retain(|file, fingerprint| fingerprint.get_size() <= size_limit || !paths.plugins.join(file).exists());
        }
        self.registry.apply_config(path, load_result);
    }

    async fn scan_plugins(&mut self, deletion_grace_period: Duration) -> anyhow::Result<()> {
        let paths = self.paths.clone();
        let scan = tokio::task::spawn_blocking(move || scan_directory(&paths.plugins)).await??;
        if let Some(event_watcher) = &mut self.event_watcher {
            // Registering on every scan picks up a replaced directory. One that cannot be watched is still polled.
            for directory in scan.directories.iter().map(PathBuf::as_path).chain(self.paths.config.parent()) {
                if directory != self.paths.data {
                    let _ = event_watcher.watch(directory, RecursiveMode::NonRecursive);
                }
            }
        }
        let tracked_files = self.deployed_files.keys().chain(self.rejected_files.keys());
        let missing_files: Vec<_> = tracked_files.filter(|file| !scan.files.contains_key(*file)).cloned().collect();
        let mut files_by_plugin = HashMap::new();
        if !missing_files.is_empty() {
            files_by_plugin.extend(scan.files.keys().filter_map(|file| Some((PluginId::from_path(file).ok()?, file))));
        }
        for file in missing_files {
            if !self.confirm_deletion(&file, deletion_grace_period) {
                continue;
            }
            // `NAME.wasm`, `NAME.WASM` and `default/NAME.wasm` are the same plugin.
            match PluginId::from_path(&file).ok().and_then(|plugin| files_by_plugin.get(&plugin)) {
                Some(&replacement_file) => {
                    self.deployed_files.remove(replacement_file);
                    self.rejected_files.remove(replacement_file);
                    self.mark_synced(file, None);
                }
                None => self.spawn_sync(file, None),
            }
        }
        for (file, fingerprint) in scan.files {
            self.missing_since.remove(&file);
            if self.rejected_files.get(&file).or(self.deployed_files.get(&file)) != Some(&fingerprint) {
                self.spawn_sync(file, Some(fingerprint));
            }
        }
        Ok(())
    }

    fn spawn_sync(&mut self, file: PathBuf, fingerprint: Option<FileFingerprint>) {
        if self.retry_times.contains_key(&file) || !self.syncing_files.insert(file.clone()) {
            return;
        }
        let source = self.source.clone();
        self.sync_jobs.spawn(async move {
            let started_at = Instant::now();
            let result = AssertUnwindSafe(source.sync_file(&file, fingerprint)).catch_unwind().await;
            let result = result.unwrap_or_else(|_| Err(LoadError::Host("the deployment panicked".into())));
            CompletedSync { file, fingerprint, result, duration: started_at.elapsed() }
        });
    }

    async fn apply_sync_results(&mut self, completed_syncs: Vec<CompletedSync>) {
        // Keeps the compiled code loaded until the refresh below.
        let mut new_versions = Vec::new();
        let mut is_state_dirty = false;
        for CompletedSync { file, fingerprint, result, duration } in completed_syncs {
            self.syncing_files.remove(&file);
            match result {
                Err(LoadError::Plugin(error)) => self.mark_rejected(file, fingerprint, &error),
                Err(error) => {
                    tracing::warn!("cannot deploy {file:?} yet: {error}");
                    self.retry_times.insert(file, Instant::now() + duration.min(MAX_RETRY_DELAY));
                    continue;
                }
                Ok(SyncOutcome::ModifiedDuringRead) => {}
                Ok(outcome) => {
                    if let SyncOutcome::Deployed(version) = outcome {
                        new_versions.push(version);
                    }
                    self.mark_synced(file, fingerprint);
                    is_state_dirty = true;
                }
            }
            self.needs_refresh = true;
            // The file may have changed again during the sync.
            self.rescan_trigger.notify_one();
        }
        if self.needs_refresh {
            let result = self.registry.refresh_deployments().await;
            self.needs_refresh = result.inspect_err(|error| tracing::warn!("{error}")).is_err();
            self.precompile_task = Some(spawn_precompilation(self.loader.clone(), self.registry.get_catalog()));
        }
        if is_state_dirty && let Err(error) = self.save_state() {
            tracing::warn!("cannot write {STATE_FILE_NAME}: {error}");
        }
    }

    fn mark_synced(&mut self, file: PathBuf, fingerprint: Option<FileFingerprint>) {
        self.rejected_files.remove(&file);
        self.missing_since.remove(&file);
        self.registry.set_file_problem(&file, None);
        match fingerprint {
            Some(fingerprint) => self.deployed_files.insert(file, fingerprint),
            None => self.deployed_files.remove(&file),
        };
    }

    fn mark_rejected(&mut self, file: PathBuf, fingerprint: Option<FileFingerprint>, error: &anyhow::Error) {
        let directory_name = file.parent().and_then(Path::file_name);
        let tenant = directory_name.map_or(DEFAULT_TENANT.into(), |name| name.to_string_lossy().into());
        let problem =
            LoadProblem { tenant: Some(tenant), subject: file.display().to_string(), message: format!("{error:#}") };
        self.registry.set_file_problem(&file, Some(problem));
        self.rejected_files.extend(fingerprint.map(|fingerprint| (file, fingerprint)));
    }

    fn save_state(&self) -> anyhow::Result<()> {
        let temporary_file = tempfile::NamedTempFile::new_in(&self.paths.data)?;
        std::fs::write(&temporary_file, serde_json::to_vec(&self.deployed_files)?)?;
        temporary_file.persist(self.paths.data.join(STATE_FILE_NAME))?;
        Ok(())
    }
}
