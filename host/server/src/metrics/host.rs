//! Metrics that are read from their source at each scrape: usage, tenant load, budgets and the process.

use std::{
    fmt, fs,
    sync::Arc,
    time::{Duration, SystemTime},
};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeCounterValue, EncodeGaugeValue, NoLabelSet},
    metrics::MetricType,
};
use rustix::process::{Resource, getrlimit};
use warren_host_budget::{get_budget_usage, get_refusal_counts};
use warren_host_core::Registry;
use warren_host_sandbox::{Admission, Usage, UsageMeter};

pub(crate) struct HostCollector {
    registry: Arc<Registry>,
    admission: Arc<Admission>,
    usage_meter: Arc<UsageMeter>,
    start_time: SystemTime,
}

impl fmt::Debug for HostCollector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostCollector").finish_non_exhaustive()
    }
}

impl Collector for HostCollector {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let writer = &mut MetricWriter(encoder);
        self.encode_usage(writer)?;
        self.encode_tenants(writer)?;
        encode_budgets(writer)?;
        self.encode_process(writer)
    }
}

impl HostCollector {
    pub fn new(registry: Arc<Registry>, admission: Arc<Admission>, usage_meter: Arc<UsageMeter>) -> Self {
        Self { registry, admission, usage_meter, start_time: SystemTime::now() }
    }

    fn encode_usage(&self, writer: &mut MetricWriter) -> fmt::Result {
        type Selector = fn(&Usage) -> u64;
        let counts: [(&str, &str, Selector); 6] = [
            ("warren_tasks", "Tasks started.", |usage| usage.tasks),
            ("warren_turns", "Turns run.", |usage| usage.turns),
            ("warren_turn_failures", "Turns that ended in the failed state.", |usage| usage.failures),
            ("warren_input_bytes", "Size of the messages that agents received.", |usage| usage.bytes_in),
            ("warren_output_bytes", "Size of what agents produced.", |usage| usage.bytes_out),
            ("warren_model_tokens", "Tokens used in model calls.", |usage| usage.tokens),
        ];
        let totals = self.usage_meter.get_totals();
        let iter_agents =
            || totals.iter().map(|(tenant, agent, usage)| ([("tenant", &**tenant), ("agent", &**agent)], usage));
        for (name, help, select) in counts {
            writer.write_counters(name, help, iter_agents().map(|(labels, usage)| (labels, select(usage))))?;
        }
        let cpu = iter_agents().map(|(labels, usage)| (labels, micros_to_seconds(usage.cpu_micros)));
        writer.write_counters("warren_guest_cpu_seconds", "CPU time spent in sandboxes.", cpu)
    }

    fn encode_tenants(&self, writer: &mut MetricWriter) -> fmt::Result {
        let catalog = self.registry.get_catalog();
        let loads = self.admission.get_tenant_loads();
        let iter_loads = || loads.iter().map(|load| ([("tenant", &*load.tenant)], load));
        let running = iter_loads().map(|(labels, load)| (labels, load.running));
        writer.write_gauges("warren_running_turns", "Turns in a sandbox, apart from delegated ones.", running)?;
        let queued = iter_loads().map(|(labels, load)| (labels, load.queued));
        writer.write_gauges("warren_queued_turns", "Turns that wait for a sandbox.", queued)?;
        let memory = iter_loads().map(|(labels, load)| (labels, load.memory));
        writer.write_gauges("warren_sandbox_memory_bytes", "Memory that sandboxes hold.", memory)?;
        let agents = catalog.tenants.values().map(|tenant| ([("tenant", &*tenant.name)], tenant.agents.len()));
        writer.write_gauges("warren_agents", "Agents being served.", agents)?;
        writer.write_gauge("warren_sandbox_slots", "Size of the sandbox pool.", Some(self.admission.slot_count()))?;
        writer.write_gauge(
            "warren_load_problems",
            "Files and settings that could not be applied.",
            Some(catalog.problems.len()),
        )?;
        writer.write_gauges(
            "warren_build_info",
            "This host's version.",
            [([("version", env!("CARGO_PKG_VERSION"))], 1)],
        )
    }

    fn encode_process(&self, writer: &mut MetricWriter) -> fmt::Result {
        let statm = fs::read_to_string("/proc/self/statm").unwrap_or_default();
        let pages = statm.split(' ').nth(1).and_then(|resident| resident.parse::<usize>().ok());
        let resident = pages.map(|pages| pages * rustix::param::page_size());
        writer.write_gauge("process_resident_memory_bytes", "Resident memory.", resident)?;
        writer.write_gauge(
            "process_open_fds",
            "Open file descriptors.",
            fs::read_dir("/dev/fd").ok().map(Iterator::count),
        )?;
        writer.write_gauge(
            "process_max_fds",
            "The limit on open file descriptors.",
            getrlimit(Resource::Nofile).current,
        )?;
        let start_time = self.start_time.duration_since(SystemTime::UNIX_EPOCH).ok().map(|since| since.as_secs());
        writer.write_gauge(
            "process_start_time_seconds",
            "When this host started, since the Unix epoch.",
            start_time,
        )?;
        let cpu = Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime));
        let mut counter =
            writer.0.encode_descriptor("process_cpu_seconds", "CPU time used.", None, MetricType::Counter)?;
        counter.encode_counter::<NoLabelSet, _, u64>(&cpu.unwrap_or_default().as_secs_f64(), None)
    }
}

fn encode_budgets(writer: &mut MetricWriter) -> fmt::Result {
    let budgets = get_budget_usage();
    // A gauge is a signed integer, and a capacity may be `u64::MAX`.
    let to_series =
        |resource: &&'static str, value: u64| ([("resource", *resource)], value.min(i64::MAX as u64) as i64);
    let capacities = budgets.iter().map(|(resource, usage)| to_series(resource, usage.capacity));
    writer.write_gauges("warren_budget_capacity", "Capacity of a resource that tenants share.", capacities)?;
    let used = budgets.iter().map(|(resource, usage)| to_series(resource, usage.used));
    writer.write_gauges("warren_budget_used", "Amount of a shared resource that is in use.", used)?;
    let refusals = get_refusal_counts();
    let counts = refusals.iter().map(|entry| ([("resource", entry.resource), ("tenant", &*entry.tenant)], entry.count));
    writer.write_counters("warren_budget_refusals", "Refusals because a tenant's share was in use.", counts)
}

fn micros_to_seconds(micros: u64) -> f64 {
    micros as f64 / 1e6
}

struct MetricWriter<'a>(DescriptorEncoder<'a>);

type Labels<'a, const N: usize> = [(&'a str, &'a str); N];

impl MetricWriter<'_> {
    fn write_counters<'a, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a, N>, impl EncodeCounterValue)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Counter)?;
        series.into_iter().try_for_each(|(labels, value)| {
            family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&value, None)
        })
    }

    fn write_gauges<'a, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a, N>, impl EncodeGaugeValue)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Gauge)?;
        series.into_iter().try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&value))
    }

    /// Omits the metric if the operating system does not provide `value`.
    fn write_gauge(&mut self, name: &str, help: &str, value: Option<impl EncodeGaugeValue>) -> fmt::Result {
        let Some(value) = value else { return Ok(()) };
        self.0.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
    }
}
