//! Parses the paths of the HTTP+JSON binding.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use warren_host_a2a::{self as a2a, ErrorKind, Id};

/// The first id is a task's, and the second a push config's.
pub(super) enum Resource {
    Send,
    Stream,
    Tasks,
    Task(Id),
    Cancel(Id),
    Subscribe(Id),
    PushConfigs(Id),
    PushConfig(Id, Id),
    ExtendedCard,
}

impl Resource {
    fn from_route(route: &str) -> Option<Self> {
        let mut segments = route.split('/').skip(1).map(decode_segment);
        let root = segments.next()?;
        let [task_id, collection, config_id] = std::array::from_fn(|_| segments.next());
        let resource = match (&*root, task_id.as_deref(), collection.as_deref(), config_id.as_deref()) {
            ("message:send", None, ..) => Self::Send,
            ("message:stream", None, ..) => Self::Stream,
            ("extendedAgentCard", None, ..) => Self::ExtendedCard,
            ("tasks", None, ..) => Self::Tasks,
            ("tasks", Some(segment), None, _) => match segment.rsplit_once(':') {
                Some((task_id, "cancel")) => Self::Cancel(task_id.into()),
                Some((task_id, "subscribe")) => Self::Subscribe(task_id.into()),
                _ => Self::Task(segment.into()),
            },
            ("tasks", Some(task_id), Some("pushNotificationConfigs"), None) => Self::PushConfigs(task_id.into()),
            ("tasks", Some(task_id), Some("pushNotificationConfigs"), Some(config_id)) => {
                Self::PushConfig(task_id.into(), config_id.into())
            }
            _ => return None,
        };
        segments.next().is_none().then_some(resource)
    }

    /// Returns the value of the `Allow` header.
    pub fn get_allowed_methods(&self) -> &'static str {
        match self {
            Self::Send | Self::Stream | Self::Cancel(_) => "POST",
            Self::Tasks | Self::Task(_) | Self::ExtendedCard => "GET",
            Self::Subscribe(_) | Self::PushConfigs(_) => "GET, POST",
            Self::PushConfig(..) => "GET, DELETE",
        }
    }
}

fn decode_segment(segment: &str) -> Cow<'_, str> {
    percent_decode_str(segment).decode_utf8_lossy()
}

/// Returns the resource and the `tenant` field, which is empty unless the route starts with a tenant segment.
pub(super) fn parse_route(route: &str) -> a2a::Result<(Resource, Cow<'_, str>)> {
    if let Some(resource) = Resource::from_route(route) {
        return Ok((resource, Cow::default()));
    }
    let (tenant, remainder) = route.strip_prefix('/').and_then(|route| Some(route.split_at(route.find('/')?))).unzip();
    match (tenant, remainder.and_then(Resource::from_route)) {
        (Some("v1"), _) => Err(ErrorKind::MethodNotFound.with_message("A2A 0.3 is served over JSON-RPC only")),
        (Some(tenant), Some(resource)) => Ok((resource, decode_segment(tenant))),
        _ => Err(ErrorKind::MethodNotFound.with_message(format_args!("there is no route {route}"))),
    }
}
