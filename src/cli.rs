//! Flags, progress and exit codes.

mod arguments;
mod folder;
mod output;
mod progress;
mod starters;

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use serde_json::Value;

use self::arguments::{Cli, Command, Data, Judging, Listed, Overrides, ScenarioArguments};
use self::output::{Inputs, Output, print, tell};
use self::progress::Bar;
use crate::error::{At, Result, ensure};
use crate::metrics::Summary;
use crate::report::{Report, RequestLog};
use crate::scenario::{ScenarioFile, Source};
use crate::study::{self, ErrorLimit, Measurement, Study, Sweep};

/// The whole program. Its status is 0; 1 if a check fails or no plan exists; 2 for bad input.
pub fn main() -> ExitCode {
    match execute(Cli::parse().command) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            tell(format_args!("error: {error}"));
            ExitCode::from(2)
        }
    }
}

impl Overrides {
    fn open(&self, path: &Path) -> Result<Source> {
        let replaced = self.set.iter().map(|assignment| assigned_path(assignment));
        let replaced: Vec<&str> = replaced.chain(self.calibration.as_ref().map(|_| "calibration")).collect();
        let mut source = Source::open_replacing(path, &replaced)?;
        self.apply(&mut source)?;
        source.check_sections().at(path.display())?;
        Ok(source)
    }

    fn apply(&self, source: &mut Source) -> Result<()> {
        self.set.iter().try_for_each(|assignment| source.assign(assignment)).at("--set")?;
        self.calibration.iter().try_for_each(|path| source.calibrate_with(path))
    }

    /// One variant of a scenario that already has these overrides. Where both give a value, the command line wins.
    fn variant(&self, source: &Source, name: &str) -> Result<Source> {
        let mut variant = source.variant(name)?;
        let point = source.grid()?.variants().into_iter().find(|point| point.variant.as_deref() == Some(name));
        let varied: Vec<String> = point.into_iter().flat_map(|point| point.set.into_keys()).collect();
        let is_varied = |path: &str| varied.iter().any(|key| format!("{path}.").starts_with(&format!("{key}.")));
        for assignment in self.set.iter().filter(|assignment| is_varied(assigned_path(assignment))) {
            variant.assign(assignment).at("--set")?;
        }
        if let Some(path) = self.calibration.as_ref().filter(|_| is_varied("calibration")) {
            variant.calibrate_with(path)?;
        }
        Ok(variant)
    }
}

fn assigned_path(assignment: &str) -> &str {
    assignment.split('=').next().unwrap_or_default().trim()
}

impl Judging {
    /// Whether the results pass `--check`. Without that flag they all do.
    fn passes<'a>(&self, results: impl IntoIterator<Item = Option<&'a Summary>>) -> Result<bool> {
        let results: Vec<Option<&Summary>> = results.into_iter().filter(|_| self.check).collect();
        ensure!(
            results.iter().flatten().all(|result| result.overall.slo.is_some()),
            "--check: the scenario has no `slo` to check"
        );
        Ok(results.iter().all(|result| result.is_some_and(Summary::holds)))
    }
}

impl Data {
    fn read(&self) -> Result<(Vec<Measurement>, Inputs)> {
        let setup = self.scenario.as_deref().map(|path| self.overrides.open(path)).transpose()?;
        let mut points = study::read_measurements(&self.measurements, setup.as_ref())?;
        points
            .iter_mut()
            .filter_map(|point| point.source.as_mut().ok())
            .try_for_each(|source| self.overrides.apply(source))?;
        let sources = setup.iter().chain(points.iter().filter_map(|point| point.source.as_ref().ok()));
        let files = sources.flat_map(Source::files).chain(self.measurements.iter().cloned()).collect();
        let name = self.measurements[0].file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok((points, Inputs { name, files }))
    }
}

/// Runs a command. False if its check failed.
fn execute(command: Command) -> Result<bool> {
    let bar = Bar::new();
    let study = |judging: &Judging| Study { runs: judging.runs, progress: &bar };
    let plain = Study { runs: 1, progress: &bar };
    match command {
        Command::Run { arguments, variant, per_request } => run(&arguments, variant.as_deref(), per_request, &bar),
        Command::Sweep { arguments: ScenarioArguments { scenario, overrides, judging, saving }, vary, shard } => {
            let mut source = overrides.open(&scenario)?;
            vary.iter().try_for_each(|axis| source.vary(axis)).at("--vary")?;
            let output = Output::open(&saving, &source, "sweep", &bar);
            let sweep = study::sweep(&source, shard, study(&judging)).at(scenario.display())?;
            match shard {
                Some(shard) => output.finish_shard(&sweep, shard)?,
                None => output.finish(&sweep, || Report::of_sweep(&sweep))?,
            }
            judging.passes(sweep.points.iter().map(|point| point.result.as_ref()))
        }
        Command::Merge { shards, saving } => {
            let sweep = Sweep::merge(&shards)?;
            let inputs = Inputs { name: sweep.name.clone(), files: shards.into_iter().collect() };
            Output::open(&saving, inputs, "sweep", &bar).finish(&sweep, || Report::of_sweep(&sweep)).map(|()| true)
        }
        Command::Compare { scenarios, overrides, judging, saving } => {
            let sources: Vec<Source> = scenarios.iter().map(|path| overrides.open(path)).collect::<Result<_>>()?;
            let comparison = study::compare(&sources, study(&judging)).at(scenarios
                .iter()
                .map(|path| path.display().to_string())
                .collect::<Vec<_>>()
                .join(", "))?;
            let inputs = Inputs { name: sources[0].name(), files: sources.iter().flat_map(Source::files).collect() };
            Output::open(&saving, inputs, "compare", &bar)
                .finish(&comparison, || Report::of_comparison(&comparison))?;
            judging.passes(comparison.stated.points.iter().map(|point| point.result.as_ref()))
        }
        Command::Capacity(ScenarioArguments { scenario, overrides, judging, saving }) => {
            let source = overrides.open(&scenario)?;
            let capacity = study::capacity(&source, study(&judging)).at(scenario.display())?;
            Output::open(&saving, &source, "capacity", &bar).finish(&capacity, || Report::of_capacity(&capacity))?;
            Ok(judging.passes([Some(&capacity.result)])?
                && (!judging.check || capacity.most() >= capacity.stated.amount))
        }
        Command::Plan(ScenarioArguments { scenario, overrides, judging, saving }) => {
            let source = overrides.open(&scenario)?;
            let plan = study::plan(&source, study(&judging)).at(scenario.display())?;
            Output::open(&saving, &source, "plan", &bar).finish(&plan, || Report::of_plan(&plan))?;
            Ok(plan.best.is_some())
        }
        Command::Validate { data, max_error } => {
            let limits: Vec<ErrorLimit> =
                max_error.iter().map(|text| text.parse()).collect::<Result<_>>().at("--max-error")?;
            let (points, inputs) = data.read()?;
            let validation = study::validate(&points, plain);
            Output::open(&data.saving, inputs, "validate", &bar)
                .finish(&validation, || Report::of_validation(&validation))?;
            let failures = ErrorLimit::check(&limits, &validation).at("--max-error")?;
            for failure in &failures {
                tell(format_args!("check failed: {failure}"));
            }
            Ok(failures.is_empty())
        }
        Command::Calibrate(data) => {
            let (points, inputs) = data.read()?;
            let calibrated = study::calibrate(&points, plain)?;
            Output::open(&data.saving, inputs, "calibrate", &bar)
                .finish(&calibrated, || Report::of_calibration(&calibrated))
                .map(|()| true)
        }
        Command::Init { what } => print(starters::find(&what)?).map(|()| true),
        Command::List { what, json } => {
            let kinds: Vec<_> = [Listed::Model, Listed::Hardware, Listed::Engine]
                .into_iter()
                .filter(|kind| what.is_none_or(|what| what == *kind))
                .filter_map(Listed::kind)
                .collect();
            show(Report::of_list(&kinds, what.is_none_or(|what| what == Listed::Scenario))?, json)
        }
        Command::Show { what, name, json } => match what.kind() {
            Some(kind) => show(Report::of_profile(kind, &name)?, json),
            None => print(starters::find(&name)?).map(|()| true),
        },
        Command::Schema => print(format_args!("{:#}\n", ScenarioFile::json_schema())).map(|()| true),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tokencast", &mut script);
            print(String::from_utf8_lossy(&script)).map(|()| true)
        }
    }
}

fn show((report, document): (Report, Value), json: bool) -> Result<bool> {
    if json { print(format_args!("{document:#}\n")) } else { print(report) }.map(|()| true)
}

fn run(arguments: &ScenarioArguments, variant: Option<&str>, per_request: bool, bar: &Bar) -> Result<bool> {
    let ScenarioArguments { scenario: path, overrides, judging, saving } = arguments;
    let mut source = overrides.open(path)?;
    if let Some(name) = variant {
        source = overrides.variant(&source, name).at(path.display())?;
    }
    let scenario = source.resolve().at(path.display())?;
    let mut output = Output::open(saving, &source, "run", bar);
    let study = Study { runs: judging.runs, progress: bar };
    let run = if per_request {
        let mut log = RequestLog::in_file(output.growing_file("requests.csv")?, &scenario);
        let run = study.run(&source, &mut log).at(path.display())?;
        log.finish()?;
        run
    } else {
        study.run(&source, &mut ()).at(path.display())?
    };
    output.finish(&run.summary, || Report::of_run(&run))?;
    judging.passes([Some(&run.summary)])
}
