//! The register map, which `docs/modbus.md` sets out. Of two words, the high one comes first.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use floret_core::cutter::{CutReport, Outcome};
use floret_core::plan::{HarvestPlan, Target};
use floret_core::time::Timestamp;
use tokio_modbus::ExceptionCode::{self, IllegalDataAddress, IllegalDataValue};

const MAP_VERSION: u16 = 1;
const HEADER_WORDS: usize = 16;
/// With the header, they fit one request, and so are read as of one instant.
const SLOTS: usize = 8;
const SLOT_WORDS: usize = 12;
const MOST_WORDS_A_READ: usize = 125;

/// What the PLC writes starts here. The ranges are counted from it.
const FIRST_WRITABLE: usize = 200;
const COMMAND: usize = 0;
const ENCODER: Range<usize> = 1..3;
const REPORT: Range<usize> = 3..8;
const ARM: u16 = 1;
const DISARM: u16 = 2;

/// A count that is older than this is not used.
const ENCODER_LIFETIME_S: f64 = 0.2;
/// A request to arm that the node has not taken up by then is dropped, so that it cannot arm much later.
const ARMING_S: f64 = 1.0;
const REMEMBERED: usize = 64;

#[derive(Default)]
pub struct Registers {
    counts_per_m: Option<f64>,
    plan: Option<HarvestPlan>,
    watchdog: u16,
    /// The PLC is given only the low half of a run id.
    run_ids: VecDeque<u64>,
    written: [u16; REPORT.end],
    /// Whether the PLC has been seen to write another command than to arm. At start-up it has not.
    may_arm: bool,
    /// What was asked for, and when.
    arming: Option<(bool, Timestamp)>,
    encoder_written: Option<Timestamp>,
    /// By head id: what the encoder will read when that head is at its knife.
    counts: BTreeMap<u64, u32>,
    unacknowledged: VecDeque<CutReport>,
    acknowledged: Option<CutReport>,
}

impl Registers {
    pub fn new(counts_per_m: Option<f64>) -> Self {
        Self { counts_per_m, ..Self::default() }
    }

    /// Gives what must be sent to the node: a request to arm or disarm, and reports.
    pub fn hear(&mut self, plan: HarvestPlan, now: Timestamp) -> (Option<bool>, Vec<CutReport>) {
        self.watchdog = self.watchdog.wrapping_add(1);
        if plan.run_id != self.plan.as_ref().and_then(|earlier| earlier.run_id) {
            self.counts.clear();
            plan.run_id.into_iter().for_each(|run_id| remember(&mut self.run_ids, run_id));
        }
        self.counts
            .retain(|head_id, _| plan.targets.iter().any(|target| target.head_id == *head_id));
        let is_heard = |report: &CutReport| plan.acknowledged.contains(report);
        self.acknowledged =
            self.unacknowledged.iter().copied().rfind(is_heard).or(self.acknowledged);
        self.unacknowledged.retain(|report| !is_heard(report));
        self.arming = self.arming.filter(|(armed, asked)| {
            *armed != plan.run_id.is_some() && (!armed || now.seconds_since(*asked) < ARMING_S)
        });
        self.plan = Some(plan);
        (self.arming.map(|(armed, _)| armed), self.unacknowledged.iter().copied().collect())
    }

    pub fn read(&self, first: u16, count: u16, now: Timestamp) -> Result<Vec<u16>, ExceptionCode> {
        let (first, count) = (usize::from(first), usize::from(count));
        if !(1..=MOST_WORDS_A_READ).contains(&count) {
            return Err(IllegalDataValue);
        }
        let (words, first) = match first.checked_sub(FIRST_WRITABLE) {
            Some(offset) => (self.written.to_vec(), offset),
            None => (self.served(now), first),
        };
        words.get(first..first + count).map(Vec::from).ok_or(IllegalDataAddress)
    }

    /// All of it or none.
    pub fn write(
        &mut self,
        first: u16,
        words: &[u16],
        now: Timestamp,
    ) -> Result<(), ExceptionCode> {
        let first = usize::from(first).checked_sub(FIRST_WRITABLE).ok_or(IllegalDataAddress)?;
        let range = first..first + words.len();
        // Half of a count or of a report would be wrong until the other half came.
        let is_edge = |at: usize| [COMMAND, ENCODER.start, REPORT.start, REPORT.end].contains(&at);
        if !is_edge(range.start) || !is_edge(range.end) {
            return Err(IllegalDataAddress);
        }
        let mut written = self.written;
        written[range.clone()].copy_from_slice(words);
        let [command, .., run_high, run_low, head_high, head_low, outcome] = written;
        if command > DISARM || outcome > Outcome::Refused as u16 {
            return Err(IllegalDataValue);
        }
        let before = std::mem::replace(&mut self.written, written);

        // A PLC writes the same words on every scan. That must not arm a node that someone has disarmed.
        if range.contains(&COMMAND) {
            match (command, std::mem::replace(&mut self.may_arm, command != ARM)) {
                (ARM, true) => self.arming = Some((true, now)),
                (DISARM, _) => self.arming = Some((false, now)),
                _ => {}
            }
        }
        if range.contains(&ENCODER.start) {
            self.follow_encoder(joined(written[ENCODER.start], written[ENCODER.start + 1]), now);
        }
        if let Some(outcome) =
            Outcome::from_repr(outcome as u8).filter(|_| before[REPORT] != written[REPORT])
        {
            let run = joined(run_high, run_low);
            let run_id =
                self.run_ids.iter().copied().rfind(|id| *id as u32 == run).unwrap_or(run.into());
            let head_id = joined(head_high, head_low).into();
            remember(&mut self.unacknowledged, CutReport { run_id, head_id, outcome });
        }
        Ok(())
    }

    fn follow_encoder(&mut self, count: u32, now: Timestamp) {
        self.encoder_written = Some(now);
        let live = self.plan.as_ref().filter(|plan| now < plan.valid_until());
        let Some((plan, counts_per_m)) = live.zip(self.counts_per_m) else { return };
        for target in &plan.targets {
            let to_go = (to_go_m(target, plan, now) * counts_per_m).round() as i32;
            self.counts.insert(target.head_id, count.wrapping_add_signed(to_go));
        }
    }

    fn served(&self, now: Timestamp) -> Vec<u16> {
        let mut words = vec![0; HEADER_WORDS + SLOTS * SLOT_WORDS];
        (words[0], words[1]) = (MAP_VERSION, self.watchdog);
        if let Some(report) = self.acknowledged {
            words[10..14].copy_from_slice(
                [split(report.run_id as u32), split(report.head_id as u32)].as_flattened(),
            );
        }
        let Some(plan) = self.plan.as_ref().filter(|plan| now < plan.valid_until()) else {
            return words;
        };
        let has_encoder = self.counts_per_m.is_some()
            && self
                .encoder_written
                .is_some_and(|then| now.seconds_since(then) < ENCODER_LIFETIME_S);
        let faults = plan.faults.iter().fold(0, |bits, fault| bits | 1 << fault.kind as u32);
        words[2] = bits([true, plan.run_id.is_some(), has_encoder]);
        words[3] = plan.targets.len().min(SLOTS) as u16;
        words[4..6].copy_from_slice(&split(plan.run_id.unwrap_or(0) as u32));
        words[6..8].copy_from_slice(&split(faults));
        (words[8], words[9]) =
            (millimetres(plan.speed_m_per_s), millimetres(plan.advised_speed_m_per_s));
        for (slot, target) in
            words[HEADER_WORDS..].as_chunks_mut::<SLOT_WORDS>().0.iter_mut().zip(&plan.targets)
        {
            let count =
                self.counts.get(&target.head_id).filter(|_| has_encoder && target.is_located);
            let ([head_high, head_low], [count_high, count_low]) =
                (split(target.head_id as u32), split(count.copied().unwrap_or(0)));
            slot.copy_from_slice(&[
                head_high,
                head_low,
                count_high,
                count_low,
                bits([target.is_committed, target.is_located, count.is_some()]),
                target.arm as u16,
                millimetres(to_go_m(target, plan, now)),
                millimetres(target.crown_machine.y),
                millimetres(target.crown_machine.z),
                millimetres(target.cut_height_m),
                millimetres(target.size.diameter_m),
                target.mass_g.round() as u16,
            ]);
        }
        words
    }
}

/// Carried on from the plan's stamp.
fn to_go_m(target: &Target, plan: &HarvestPlan, now: Timestamp) -> f64 {
    target.to_go_m - plan.speed_m_per_s * now.seconds_since(plan.stamp)
}

fn remember<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == REMEMBERED {
        queue.pop_front();
    }
    queue.push_back(item);
}

/// Signed, and held at the ends of its range.
fn millimetres(metres: f64) -> u16 {
    ((metres * 1e3).round() as i16).cast_unsigned()
}

fn bits(flags: [bool; 3]) -> u16 {
    flags.iter().zip(0..).map(|(flag, bit)| u16::from(*flag) << bit).sum()
}

fn split(value: u32) -> [u16; 2] {
    [(value >> 16) as u16, value as u16]
}

fn joined(high: u16, low: u16) -> u32 {
    u32::from(high) << 16 | u32::from(low)
}
