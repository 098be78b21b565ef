//! Rebuilds when a file is added to one of the embedded folders.

fn main() {
    for folder in ["hardware-profiles", "model-profiles", "engine-profiles", "scenarios"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
