//! `warren route`: explains the routing decision for a plugin directory, without a running host.

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Context as _;
use warren_host_config::{Config, DEFAULT_TENANT};
use warren_host_core::{
    RankedSkill, RankingMethod, RerankExplanation, Route, RouteExplanation, RouteQuery, RoutingModels, RoutingRule,
};

use super::{message::MessageOptions, printer::sanitize_text};
use crate::{serve, wiring::PluginServices};

const MAX_PRINTED_TERMS: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  warren route agents \"book me a flight\"")]
pub struct RouteOptions {
    /// The plugin directory, as for `warren serve`
    dir: PathBuf,
    #[command(flatten)]
    message: MessageOptions,
    /// The tenant whose endpoint receives the message
    #[arg(long, value_name = "NAME", default_value = DEFAULT_TENANT)]
    tenant: String,
    /// Address one agent instead
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A scope that the caller has
    #[arg(long)]
    scope: Vec<String>,
    /// The config file [default: DIR/warren.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The cache directory for compiled plugins [default: the cache in DIR/.warren, if there is one]
    #[arg(long, value_name = "DIR", env = "WARREN_CACHE")]
    cache: Option<PathBuf>,
    /// Print the decision and the ranking as JSON
    #[arg(long)]
    json: bool,
}

pub async fn explain_route(options: RouteOptions) -> anyhow::Result<()> {
    let request = options.message.into_request()?;
    // A temporary store, so that a host that is serving the directory is unaffected.
    let temporary_directory = tempfile::tempdir()?;
    let cache = options
        .cache
        .or(Some(options.dir.join(serve::DEFAULT_DATA_DIRECTORY).join("cache")).filter(|cache| cache.is_dir()));
    let data = Some(temporary_directory.path().to_owned());
    let paths = serve::ServeOptions { dir: options.dir, listen: String::new(), data, config: options.config, cache }
        .resolve_paths()?;
    let mut config = Config::load(&paths.config)?;
    config.server.store = None;
    let services = PluginServices::open(Arc::new(config), &paths.data, &paths.cache).await?;
    services.load_directory(paths).await?;

    let catalog = services.registry.get_catalog();
    catalog
        .problems
        .iter()
        .for_each(|problem| eprintln!("warning: {}: {}", problem.subject, sanitize_text(&problem.message)));
    let tenant = catalog.tenants.get(options.tenant.as_str()).with_context(|| {
        let tenant_names = Vec::from_iter(catalog.tenants.keys().map(|name| &**name)).join(", ");
        format!("there is no tenant {:?}; the tenants are: {tenant_names}", options.tenant)
    })?;
    let query = RouteQuery {
        message: &request.message,
        request_metadata: request.metadata.as_ref(),
        agent: options.agent.as_deref(),
        scopes: &options.scope,
        tenant: &tenant.name,
        config: &catalog.config,
        models: &RoutingModels::without_store(services.models.clone()),
    };
    let explanation = tenant.explain_route(query, async { Ok(None) }).await?;
    if catalog.config.routing.model.is_some() && explanation.method == RankingMethod::Lexical {
        eprintln!("warning: the routing model returned no ranking, so this ranking is lexical");
    }
    let mut output = io::stdout().lock();
    Ok(if options.json {
        writeln!(output, "{}", serde_json::to_string(&explanation)?)
    } else {
        print_explanation(&mut output, &explanation)
    }?)
}

fn print_explanation(
    output: &mut impl Write,
    RouteExplanation { route, method, ranking, rerank }: &RouteExplanation,
) -> io::Result<()> {
    match route {
        Route::Unmatched { explanation } => writeln!(output, "Rejected. {explanation}")?,
        Route::Matched { agent, skill, rule } => {
            let reason = match rule {
                RoutingRule::Named => "the message names this skill",
                RoutingRule::Addressed => "the message is addressed to this agent",
                RoutingRule::OnlyAgent => "it is the only agent",
                RoutingRule::Ranked if *method == RankingMethod::Embedding => "it is the best match, by meaning",
                RoutingRule::Ranked => "it is the best match, by words",
                RoutingRule::Reranked => "the rerank model chose it among close matches",
                RoutingRule::LastAgent => "this agent was used last in the context",
                RoutingRule::DefaultAgent => "no skill matches well, and this is the default agent",
            };
            writeln!(output, "{agent}/{skill}: {reason}")?;
        }
    }
    if let Some(RerankExplanation { model, candidates, choice, failure }) = rerank {
        let outcome = match failure {
            Some(reason) => format!("{reason}, so the ranking decided"),
            None => format!("it chose {}", choice.as_deref().unwrap_or("none")),
        };
        writeln!(output, "Reranked {} with the model {model}: {outcome}", candidates.join(", "))?;
    }
    let format_name = |candidate: &RankedSkill| format!("{}/{}", candidate.agent, candidate.skill);
    let Some(width) = ranking.iter().map(|candidate| format_name(candidate).chars().count().max("SKILL".len())).max()
    else {
        return Ok(());
    };
    writeln!(output, "\n{:width$}  SCORE  MATCH   WHY", "SKILL")?;
    for candidate in ranking {
        let terms = candidate.reasons.iter().take(MAX_PRINTED_TERMS).map(|reason| {
            let fields = Vec::from_iter(reason.fields.iter().map(|field| format!("{field:?}").to_lowercase()));
            format!("{:?} {:.2} ({})", reason.term, reason.score, fields.join(", "))
        });
        let reasons =
            candidate.excluded.map_or_else(|| Vec::from_iter(terms).join(", "), |cause| format!("excluded: {cause}"));
        let strength = match candidate.strong {
            true => "strong",
            false if candidate.score > 0.0 => "weak",
            false => "none",
        };
        writeln!(
            output,
            "{}",
            format!("{:width$}  {:5.2}  {strength:6}  {reasons}", format_name(candidate), candidate.score).trim_end()
        )?;
    }
    Ok(())
}
