fn main() {
    // The embedding macro tracks changes to existing files, but not added ones.
    println!("cargo::rerun-if-changed=console");
}
