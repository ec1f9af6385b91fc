//! Why something waits or is missing, for stacks and for load balancers alike.

use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, EnumIter, IntoStaticStr};

use super::wording;
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Deserialize)]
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
    ControllerDown,
    CredentialRevoked,
    ScriptFailed,
    QuotaExceeded,
    NoValidHost,
    ImageMissing,
    SignalRefused,
    ServerLocked,
    ServerNotRunning,
    ComputeHostDown,
    GuestBootFailed,
    AgentNotConfigured,
    GuestNetworkFailed,
    GuestScriptFailed,
    MagnumMisconfigured,
    CallbackUnresolvable,
    CallbackInsideGuestSubnet,
    CallbackLoopback,
    CallbackInternalEndpoint,
    CallbackRegionMissing,
    NoRouteOut,
    GuestTrafficBlocked,
    CallbackServiceDown,
    CallbackTls,
    NoGuestGetsThrough,
    AgentNeverCalled,
    AgentIdle,
    GuestStillDownloading,
    QueuedBehind,
    ScriptRunning,
    SignalsPartial,
    HookWaiting,
    EarlierActionRunning,
    ServiceSlow,
    TimeoutTooShort,
    // Of clusters.
    CloudObjectInUse,
    DrainBlocked,
    VolumeNotDetached,
    ProviderError,
    MachineReplacedRepeatedly,
    AddonNotReady,
    MagnumNotSyncing,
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

/// What the JSON of every cause has.
#[derive(Serialize)]
struct Shown<'a> {
    id: CauseId,
    confidence: Confidence,
    summary: &'a Text,
    evidence: &'a [Text],
    next: &'a Option<Text>,
    fix: &'static str,
}

impl<'a> From<&'a Cause> for Shown<'a> {
    fn from(cause: &'a Cause) -> Self {
        let Cause { id, confidence, summary, evidence, next, .. } = cause;
        Self { id: *id, confidence: *confidence, summary, evidence, next, fix: wording::fix(*id) }
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct OfStack<'a> {
            #[serde(flatten)]
            cause: Shown<'a>,
            blockers: &'a [Text],
        }
        OfStack { cause: self.into(), blockers: &self.blockers }.serialize(serializer)
    }
}

/// In a finding's JSON a cause has `mend` in place of `blockers`.
pub(super) fn serialize_for_finding<S: Serializer>(causes: &[Cause], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct OfFinding<'a> {
        #[serde(flatten)]
        cause: Shown<'a>,
        mend: &'a Option<Text>,
    }
    serializer.collect_seq(causes.iter().map(|cause| OfFinding { cause: cause.into(), mend: &cause.mend }))
}
