//! Builds the C core with its own CMake project, which knows the sources and each back end's flags.

fn main() {
    // Always optimised: that is the build which the proofs check.
    let out = cmake::Config::new("../..").profile("Release").build_target("lb25519_static").build();
    println!("cargo::rustc-link-search=native={}", out.join("build").display());
    println!("cargo::rustc-link-lib=static=lb25519");
    for input in ["CMakeLists.txt", "cmake", "include", "lib"] {
        println!("cargo::rerun-if-changed=../../{input}");
    }
}
