//! A Modbus TCP server for a cutter controller that has no DDS and no ROS clock.

mod registers;

use std::future::{Ready, ready};
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use floret_pipeline::Role;
use floret_ros::{Clock, Spinner, Stop, convert};
use futures::StreamExt;
use r2r::QosProfile;
use r2r::floret_interfaces::msg;
use r2r::std_msgs::msg::Bool;
use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpStream};
use tokio_modbus::server::Service;
use tokio_modbus::server::tcp::Server;
use tokio_modbus::{ExceptionCode, Request, Response};

use crate::registers::Registers;

const MOST_CLIENTS: usize = 32;
const PROBE_PERIOD: Duration = Duration::from_secs(2);

#[derive(serde::Deserialize)]
struct Own {
    listen: Option<String>,
    counts_per_m: Option<f64>,
}

fn main() -> ExitCode {
    floret_ros::run(run())
}

async fn run() -> Result<()> {
    let (mut ros, settings) = floret_ros::start("floret_modbus", &["listen", "counts_per_m"])?;
    let Own { listen, counts_per_m } = settings.own()?;
    // Modbus has no passwords, so where it listens is never left to a default.
    let address: SocketAddr = listen.and_then(|text| text.parse().ok()).context(
        "set listen to this computer's address on the PLC's network, with a port, as in -p listen:=192.168.0.10:5020",
    )?;
    ensure!(
        counts_per_m.is_none_or(|counts| (100.0..=1e7).contains(&counts.abs())),
        "counts_per_m must be from 100 to 10 million, or as far below zero if the count falls going forward"
    );
    let listener = TcpListener::bind(address).await.with_context(|| {
        format!("cannot listen on {address}; check that it is this computer's, and that the port is free and over 1023")
    })?;

    let topic = |role: Role| role.topic(&settings.params.topics);
    let clock = Clock::new(&mut ros, settings.use_sim_time)?;
    // A queue of plans would only be old news.
    let mut plans = ros.subscribe::<msg::HarvestPlan>(
        &topic(Role::Plan),
        QosProfile::sensor_data().keep_last(1),
    )?;
    let arming = ros.create_publisher::<Bool>(&topic(Role::Arm), QosProfile::default())?;
    let reports =
        ros.create_publisher::<msg::CutReport>(&topic(Role::Report), QosProfile::default())?;
    let bridge = Bridge { registers: Arc::new(Mutex::new(Registers::new(counts_per_m))), clock };
    let mut stop = Stop::listen()?;
    let _spinner = Spinner::start(ros);
    tracing::info!("serving {} on {}", topic(Role::Plan), listener.local_addr()?);

    let on_connected = |stream: TcpStream, peer| {
        if Arc::strong_count(&bridge.registers) > MOST_CLIENTS {
            tracing::warn!("{peer} is refused: {MOST_CLIENTS} clients are connected already");
            return ready(Ok(None));
        }
        tracing::info!("{peer} has connected");
        ready(Ok(prepare(&stream).ok().map(|()| (bridge.clone(), stream))))
    };
    let server = Server::new(listener);
    let mut serving = std::pin::pin!(
        server.serve(&on_connected, |error| tracing::warn!("a client is dropped: {error}"))
    );
    let mut last_refusal = None;
    loop {
        tokio::select! {
            Some(plan) = plans.next() => {
                let refusal = bridge.refusal(&plan);
                if let Some(why) = refusal.filter(|_| refusal != last_refusal) {
                    tracing::warn!("plans are being ignored: {why}");
                }
                last_refusal = refusal;
                if refusal.is_none() {
                    let (arm, unacknowledged) = bridge.registers().hear(convert::heard(&plan), bridge.clock.now());
                    arm.iter().try_for_each(|data| arming.publish(&Bool { data: *data }))?;
                    unacknowledged.iter().try_for_each(|report| reports.publish(&convert::report(report)))?;
                }
            }
            ended = &mut serving => return ended.context("the Modbus server has stopped"),
            () = stop.requested() => return Ok(()),
        }
    }
}

/// A PLC that loses power closes nothing, so only probes free its place.
fn prepare(stream: &TcpStream) -> std::io::Result<()> {
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, PROBE_PERIOD)?;
    sockopt::set_tcp_keepintvl(stream, PROBE_PERIOD)?;
    stream.set_nodelay(true)
}

#[derive(Clone)]
struct Bridge {
    registers: Arc<Mutex<Registers>>,
    clock: Clock,
}

impl Bridge {
    fn registers(&self) -> MutexGuard<'_, Registers> {
        self.registers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn refusal(&self, plan: &msg::HarvestPlan) -> Option<&'static str> {
        let age_s = self.clock.now().seconds_since(convert::stamp(&plan.header.stamp));
        let lifetime_s =
            convert::stamp(&plan.valid_until).seconds_since(convert::stamp(&plan.header.stamp));
        match (plan.simulated, self.clock.is_simulated()) {
            (true, false) => {
                Some("they are from replayed or simulated time; on a test bench, set use_sim_time")
            }
            (false, true) => Some("they are live, but this bridge has use_sim_time set"),
            _ if age_s.abs() >= lifetime_s => {
                Some("their stamps are not of now; synchronise the computers' clocks")
            }
            _ => None,
        }
    }
}

impl Service for Bridge {
    type Request = Request<'static>;
    type Response = Response;
    type Exception = ExceptionCode;
    type Future = Ready<Result<Response, ExceptionCode>>;

    fn call(&self, request: Request) -> Self::Future {
        let (mut registers, now) = (self.registers(), self.clock.now());
        ready(match request {
            Request::ReadInputRegisters(first, count) => {
                registers.read(first, count, now).map(Response::ReadInputRegisters)
            }
            Request::ReadHoldingRegisters(first, count) => {
                registers.read(first, count, now).map(Response::ReadHoldingRegisters)
            }
            Request::WriteSingleRegister(address, word) => registers
                .write(address, &[word], now)
                .map(|()| Response::WriteSingleRegister(address, word)),
            Request::WriteMultipleRegisters(first, words) => (registers.write(first, &words, now))
                .map(|()| Response::WriteMultipleRegisters(first, words.len() as u16)),
            Request::ReadWriteMultipleRegisters(read_first, count, first, words) => (registers
                .write(first, &words, now))
            .and_then(|()| registers.read(read_first, count, now))
            .map(Response::ReadWriteMultipleRegisters),
            _ => Err(ExceptionCode::IllegalFunction),
        })
    }
}
