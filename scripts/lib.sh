# shellcheck shell=bash
# Sourced by the other scripts: goes to the repository's root, and installs what is missing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rrun

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need_packages NAME...: on systems without apt, the user installs them.
need_packages() {
  command -v apt-get >/dev/null || return 0
  local name missing=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$name" 2>/dev/null) == *ii* ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_packages_in() {
  local names
  mapfile -t names < <(grep -hv -e '^#' -e '^$' "$@")
  need_packages "${names[@]}"
}

# use_venv NAME REQUIREMENTS: makes or updates a virtual environment in the cache, and puts it first in PATH.
use_venv() {
  local venv=$cache/$1
  if ! cmp -s "$2" "$venv/requirements.txt"; then
    /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement "$2" >&2
    cp "$2" "$venv/requirements.txt"
  fi
  export PATH=$venv/bin:$PATH
}
