//! The name under which a replica reports on a request.

slotmap::new_key_type! {
    /// The cluster's name for one attempt at a request. A retry gets a new one, so whatever still comes for the old
    /// attempt finds nothing. A replica only hands it back.
    pub(crate) struct AttemptId;
}
