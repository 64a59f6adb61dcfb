//! What all of the node's services do alike.

use std::path::PathBuf;

use anyhow::Result;
use futures::Stream;
use r2r::std_srvs::srv::Trigger;
use r2r::{QosProfile, ServiceRequest, WrappedServiceTypeSupport};

pub fn path_or_why(answer: Result<PathBuf>) -> Trigger::Response {
    let success = answer.is_ok();
    Trigger::Response {
        success,
        message: answer
            .map_or_else(|error| format!("{error:#}"), |path| path.display().to_string()),
    }
}

pub fn requests<S: WrappedServiceTypeSupport + 'static>(
    ros: &mut r2r::Node,
    name: &str,
) -> Result<impl Stream<Item = ServiceRequest<S>> + Unpin + use<S>> {
    Ok(ros.create_service::<S>(&format!("~/{name}"), QosProfile::services_default())?)
}

pub fn respond<S: WrappedServiceTypeSupport + 'static>(
    request: ServiceRequest<S>,
    response: S::Response,
) {
    request
        .respond(response)
        .unwrap_or_else(|error| tracing::error!("a service could not answer: {error}"));
}
