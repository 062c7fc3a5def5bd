#!/usr/bin/env bash
# Install the five agent programs, pinned, outside the checkout. Prints the folder that holds their
# commands. A finished install is reused; changing a pin makes a new one.
set -euo pipefail

NODE_MAJOR=24
PACKAGES=(
  @anthropic-ai/claude-code@2.1.358
  @google/gemini-cli@0.72.0
  @earendil-works/pi-coding-agent@1.11.0
  @openai/codex@0.177.4
  opencode-ai@1.19.5
)

pins=$(echo "$NODE_MAJOR ${PACKAGES[*]}" | sha256sum | cut -c1-12)
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/skill-creator/runtimes-$pins
bin=$prefix/bin

find_node() {
  if node -e "process.exit(+(parseInt(process.versions.node) < $NODE_MAJOR))" 2>/dev/null; then
    node_bin=$(dirname "$(node -p process.execPath)")
  elif command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$prefix/node" --channel conda-forge "nodejs=$NODE_MAJOR"
    node_bin=$prefix/node/bin
  else
    echo "The runtime tests need Node $NODE_MAJOR or newer. Install it, or micromamba to fetch it."
    exit 2
  fi
}

install_all() {
  echo "Installing the agent programs in $prefix (about 1.5 GB)"
  rm -rf "$prefix"/*
  find_node
  PATH=$node_bin:$PATH npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund \
    --no-package-lock --loglevel error "${PACKAGES[@]}"

  # No install script has run, so two commands come straight from their platform packages.
  local modules=$prefix/node_modules platform
  platform=$("$node_bin/node" -p 'process.platform + "-" + process.arch')
  mkdir "$bin"
  ln -s "$node_bin/node" "$modules"/.bin/{codex,gemini,pi} "$bin"
  ln -s "$modules/@anthropic-ai/claude-code-$platform/claude" "$bin"
  ln -s "$modules/opencode-$platform/bin/opencode" "$bin"
  # OpenCode's skill tool needs ripgrep and would download it. Codex ships one.
  ln -s "$modules/@openai/codex-$platform"/vendor/*/codex-path/rg "$bin"
}

complete() {
  for name in node claude codex gemini opencode pi rg; do [ -x "$bin/$name" ] || return 1; done
}

mkdir -p "$prefix"
exec 9>"$prefix/.lock"
flock 9
complete || install_all >&2
complete || { echo "A command is missing from $bin. Is this platform supported?" >&2; exit 2; }
echo "$bin"
