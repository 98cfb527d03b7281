# shellcheck shell=bash
# With the whole workspace selected, this shares the host tests' build.
cargo build --quiet --manifest-path /repo/Cargo.toml --workspace --example misbehave
cp "$CARGO_TARGET_DIR/debug/examples/misbehave" .
