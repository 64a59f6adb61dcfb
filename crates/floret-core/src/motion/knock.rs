//! Notices a camera that has been turned on its mount.
//!
//! The knock itself shows as a sudden turn that the wheels did not make. Afterwards the crop runs
//! askew through the picture, unless the camera only rolled about the direction of travel.

use std::collections::VecDeque;

use nalgebra::{Vector2, Vector3};
use serde::{Deserialize, Serialize};

use super::Fix;
use crate::time::Timestamp;

/// Bumps shake a camera by a degree or two, and no machine rolls this far this quickly in a row.
const JOLT_DEG: f64 = 5.0;
const JOLT_S: f64 = 0.5;
/// A machine crabs by a few degrees on a side slope.
const ASKEW_DEG: f64 = 7.0;
/// Within this, the camera is back in place.
const STRAIGHT_DEG: f64 = 4.0;
/// The direction of travel is taken over several legs, each far longer than the shake.
const LEG_M: f64 = 0.05;
const LEGS: usize = 4;

/// What the pictures show and the wheels do not, in the machine's frame.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Discrepancy {
    pub turn_rad: Vector3<f64>,
    /// x is the pictures' whole forward distance.
    pub travel_m: Vector3<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct MountWatch {
    /// The pictures' reference frame, and what had gathered since it by the last look.
    last: Option<(Timestamp, Discrepancy)>,
    /// Each step of the last moments, with the fix before it.
    turns_rad: VecDeque<(Fix, Vector3<f64>)>,
    /// When a jolt that is still being measured began.
    jolt: Option<Timestamp>,
    /// The sum of the jolts so far.
    turned_rad: Vector3<f64>,
    /// The last is still being driven.
    legs_m: VecDeque<(Fix, Vector3<f64>)>,
    is_askew: bool,
}

impl MountWatch {
    pub fn is_knocked(&self) -> bool {
        self.jolt.is_some() || self.is_askew || self.turned_rad != Vector3::zeros()
    }

    /// For when the fixes that it holds can no longer be carried on from.
    pub fn interrupt(&mut self) {
        self.last = None;
        self.legs_m.clear();
        if self.jolt.is_none() {
            self.turns_rad.clear();
        }
    }

    /// `whole` has gathered from the frame at `since` to the one at `stamp`, and `before` is the
    /// fix that this one follows. If the knock is news, this gives a fix from before it.
    pub fn weigh(
        &mut self,
        since: Timestamp,
        stamp: Timestamp,
        whole: Discrepancy,
        before: Fix,
    ) -> Option<Fix> {
        let was_knocked = self.is_knocked();
        let earlier = self.last.replace((since, whole)).filter(|(then, _)| *then == since);
        let earlier = earlier.map(|(_, earlier)| earlier).unwrap_or_default();
        let jolted = self.add_turn(whole.turn_rad - earlier.turn_rad, stamp, before);
        let askew = self.add_travel(whole.travel_m - earlier.travel_m, before);
        jolted.or(askew).filter(|_| !was_knocked)
    }

    fn add_turn(&mut self, turn_rad: Vector3<f64>, stamp: Timestamp, before: Fix) -> Option<Fix> {
        let is_old = |(fix, _): &(Fix, _)| stamp.seconds_since(fix.stamp) > JOLT_S;
        while self.jolt.is_none() && self.turns_rad.front().is_some_and(is_old) {
            self.turns_rad.pop_front();
        }
        self.turns_rad.push_back((before, turn_rad));
        let sum_rad: Vector3<f64> = self.turns_rad.iter().map(|(_, turn_rad)| turn_rad).sum();
        match self.jolt {
            None if sum_rad.norm() > JOLT_DEG.to_radians() => {
                self.jolt = Some(stamp);
                return self.turns_rad.front().map(|(fix, _)| *fix);
            }
            Some(began) if stamp.seconds_since(began) > JOLT_S => {
                self.jolt = None;
                self.turns_rad.clear();
                self.legs_m.clear();
                let was_turned = self.turned_rad != Vector3::zeros();
                self.settle(self.turned_rad + sum_rad);
                // Whoever puts it back has stopped to do so, and should not have to drive to show it.
                self.is_askew &= !was_turned || self.turned_rad != Vector3::zeros();
            }
            _ => {}
        }
        None
    }

    fn add_travel(&mut self, travel_m: Vector3<f64>, before: Fix) -> Option<Fix> {
        if self.legs_m.back().is_none_or(|(_, leg_m)| leg_m.norm() >= LEG_M) {
            self.legs_m.push_back((before, Vector3::zeros()));
        }
        let (_, leg_m) = self.legs_m.back_mut()?;
        *leg_m += travel_m;
        if leg_m.norm() < LEG_M {
            return None;
        }
        if leg_m.z.abs() > leg_m.xy().norm() {
            self.legs_m.clear(); // the implement is being raised or lowered
        }
        // Twice as many are kept, since the first askew legs are outvoted by those before them.
        if self.legs_m.len() > 2 * LEGS {
            self.legs_m.pop_front();
        }
        let latest = self.legs_m.range(self.legs_m.len().checked_sub(LEGS)?..);
        let (along_m, across_m) = latest.fold((0.0, Vector2::zeros()), |sums, (_, leg_m)| {
            (sums.0 + leg_m.x.abs(), sums.1 + leg_m.yz() * leg_m.x.signum())
        });
        let askew_deg = across_m.norm().atan2(along_m).to_degrees();
        // That shows the camera to be in place, but for any roll.
        if askew_deg < STRAIGHT_DEG && self.jolt.is_none() {
            self.is_askew = false;
            self.settle(Vector3::x() * self.turned_rad.x);
        }
        self.is_askew |= askew_deg > ASKEW_DEG;
        self.legs_m.front().map(|(fix, _)| *fix).filter(|_| self.is_askew)
    }

    fn settle(&mut self, turned_rad: Vector3<f64>) {
        let is_back = turned_rad.norm() < STRAIGHT_DEG.to_radians();
        self.turned_rad = if is_back { Vector3::zeros() } else { turned_rad };
    }
}
