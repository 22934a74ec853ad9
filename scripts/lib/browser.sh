# shellcheck shell=bash disable=SC2154
# Installs Chromium, fonts, Node 22 and the npm packages that the tests use. Source it after tools.sh.

browser_tools() {
  need chromium:chromium chromium-headless-shell:chromium-headless-shell fc-list:fontconfig
  local font
  for font in 'Noto Sans CJK:fonts-noto-cjk' 'Noto Color Emoji:fonts-noto-color-emoji' 'Liberation:fonts-liberation'; do
    [[ $(fc-list : family) == *"${font%%:*}"* ]] || need "${font#*:}:${font#*:}"
  done

  PATH=$tools/node/bin:$tools/npm/node_modules/.bin:$PATH
  if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
    command -v micromamba >/dev/null || { echo "Please install Node 22 or later, or micromamba, first." >&2; return 1; }
    micromamba create --quiet --yes --prefix "$tools/node" --channel conda-forge nodejs=22
    hash -r
  fi
  if ! cmp -s scripts/requirements/npm.txt "$tools/npm/installed.txt"; then
    mkdir -p "$tools/npm"
    xargs npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$tools/npm" <scripts/requirements/npm.txt
    cp scripts/requirements/npm.txt "$tools/npm/installed.txt"
  fi
}
