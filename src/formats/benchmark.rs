//! The JSON results of benchmark clients. Each client's module turns its own names and units into [`BenchmarkRun`]s.

pub(super) mod aiperf;
mod aiperf_config;
mod aiperf_requests;
mod guidellm;
mod lenient;
mod run;
mod server;
mod vllm;

use std::path::Path;

use serde_json::Value;

#[cfg(test)]
pub(crate) use self::run::Growth;
pub(crate) use self::run::{ArrivalPattern, BenchmarkRun, Lengths, Prefixes, Ramp, Span, TimeLimit};
pub(crate) use self::server::Server;
use crate::error::{At, Result, bail, ensure};
use crate::input::document::parse_json;
use crate::input::read_text;
use crate::units::Bytes;

const FILE_LIMIT: Bytes = Bytes(512e6);

/// Gives the runs in a file's documents, of which there is at least one, unless another client wrote them.
type Reader = fn(&[Value]) -> Option<Vec<BenchmarkRun>>;

/// They are tried in this order.
const READERS: &[Reader] = &[guidellm::read, aiperf_requests::read, aiperf::read, vllm::read];
const CLIENTS: &str = "vllm bench serve, sglang.bench_serving, AIPerf or GuideLLM";

/// The runs in a file that is one JSON document, a list of them, or one per line.
pub(super) fn read(path: &Path) -> Result<Vec<BenchmarkRun>> {
    parse(&read_text(path, FILE_LIMIT)?).at(path.display())
}

fn parse(text: &str) -> Result<Vec<BenchmarkRun>> {
    let lines = || text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#'));
    let documents: Vec<Value> = if lines().all(|(line, _)| line.starts_with('{')) {
        lines().map(|(line, number)| parse_json(line).at(format_args!("line {number}"))).collect::<Result<_>>()?
    } else {
        match parse_json(text)? {
            Value::Array(documents) => documents,
            document => vec![document],
        }
    };
    ensure!(!documents.is_empty(), "it is empty");
    match READERS.iter().find_map(|read| read(&documents)) {
        Some(runs) => Ok(runs),
        None => bail!("this is not a result of {CLIENTS}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_one_document_a_list_or_one_per_line() {
        let runs = |text: &str| parse(text).map(|runs| runs.len()).map_err(|error| error.to_string());
        assert_eq!(runs("{\n  \"completed\": 1\n}"), Ok(1));
        assert_eq!(runs("{\"completed\": 1}\n\n{\"completed\": 2}\n"), Ok(2));
        assert_eq!(runs("[{\"completed\": 1, \"request_rate\": Infinity},\n {\"completed\": 2}]"), Ok(2));
        assert_eq!(runs("# two runs\n{\"completed\": 1}\n{\"completed\": 2}"), Ok(2));
        assert!(runs("{\"completed\": 1}\n{oops").unwrap_err().starts_with("line 2: "));
        assert!(runs("{\"name\": 1}").unwrap_err().contains("not a result of"));
        assert_eq!(runs("\n"), Err("it is empty".to_owned()));
    }
}
