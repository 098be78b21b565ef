//! A tenant's side of the network: round trips, and the waits between attempts.
//!
//! Each draw follows from the request's key and its retries so far, so the cluster's timing changes none of them.

use rand::RngExt;
use rand_distr::LogNormal;

use crate::cluster::in_flight::RoundTrip;
use crate::metrics::Refusal;
use crate::random::{Stream, combine, lognormal};
use crate::scenario::Client;
use crate::units::Time;

/// TCP and TLS 1.3 take a round trip each.
const HANDSHAKE_TRIPS: f64 = 2.0;

pub(super) struct Connection {
    settings: Client,
    /// A round trip as a multiple of the mean, unless trips take no time.
    jitter: Option<LogNormal<f64>>,
}

impl Connection {
    pub(super) fn new(settings: Client) -> Self {
        let jitter = (settings.rtt > Time::ZERO).then(|| lognormal(1.0, settings.jitter.secs() / settings.rtt.secs()));
        Self { settings, jitter }
    }

    #[inline]
    pub(super) fn timeout(&self) -> Option<Time> {
        self.settings.timeout
    }

    #[inline]
    pub(super) fn is_streamed(&self) -> bool {
        self.settings.streaming
    }

    #[inline]
    pub(super) fn round_trip(&self, key: u64, retries: u32) -> RoundTrip {
        let Some(jitter) = self.jitter else { return RoundTrip::default() };
        let mut rng = Stream::Network.of(combine(key, retries.into()));
        let seconds = self.settings.rtt.secs() * rng.sample(jitter);
        let handshake = if rng.random_bool(self.settings.new_connections.0) { HANDSHAKE_TRIPS } else { 0.0 };
        RoundTrip { uplink: Time::from_secs(seconds * (0.5 + handshake)), downlink: Time::from_secs(seconds / 2.0) }
    }

    /// The wait before another attempt, or `None` if the client gives up.
    pub(super) fn backoff(&self, key: u64, retries: u32, reason: Refusal) -> Option<Time> {
        let policy = self.settings.retries?;
        if !reason.is_transient() || retries >= policy.max {
            return None;
        }
        let spread = 0.5 + Stream::Backoff.of(combine(key, retries.into())).random::<f64>();
        Some(Time::from_secs(policy.backoff.secs() * 2_f64.powi(retries as i32) * spread))
    }
}

#[cfg(test)]
mod tests {
    use statrs::statistics::Statistics;

    use super::*;
    use crate::scenario::Retries;
    use crate::units::Share;

    #[test]
    fn a_new_connection_takes_two_more_round_trips() {
        let client = Client { rtt: Time::from_ms(100.0), new_connections: Share(1.0), ..Client::default() };
        let trip = Connection::new(client).round_trip(1, 0);
        assert_eq!((trip.uplink.ms(), trip.downlink.ms()), (250.0, 50.0));
    }

    #[test]
    fn round_trips_have_the_stated_mean_and_deviation() {
        let client = Client { rtt: Time::from_ms(100.0), jitter: Time::from_ms(30.0), ..Client::default() };
        let connection = Connection::new(client);
        let trips: Vec<f64> = (0..10_000).map(|key| 2.0 * connection.round_trip(key, 0).downlink.ms()).collect();
        // The standard error of either is about 0.3 ms.
        assert!(((&trips).mean() - 100.0).abs() < 1.2 && ((&trips).std_dev() - 30.0).abs() < 1.2);
    }

    #[test]
    fn the_backoff_doubles_until_the_client_gives_up() {
        let retries = Some(Retries { max: 3, backoff: Time::SECOND });
        let connection = Connection::new(Client { retries, ..Client::default() });
        for (retries, mean) in [(0, 1.0), (1, 2.0), (2, 4.0)] {
            for key in 0..100 {
                let wait = connection.backoff(key, retries, Refusal::Shed).unwrap();
                assert!((0.5 * mean..=1.5 * mean).contains(&wait.secs()));
            }
        }
        assert_eq!(connection.backoff(0, 3, Refusal::Shed), None);
        assert_eq!(connection.backoff(0, 0, Refusal::TooLongForModel), None);
    }
}
