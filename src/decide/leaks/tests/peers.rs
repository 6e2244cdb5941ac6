//! The rules that people write with Prometheus' `predict_linear`.

use super::workloads::STEP;

/// `predict_linear(usage[window], horizon) >= ceiling`, with `for: 1h`. The spans are in hours.
#[derive(Clone, Copy, Debug)]
pub struct PredictLinear {
    pub window: f64,
    pub horizon: f64,
}

impl PredictLinear {
    pub const USUAL: [Self; 4] = [
        Self { window: 1.0, horizon: 4.0 },
        Self { window: 6.0, horizon: 24.0 },
        Self { window: 6.0, horizon: 96.0 },
        Self { window: 24.0, horizon: 168.0 },
    ];

    pub fn name(self) -> String {
        format!("`predict_linear` over {} h, {} h ahead", self.window, self.horizon)
    }

    /// Whether it has held for an hour. `readings` are shares of the ceiling.
    pub fn fires(self, readings: &[f64]) -> bool {
        let an_hour = (1.0 / STEP).round() as usize;
        (0..=an_hour).all(|ago| {
            let then = &readings[..readings.len().saturating_sub(ago)];
            self.predict(then).is_some_and(|value| value >= 1.0)
        })
    }

    /// Least squares, as in Prometheus.
    pub fn predict(self, readings: &[f64]) -> Option<f64> {
        let in_window = (self.window / STEP).round() as usize;
        let window = &readings[readings.len().saturating_sub(in_window)..];
        let count = Some(window.len() as f64).filter(|count| *count >= 2.0)?;
        let (middle, mut sum, mut moment) = ((count - 1.0) / 2.0, 0.0, 0.0);
        for (index, value) in window.iter().enumerate() {
            sum += value;
            moment += (index as f64 - middle) * value;
        }
        let per_step = moment / (count * (count * count - 1.0) / 12.0);
        Some(sum / count + per_step * (middle + self.horizon / STEP))
    }
}
