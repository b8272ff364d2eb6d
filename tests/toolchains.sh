# shellcheck shell=bash
# Functions that find or install the guests' toolchains; source this file.
# What is installed goes under $WITLING_TOOLCHAINS, and nowhere else.

TOOLCHAINS=${WITLING_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/witling-toolchains}
GO_VERSION=1.26.3
ZIG_VERSION=0.15.2
ASSEMBLYSCRIPT_VERSION=0.28.20
mkdir -p "$TOOLCHAINS"

require() {
  command -v "$1" >/dev/null && return
  echo "error: $1 is not installed; it is needed $2" >&2
  exit 1
}

# once DIR COMMAND...: fills DIR by running COMMAND, unless that has already
# succeeded. An interrupted installation starts over.
once() {
  local dir=$1
  shift
  [ -f "$dir/.complete" ] && return
  echo "installing $(basename "$dir")" >&2
  rm -rf "$dir"
  "$@" >&2
  touch "$dir/.complete"
}

# Each from_* function installs NAME at VERSION and sets $INSTALLED to its folder.

from_pypi() {
  INSTALLED=$TOOLCHAINS/$1-$2
  require python3 "to install $1"
  once "$INSTALLED" python3 -m pip install --quiet --target "$INSTALLED" "$1==$2"
}

from_npm() {
  INSTALLED=$TOOLCHAINS/${1##*/}-$2
  require npm "to install $1"
  # Without --force, npm refuses a package that is for the processor "wasm32".
  once "$INSTALLED" npm install --force --silent --no-audit --no-fund --prefix "$INSTALLED" "$1@$2"
}

from_conda() {
  INSTALLED=$TOOLCHAINS/$1-$2
  require micromamba "to install $1 $2, unless you install that yourself"
  once "$INSTALLED" micromamba create --quiet --yes --root-prefix "$TOOLCHAINS/mamba" \
    --prefix "$INSTALLED" --channel conda-forge "${@:3}" "$1=$2"
}

use_zig() {
  from_pypi ziglang "$ZIG_VERSION"
  export PATH=$INSTALLED/ziglang:$PATH ZIG_GLOBAL_CACHE_DIR=$TOOLCHAINS/zig-cache
  export ZIG_LOCAL_CACHE_DIR=$ZIG_GLOBAL_CACHE_DIR
}

# What the two JavaScript engines are built from: a C compiler for QuickJS, and the
# preludes, bundled into $PRELUDES. Call it at the top of the repository.
use_quickjs() {
  use_zig
  export PRELUDES=$PWD/target/preludes
  require npm "to bundle the preludes"
  (cd adapters/wasm/preludes && npm ci --silent --no-audit --no-fund && node build.js "$PRELUDES")
  export CC_wasm32_unknown_unknown=$PWD/adapters/wasm/engine/cc AR_wasm32_unknown_unknown="zig ar"
}

use_assemblyscript() {
  from_npm assemblyscript "$ASSEMBLYSCRIPT_VERSION"
  export PATH=$INSTALLED/node_modules/.bin:$PATH
}

use_go() {
  export GOTOOLCHAIN=local CGO_ENABLED=0
  # go:wasmexport, which reactors need, arrived in Go 1.24.
  [[ $(go env GOVERSION 2>/dev/null) =~ ^go1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 24)) && return
  from_conda go-nocgo "$GO_VERSION"
  export PATH=$INSTALLED/bin:$PATH
}

use_cargo_deny() {
  command -v cargo-deny >/dev/null && return
  from_conda cargo-deny 0.19.0
  export PATH=$INSTALLED/bin:$PATH
}

# use_rust_target TARGET: makes `cargo build --target TARGET` work, with an
# installed target, else one from rustup, else a standard library built here.
use_rust_target() {
  local target=$1 sysroot variable
  [ -d "$(rustc --print target-libdir --target "$target")" ] && return
  sysroot=$TOOLCHAINS/std-$(rustc_version)-$target
  [ -d "$sysroot" ] || { rustup target add "$target" >/dev/null 2>&1 && return; }
  once "$sysroot" build_std "$target" "$sysroot"
  variable=CARGO_TARGET_$(tr 'a-z-' 'A-Z_' <<<"$target")_RUSTFLAGS
  export "$variable=--sysroot $sysroot"
  # Cargo would use this in place of the target's own flags.
  unset RUSTFLAGS
}

rustc_version() {
  rustc --version | cut -d' ' -f2
}

build_std() {
  local target=$1 lib=$2/lib/rustlib/$1/lib library
  from_conda rust-src "$(rustc_version)" --no-deps
  library=$INSTALLED/lib/rustlib/src/rust/library
  RUSTC_BOOTSTRAP=1 __CARGO_DEFAULT_LIB_METADATA=wasm-sysroot \
    RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes --cap-lints=allow --remap-path-prefix=$library=/rustc/library" \
    cargo build --quiet --locked --release --target "$target" --target-dir "$2/build" \
    --manifest-path "$library/std/Cargo.toml" --features compiler-builtins-mem,panic-unwind
  mkdir -p "$lib/self-contained"
  cp "$2/build/$target/release/deps/"*.{rlib,rmeta} "$lib/"
  rm -rf "$2/build"
  if [[ $target == *wasi* ]]; then
    (cd "$lib/self-contained" && build_wasi_libc)
  fi
}

# Zig compiles wasi-libc on first use, and its link line says where it put it.
build_wasi_libc() {
  local model
  use_zig
  echo 'int main(void) { return 0; }' >empty.c
  for model in command reactor; do
    ZIG_VERBOSE_LINK=1 zig cc -target wasm32-wasi -Os -mexec-model=$model empty.c -o empty.wasm 2>&1 |
      grep '^wasm-ld' | tr ' ' '\n' |
      grep -E '/(crt1-[a-z]+\.o|libc\.a|libzigc\.a|libcompiler_rt\.a)$' |
      while read -r piece; do cp "$piece" .; done
  done
  mv libc.a musl.a
  # Rust links only libc.a, and Zig keeps sin, cos and tan in the other two.
  zig ar qcsL libc.a musl.a libzigc.a libcompiler_rt.a
  rm empty.c empty.wasm musl.a libzigc.a libcompiler_rt.a
}

# use_debian PROGRAM PACKAGE: the one installation that is the system's to make.
use_debian() {
  export PATH=$PATH:/usr/sbin
  if ! command -v "$1" >/dev/null && ((EUID == 0)) && command -v apt-get >/dev/null; then
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$2" >&2
  fi
  require "$1" "by the tests; on Debian, install the package $2"
}

# The real clients, servers and programs that the tests run.
use_clients() {
  use_debian chromium chromium
  use_debian nginx nginx-light
  use_debian tinyproxy tinyproxy-bin
  use_debian curl curl
  use_debian openssl openssl
  use_mcp_sdks
  from_npm playwright-core 1.66.1
  NODE_PATH+=:$INSTALLED/node_modules
  from_npm axe-core 4.14.1
  NODE_PATH+=:$INSTALLED/node_modules
  from_npm oidc-provider 9.5.2
  NODE_PATH+=:$INSTALLED/node_modules
  from_npm oauth2-mock-server 8.2.0
  NODE_PATH+=:$INSTALLED/node_modules
  from_pypi rotel 0.0.1a15
  export ROTEL=$INSTALLED/rotel/rotel-agent
  from_npm @esbuild/wasi-preview1 0.27.2
  export ESBUILD=$INSTALLED/node_modules/@esbuild/wasi-preview1/esbuild.wasm
  use_conformance
  use_registry
  use_servers filesystem@2026.8.31 memory@2026.8.31
}

use_mcp_sdks() {
  from_pypi mcp 2.4.1
  export PYTHONPATH=$INSTALLED
  from_npm @modelcontextprotocol/client 2.6.0
  export NODE_PATH=$INSTALLED/node_modules
  from_npm @modelcontextprotocol/sdk 1.32.3
  NODE_PATH+=:$INSTALLED/node_modules
}

use_registry() {
  use_debian docker-registry docker-registry
  from_conda oras 1.2.3
  export PATH=$INSTALLED/bin:$PATH
  from_conda cosign 3.0.4
  PATH=$INSTALLED/bin:$PATH
}

# use_servers NAME@VERSION...: puts MCP's own servers on the PATH, each as mcp-server-NAME.
use_servers() {
  for server in "$@"; do
    from_npm "@modelcontextprotocol/server-${server%@*}" "${server#*@}"
    export PATH=$INSTALLED/node_modules/.bin:$PATH
  done
}

# MCP's conformance suite, which needs a newer Node than the rest.
use_conformance() {
  from_conda nodejs 22.22.3
  export CONFORMANCE_NODE=$INSTALLED/bin/node
  from_npm @modelcontextprotocol/conformance 0.2.0-alpha.12
  export CONFORMANCE=$INSTALLED/node_modules/.bin/conformance
}

use_typescript() {
  from_npm typescript 7.1.2
  export PATH=$INSTALLED/node_modules/.bin:$PATH
}

use_python_checkers() {
  from_pypi mypy 2.5.0
  export PYTHONPATH=$INSTALLED
  from_pypi pytest 8.4.2
  PYTHONPATH+=:$INSTALLED
}

# The libraries that the tests and the benchmarks import. Call it at the top of the repository.
use_libraries() {
  require npm "to install the libraries that the tests import"
  (
    cd tests/libraries || exit
    if ! cmp -s package-lock.json node_modules/.installed; then
      npm ci --silent --no-audit --no-fund
      cp package-lock.json node_modules/.installed
    fi
    if ! cmp -s python/requirements.txt python/vendor/.installed; then
      rm -rf python/vendor
      python3 -m pip install --quiet --no-deps --target python/vendor --requirement python/requirements.txt
      cp python/requirements.txt python/vendor/.installed
    fi
  )
}
