fn main() {
    // librealsense has its own, different xxHash under the names that the MCAP reader's LZ4 uses.
    // If a program exported its copy, the SDK would call that, and find every recording damaged.
    println!("cargo::rustc-link-arg=-Wl,--exclude-libs,ALL");
    println!("cargo::rerun-if-changed=../floret/build.rs");
}
