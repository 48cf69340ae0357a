//! A policy with its parameters, as users write it: `name` or `name:key=value,key=value`.

use std::fmt;
use std::str::FromStr;

use loadloom_core::{
    Cluster, Decision, Event, Findings, Hold, Policy, TaskId, View, Wish, Workload, closest, did_you_mean,
};
use loadloom_sim::Options;

use crate::{Entry, ExternalPolicy, POLICIES, Param, Unsuited};

/// Why a policy spec is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {cure}")]
pub struct SpecError {
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub cure: String,
}

/// A registered policy with checked parameters.
#[derive(Clone, Debug)]
pub struct PolicySpec {
    entry: &'static Entry,
    given: Vec<(&'static str, String)>,
    external: Option<ExternalPolicy>,
}

impl From<ExternalPolicy> for PolicySpec {
    fn from(external: ExternalPolicy) -> Self {
        Self { external: Some(external), ..Self::of(&crate::external::ENTRY) }
    }
}

impl PolicySpec {
    /// The policy with its defaults.
    pub fn of(entry: &'static Entry) -> Self {
        Self { entry, given: Vec::new(), external: None }
    }

    /// The policy's entry in the registry.
    pub fn entry(&self) -> &'static Entry {
        self.entry
    }

    /// Whether it is from outside the registry.
    pub fn is_external(&self) -> bool {
        self.external.is_some()
    }

    /// Checks that the policy can run this input.
    pub fn check(&self, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
        (self.entry.check)(self, workload, cluster)
    }

    /// The same policy with this value of a parameter, if it takes that value and the user has given no other.
    pub fn with(&self, key: &str, value: &str) -> Option<Self> {
        let param = self.entry.params.iter().find(|param| param.name == key && !self.gives(param))?;
        let mut spec = self.clone();
        spec.given.extend((value != param.default).then(|| (param.name, value.to_owned())));
        param.check(value).is_ok().then_some(spec)
    }

    /// A fresh instance for one run.
    pub fn build(&self, seed: u64) -> Box<dyn Policy> {
        self.build_for(&Options { seed, ..Options::default() })
    }

    /// A fresh instance for a replay with these options, of which a built-in policy learns only the seed.
    pub fn build_for(&self, options: &Options) -> Box<dyn Policy> {
        let built_in = || (self.entry.build)(self, options.seed);
        self.external.as_ref().map_or_else(built_in, |external| (external.build)(options))
    }

    /// Boxes `policy` under this spec's name.
    pub(crate) fn boxed(&self, policy: impl Policy + 'static) -> Box<dyn Policy> {
        Box::new(Named { name: self.to_string(), policy })
    }

    /// The value of a parameter: as given, or else the policy's default, or else that of `param`.
    pub(crate) fn word(&self, param: &Param) -> &str {
        let given = self.given.iter().find(|(name, _)| *name == param.name).map(|(_, value)| value.as_str());
        given.unwrap_or_else(|| self.entry.params.iter().find(|own| own.name == param.name).unwrap_or(param).default)
    }

    /// The value of a parameter that is a number or a duration; NaN if it is `auto`.
    pub(crate) fn number(&self, param: &Param) -> f64 {
        param.kind.read(self.word(param)).unwrap_or(f64::NAN)
    }

    /// The value of a parameter that is a whole number, unless it is `auto`.
    pub(crate) fn count(&self, param: &Param) -> Option<u64> {
        param.kind.read(self.word(param)).map(|count| count as u64)
    }

    /// Whether the user wrote the parameter.
    pub(crate) fn gives(&self, param: &Param) -> bool {
        self.given.iter().any(|(name, _)| *name == param.name)
    }

    pub(crate) fn switch(&self, param: &Param) -> bool {
        self.word(param) == "true"
    }

    fn set(&mut self, setting: &str) -> Result<(), SpecError> {
        let (policy, params) = (self.entry.name, self.entry.params);
        let fail = |cause, cure| Err(SpecError { cause, cure });
        let Some((key, value)) = setting.split_once('=').map(|(key, value)| (key.trim(), value.trim())) else {
            let cure = format!("write `{policy}:key=value,key=value`; `loadloom policies {policy}` lists the keys");
            return fail(format!("`{setting}` is not a key=value pair"), cure);
        };
        let Some(param) = params.iter().find(|param| param.name == key) else {
            let cure = match params {
                [] => "it takes none".to_owned(),
                _ => did_you_mean(key, params.iter().map(|param| param.name)),
            };
            return fail(format!("policy `{policy}` has no parameter `{key}`"), cure);
        };
        if self.given.iter().any(|(name, _)| *name == key) {
            return fail(format!("parameter `{key}` is given twice"), "keep one".to_owned());
        }
        if let Err(cure) = param.check(value) {
            return fail(format!("`{value}` is not a value of `{key}` in policy `{policy}`"), cure);
        }
        self.given.push((param.name, value.to_owned()));
        Ok(())
    }
}

impl FromStr for PolicySpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let name = name.trim();
        let Some(entry) = POLICIES.iter().find(|entry| entry.name == name) else {
            let names = || POLICIES.iter().map(|entry| entry.name);
            let cure = match name.split_once(',') {
                Some((first, _)) if closest(first, names()).is_some() => "give each policy on its own".to_owned(),
                _ => did_you_mean(name, names()),
            };
            return Err(SpecError { cause: format!("there is no policy `{name}`"), cure });
        };
        let mut spec = Self::of(entry);
        settings.split(',').filter(|setting| !setting.trim().is_empty()).try_for_each(|setting| spec.set(setting))?;
        Ok(spec)
    }
}

impl fmt::Display for PolicySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.external.as_ref().map_or(self.entry.name, |external| &external.name))?;
        for (i, (key, value)) in self.given.iter().enumerate() {
            write!(f, "{}{key}={value}", if i == 0 { ':' } else { ',' })?;
        }
        Ok(())
    }
}

/// Gives a policy its spec as its name.
pub(crate) struct Named<P> {
    pub(crate) name: String,
    pub(crate) policy: P,
}

impl<P: Policy> Policy for Named<P> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.policy.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.policy.decide(view)
    }

    fn findings(&self) -> Findings {
        self.policy.findings()
    }

    fn hold(&self, task: TaskId, view: &View<'_>) -> Option<Hold> {
        self.policy.hold(task, view)
    }

    fn rents(&self) -> bool {
        self.policy.rents()
    }

    fn wish(&self, task: TaskId, view: &View<'_>) -> Option<Wish> {
        self.policy.wish(task, view)
    }

    fn keeps_pins(&self) -> bool {
        self.policy.keeps_pins()
    }

    fn heeds_rules(&self) -> bool {
        self.policy.heeds_rules()
    }

    fn pending_reason(&self, task: TaskId, view: &View<'_>) -> Option<&'static str> {
        self.policy.pending_reason(task, view)
    }

    fn name(&self) -> String {
        self.name.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        text.parse::<PolicySpec>().unwrap_err().to_string()
    }

    #[test]
    fn a_spec_prints_as_it_was_meant() {
        let spec: PolicySpec = " sjf: backfill = easy, priority=false".parse().unwrap();
        assert_eq!(spec.to_string(), "sjf:backfill=easy,priority=false");
    }

    #[test]
    fn mistakes_are_errors_with_a_cure() {
        assert_eq!(error("fcsf"), "there is no policy `fcsf`; did you mean `fcfs`?");
        assert_eq!(error("easy:oder=shortest"), "policy `easy` has no parameter `oder`; did you mean `order`?");
        assert!(error("easy:order=shortst").ends_with("did you mean `shortest`?"));
        assert!(error("easy:order").contains("not a key=value pair"));
        assert!(error("easy:order=arrival,order=shortest").contains("given twice"));
        assert!(error("random:x=1").ends_with("it takes none"));
        assert!(error("fcfs,easy").ends_with("give each policy on its own"));
    }

    #[test]
    fn every_default_is_a_valid_value() {
        for param in POLICIES.iter().flat_map(|entry| entry.params) {
            assert!(param.default == "auto" || param.kind.check(param.default).is_ok(), "{}", param.name);
        }
    }
}
