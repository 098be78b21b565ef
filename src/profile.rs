//! Hardware, model and engine profiles, and calibrations. They are data: no code branches on a name.

mod calibration;
mod engine;
mod hardware;
pub(crate) mod huggingface;
mod kernels;
mod layer;
mod library;
mod loaded;
mod model;
mod quantization;
mod reference;
mod synthesis;

pub use calibration::Calibration;
pub use engine::{BatchLimits, Batching, Engine, EngineSettings, Handoff, Overheads, Reserve};
pub use hardware::{Estimate, Family, Hardware, Pipeline, Topology};
pub use kernels::{Curve, Kernel, Kernels};
pub use layer::{Attention, Experts, Ffn, Layer, Matrix};
pub use library::{Kind, Library};
pub use loaded::Profile;
pub use model::Model;
pub use quantization::{Dtype, Math, Quantization, TensorGroup};
pub use reference::Reference;
