//! The reports and rejects of a chain's earlier stages.

use std::sync::Arc;

use super::Owner;
use crate::map::Plan;
use crate::runtime::Report;
use crate::store::ReadAt;

/// What a job that made a dataset hands on to the one that publishes.
pub(super) struct Stage {
    pub report: Report,
    pub rejects: Option<Arc<dyn ReadAt>>,
    pub _owner: Option<Owner>,
}

/// The jobs behind some datasets, oldest first, each once.
#[derive(Default)]
pub(crate) struct Lineage(pub(super) Vec<Arc<Stage>>);

impl Lineage {
    pub fn of(plan: &Plan) -> Self {
        let mut stages: Vec<Arc<Stage>> = Vec::new();
        for stage in plan.dependencies::<Lineage>().flat_map(|lineage| &lineage.0) {
            if !stages.iter().any(|known| Arc::ptr_eq(known, stage)) {
                stages.push(Arc::clone(stage));
            }
        }
        Lineage(stages)
    }

    pub fn reports(&self) -> Vec<Report> {
        self.0.iter().map(|stage| stage.report.clone()).collect()
    }

    pub fn rejects(&self) -> Vec<&dyn ReadAt> {
        self.0.iter().filter_map(|stage| stage.rejects.as_deref()).collect()
    }
}
