//! Why something waits or is missing, for stacks and for load balancers alike.

use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, EnumIter, IntoStaticStr};

use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub id: CauseId,
    pub confidence: Confidence,
    pub summary: Text,
    pub evidence: Vec<Text>,
    /// A shell command that shows more and changes nothing. Every cause of a stack has one.
    pub next: Option<Text>,
    /// A shell command that would put it right. Unlike `next`, it changes something. Only findings have one.
    #[serde(skip)]
    pub mend: Option<Text>,
    /// The paths of the stack's blockers that it is about.
    pub blockers: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Confidence {
    Observed,
    Likely,
}

/// Declared in the order in which causes of equal confidence are shown: the most decisive first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, Display, EnumIter, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CauseId {
    HeatLostWork,
    ServerNotRunning,
    ComputeHostDown,
    GuestBootFailed,
    AgentNotConfigured,
    GuestNetworkFailed,
    GuestScriptFailed,
    CallbackUnresolvable,
    CallbackInsideGuestSubnet,
    CallbackLoopback,
    CallbackInternalEndpoint,
    CallbackRegionMissing,
    NoRouteOut,
    GuestTrafficBlocked,
    CallbackServiceDown,
    CallbackTls,
    AgentNeverCalled,
    QueuedBehind,
    ScriptRunning,
    SignalsPartial,
    HookWaiting,
    ServiceSlow,
    TimeoutTooShort,
    // Of load balancers and Cluster API machines.
    ControlPlaneLabelMissing,
    SchemeMismatch,
    RegistrationFailed,
    PartlyRegistered,
    TargetTypeIp,
    BalancerNotActive,
    ClusterPaused,
    DeletedOutsideHeat,
    MemberNotDeclared,
    AddressChanged,
    HealthCheckFailing,
    ConditionNotTrue,
}

impl Cause {
    pub fn new(id: CauseId, confidence: Confidence, summary: &str) -> Self {
        let summary = Text::shared(summary);
        Self { id, confidence, summary, evidence: Vec::new(), next: None, mend: None, blockers: Vec::new() }
    }
}

/// In a finding's JSON a cause has `mend` in place of `blockers`.
pub(super) fn serialize_for_finding<S: Serializer>(causes: &[Cause], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct OfFinding<'a> {
        id: &'a CauseId,
        confidence: &'a Confidence,
        summary: &'a Text,
        evidence: &'a [Text],
        next: &'a Option<Text>,
        mend: &'a Option<Text>,
    }
    serializer.collect_seq(causes.iter().map(|cause| {
        let Cause { id, confidence, summary, evidence, next, mend, .. } = cause;
        OfFinding { id, confidence, summary, evidence, next, mend }
    }))
}
