//! The standard parameter services and events, and `~/save`.
//!
//! r2r's own have no ranges and no events, and cannot wait for a model to load.

mod saving;
mod wire;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use floret_core::params::{Change, Params, Value};
use floret_pipeline::Retuning;
use floret_ros::{Clock, convert};
use futures::StreamExt;
use r2r::rcl_interfaces::msg::{
    ListParametersResult, Parameter, ParameterEvent, SetParametersResult,
};
use r2r::rcl_interfaces::srv::{
    DescribeParameters, GetParameterTypes, GetParameters, ListParameters, SetParameters,
    SetParametersAtomically,
};
use r2r::std_srvs::srv::Trigger;
use r2r::{Publisher, QosProfile, WrappedServiceTypeSupport};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_blocking;

use self::wire::USE_SIM_TIME;
use crate::services::{path_or_why, requests, respond};

/// The node applies it between frames, and says whether it did.
pub type Proposal = (Retuning, oneshot::Sender<Result<()>>);

#[derive(Clone)]
struct Book {
    params: watch::Sender<Params>,
    clock: Clock,
}

struct Keeper {
    book: Book,
    proposals: mpsc::Sender<Proposal>,
    events: Publisher<ParameterEvent>,
    /// The names of those that have been changed.
    tuned: BTreeSet<String>,
}

pub fn serve(
    ros: &mut r2r::Node,
    params: &Params,
    clock: Clock,
) -> Result<mpsc::Receiver<Proposal>> {
    let book = Book { params: watch::Sender::new(params.clone()), clock };
    answer::<ListParameters::Service>(ros, "list_parameters", &book, Book::list)?;
    answer::<GetParameters::Service>(ros, "get_parameters", &book, |book, request| {
        GetParameters::Response {
            values: request.names.iter().map(|name| book.get(name).value).collect(),
        }
    })?;
    answer::<GetParameterTypes::Service>(ros, "get_parameter_types", &book, |book, request| {
        GetParameterTypes::Response {
            types: request.names.iter().map(|name| book.get(name).value.type_).collect(),
        }
    })?;
    answer::<DescribeParameters::Service>(ros, "describe_parameters", &book, |_, request| {
        DescribeParameters::Response {
            descriptors: request.names.iter().map(|name| wire::describe(name)).collect(),
        }
    })?;

    let mut each = requests::<SetParameters::Service>(ros, "set_parameters")?;
    let mut together =
        requests::<SetParametersAtomically::Service>(ros, "set_parameters_atomically")?;
    let mut saves = requests::<Trigger::Service>(ros, "save")?;
    let (proposals, proposed) = mpsc::channel(1);
    let mut keeper = Keeper {
        book,
        proposals,
        tuned: BTreeSet::new(),
        events: ros.create_publisher("/parameter_events", QosProfile::parameter_events())?,
    };
    keeper.announce(keeper.book.values().into_iter().map(wire::write).collect(), Vec::new());
    // One at a time, so that each is judged against the result of the last.
    tokio::spawn(async move {
        loop {
            tokio::select! {
                Some(request) = each.next() => {
                    let results = keeper.set_each(&request.message.parameters).await;
                    respond(request, SetParameters::Response { results });
                }
                Some(request) = together.next() => {
                    let result = keeper.set(&request.message.parameters).await;
                    respond(request, SetParametersAtomically::Response { result });
                }
                Some(request) = saves.next() => {
                    let (params, tuned) = (keeper.book.params.borrow().clone(), keeper.tuned.clone());
                    let saved = spawn_blocking(move || saving::save(&params, tuned)).await;
                    respond(request, path_or_why(saved.unwrap_or_else(|error| Err(error.into()))));
                }
                else => break,
            }
        }
    });
    Ok(proposed)
}

impl Book {
    fn values(&self) -> Vec<Change> {
        let own = (USE_SIM_TIME.into(), Value::Flag(self.clock.is_simulated()));
        self.params.borrow().as_changes().chain([own]).collect()
    }

    fn get(&self, name: &str) -> Parameter {
        wire::write(
            self.values()
                .into_iter()
                .find(|(own, _)| own == name)
                .unwrap_or((name.into(), Value::Unset)),
        )
    }

    fn list(
        &self,
        ListParameters::Request { prefixes, depth }: &ListParameters::Request,
    ) -> ListParameters::Response {
        let is_within = |rest: &str| *depth == 0 || (rest.matches('.').count() as u64) < *depth;
        let is_under = |name: &str, prefix: &str| {
            name == prefix || name.strip_prefix(&format!("{prefix}.")).is_some_and(is_within)
        };
        let mut names: Vec<String> = self.values().into_iter().map(|(name, _)| name).collect();
        names.retain(|name| match prefixes.is_empty() {
            true => is_within(name),
            false => prefixes.iter().any(|prefix| is_under(name, prefix)),
        });
        let mut prefixes: Vec<String> =
            names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0.into())).collect();
        prefixes.dedup();
        ListParameters::Response { result: ListParametersResult { names, prefixes } }
    }
}

impl Keeper {
    /// They are tried together first, so that a file which moves both ends of a band loads in any order.
    async fn set_each(&mut self, parameters: &[Parameter]) -> Vec<SetParametersResult> {
        if parameters.len() > 1 && self.try_set(parameters).await.is_ok() {
            return vec![
                SetParametersResult { successful: true, reason: String::new() };
                parameters.len()
            ];
        }
        let mut results = Vec::new();
        for one in parameters.chunks(1) {
            results.push(self.set(one).await);
        }
        results
    }

    async fn set(&mut self, parameters: &[Parameter]) -> SetParametersResult {
        let reason = self.try_set(parameters).await.err().map(|error| format!("{error:#}"));
        reason.iter().for_each(|reason| tracing::warn!("not set: {reason}"));
        SetParametersResult { successful: reason.is_none(), reason: reason.unwrap_or_default() }
    }

    async fn try_set(&mut self, parameters: &[Parameter]) -> Result<()> {
        let mut asked = parameters.iter().map(wire::read).collect::<Result<Vec<_>>>()?;
        let same_clock = Value::Flag(self.book.clock.is_simulated());
        ensure!(
            asked
                .extract_if(.., |(name, _)| name == USE_SIM_TIME)
                .all(|(_, value)| value == same_clock),
            "{USE_SIM_TIME} is read only at start-up; start the node again with it set"
        );
        let before = self.book.params.borrow().clone();
        let retuning = spawn_blocking(move || Retuning::prepare(&before, asked)).await??;
        let (params, changes, (verdict, heard)) =
            (retuning.params.clone(), retuning.changes.clone(), oneshot::channel());
        self.proposals.send((retuning, verdict)).await.ok().context("the node is stopping")?;
        heard.await??;
        self.book.params.send_replace(params);
        self.tuned.extend(changes.iter().map(|(name, _)| name.clone()));
        changes.iter().for_each(|(name, value)| tracing::info!("{name} is now {value}"));
        if !changes.is_empty() {
            self.announce(Vec::new(), changes.into_iter().map(wire::write).collect());
        }
        Ok(())
    }

    fn announce(&self, new_parameters: Vec<Parameter>, changed_parameters: Vec<Parameter>) {
        let (stamp, node) =
            (convert::time(self.book.clock.now()), self.book.params.borrow().topics.node.clone());
        let event = ParameterEvent {
            stamp,
            node,
            new_parameters,
            changed_parameters,
            deleted_parameters: Vec::new(),
        };
        self.events
            .publish(&event)
            .unwrap_or_else(|error| tracing::error!("/parameter_events: {error}"));
    }
}

/// These never wait for a change that is under way.
fn answer<S: WrappedServiceTypeSupport + 'static>(
    ros: &mut r2r::Node,
    name: &str,
    book: &Book,
    reply: fn(&Book, &S::Request) -> S::Response,
) -> Result<()> {
    let book = book.clone();
    tokio::spawn(requests::<S>(ros, name)?.for_each(move |request| {
        let response = reply(&book, &request.message);
        respond(request, response);
        std::future::ready(())
    }));
    Ok(())
}
