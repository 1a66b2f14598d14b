# shellcheck shell=sh disable=SC2154
# Makes the environment of --deps in $slot, and prints the shell code that activates it. It starts in the job's folder,
# and the agent puts these settings before it:
#
#   kind       uv, script, pixi, poetry, conda, pyproject or requirements
#   file       the declaration, relative to the job's folder
#   folder     where its installer is run, likewise
#   python     the version that the project asks for, if any
#   local      the names of the packages that are built from its own folders, or - for one whose name is not known
#   groups     the dependency groups that are installed too, where no lock says so
#   has        any of: package, own-index, lock, pip, no-code if the project's own files are not here yet,
#              and installed if another host has made the environment
#   cuda       the newest major CUDA release that the driver runs, if it is not the newest of all
#   backend    uv's name for the build of torch to take then
#   driver     the NVIDIA driver's version
#   in_container  yes, or empty
#   slot       its folder, which holds the file `whole` once an installation has come to its end
#   downloads  a folder for caches
#   head_start  a file that is locked while those are being filled for this job
set -eu
exec 4>&1 >&2
unset VIRTUAL_ENV PYTHONHOME UV_SYSTEM_PYTHON UV_NO_SYNC PIXI_IN_SHELL PIXI_PROJECT_MANIFEST PIXI_ENVIRONMENT_NAME
folder=$(cd "./$folder" && pwd)
file=$(cd "./$(dirname -- "$file")" && pwd)/$(basename -- "$file")
venv=$slot/venv
poetry_version=2.5.4
poetry_export_version=1.10.1

has() { case " $has " in *" $1 "*) ;; *) return 1 ;; esac }
quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }
activate() { printf '%s\n' "$*" >&3; }

# The builds that belong with one torch, and so are kept or replaced together.
of_torch='^(torch|torchvision|torchaudio|torchtext|torch-xla|torch-neuronx|triton|pytorch-triton.*|habana.*|neuronx.*'
of_torch=$of_torch'|libneuronxla|apex|flash-attn|transformer-engine.*|deepspeed)$'
of_cuda='^(triton|cuda-(bindings|toolkit)|nvidia-(cu|nccl|nv).*)$'

# Sets $base to the machine's own Python, and writes down what it has of those. Fails if it has no torch.
look_at_own_torch() {
  base=$(command -v python3 || command -v python) || return
  "$base" -I -c 'import site, sys; print("\n".join(sys.path[1:] + [site.getusersitepackages()]))' |
    grep -E '/(site|dist)-packages$' >"$slot/own-folders" || return
  while read -r packages; do ls "$packages" 2>/dev/null || :; done <"$slot/own-folders" |
    sed -n -E 's/^([^-]+)-([^-]+).*\.(dist|egg)-info$/\1==\2/p' | tr 'A-Z_' 'a-z-' |
    awk -F == -v names="$of_torch" '$1 ~ names && !seen[$1]++' >"$slot/own"
  grep -q '^torch==' "$slot/own"
}

# No index has a build to take its place. NVIDIA's own images have versions such as 2.8.0a0+5228986c39.nv25.5.
is_a_vendors_torch() {
  case $RRUN_ACCELERATOR in
    gaudi | neuron) ;;
    amd) while read -r packages; do cat "$packages/torch/version.py" 2>/dev/null || :; done <"$slot/own-folders" |
      grep -Eq "^hip.*= *['\"]" ;;
    *) grep -Eq '^torch==.*(a0\+|\.nv)' "$slot/own" ;;
  esac
}

version_of() { "$1" -I -c 'import sys; print("%d.%d" % sys.version_info[:2])'; }

make_venv() {
  [ -x "$venv/bin/python" ] && return
  rm -rf "$venv"
  if has pip; then set -- --seed "$@"; fi
  (cd "$folder" && uv venv --quiet "$@" "$venv")
}

# The environment's own packages come first, and the machine's after them.
keep_own_torch() {
  echo "rrun: keeping the $(grep '^torch==' "$slot/own") that is installed here"
  for packages in "$venv"/lib/python*/site-packages; do
    "$base" -I -c 'import sys
for line in sys.stdin: print("import site; site.addsitedir(%r)" % line.rstrip("\n"))' \
      <"$slot/own-folders" >"$packages/zz-rrun-own-torch.pth"
  done
  # Their first lines name the machine's Python, which lacks the project's packages.
  for program in torchrun deepspeed; do
    script=$(command -v "$program") || continue
    [ ! -e "$venv/bin/$program" ] || continue
    printf '#!/bin/sh\nexec %s %s "$@"\n' "$(quoted "$venv/bin/python")" "$(quoted "$script")" >"$venv/bin/$program"
    chmod 755 "$venv/bin/$program"
  done
  sed 's/==.*/ ; sys_platform == "never"/' "$slot/own" >"$slot/left-out.txt"
  keeps_torch=yes
}

prepare_venv() {
  keeps_torch='' has_own_torch=''
  if look_at_own_torch 2>/dev/null; then has_own_torch=yes; fi
  if [ "$has_own_torch" ] && is_a_vendors_torch; then
    make_venv --python "$base"
    own_version=$(version_of "$base")
    case $python in '' | "$own_version" | "$own_version".* | [\<\>=~!]*) ;; *)
      echo "rrun: warning: the project asks for Python $python, but the vendor's torch is built for $own_version"
      ;;
    esac
    keep_own_torch
  else
    make_venv --python-preference system ${python:+--python "$python"}
  fi
  export VIRTUAL_ENV="$venv" UV_PROJECT_ENVIRONMENT="$venv" UV_PYTHON="$venv/bin/python"
  [ -z "$driver" ] || export UV_CUDA_DRIVER_VERSION="$driver"
}

# A lock's torch that cannot work here gives way to the same release, built for this machine.
refit_torch() {
  [ -z "$keeps_torch" ] || return 0
  built_for=$(sed -n "s/^cuda[^=]*= *['\"]\([0-9]*\).*/\1/p" "$venv"/lib/python*/site-packages/torch/version.py 2>/dev/null) || :
  [ "$cuda" ] && [ "${built_for:-0}" -gt "$cuda" ] || return 0
  echo "rrun: this torch is for CUDA $built_for, which does not run here; installing the same release for this machine"
  set --
  for package in $(uv pip freeze --quiet | sed -n -E 's/^(torch(vision|audio)?==[^+]*).*/\1/p'); do
    set -- "$@" "$package" --reinstall-package "${package%==*}"
  done
  if (cd / && uv pip install --torch-backend "$backend" "$@"); then
    activate "export UV_NO_SYNC=1"
  else
    echo "rrun: warning: there is no such build, so torch stays as it is"
  fi
}

sync_lock() {
  lock=$1
  shift
  if has no-code; then set -- "$@" --frozen --no-install-local; fi
  # What their builds write into the job's folder, such as a version file, is not in this one yet.
  for name in $local; do set -- "$@" --reinstall-package "$name"; done
  if [ "$keeps_torch" ]; then
    # shellcheck disable=SC2013
    for name in $(sed 's/==.*//' "$slot/own"; sed -n 's/^name = "\(.*\)".*/\1/p' "$lock" | grep -E "$of_cuda" || :); do
      set -- "$@" --no-install-package "$name"
    done
    activate "export UV_NO_SYNC=1"
  fi
  (cd "$folder" && uv sync "$@")
  refit_torch
}

# An image's torch fits the driver and is there already, so it stays if the requirements allow that.
may_keep_images_torch() {
  [ "$has_own_torch" ] && [ "$in_container" ] && ! has own-index || return
  [ "$(version_of "$base")" = "$(version_of "$venv/bin/python")" ] || return
  [ ! -e "$slot/left-out.txt" ] || return 0
  sed 's/+.*//' "$slot/own" >"$slot/constraints.txt"
  (cd "$folder" && uv pip install --quiet --dry-run --constraint "file://$slot/constraints.txt" "$@") 2>/dev/null
}

install_requirements() {
  if [ -z "$keeps_torch" ] && may_keep_images_torch "$@"; then keep_own_torch; fi
  if [ "$keeps_torch" ]; then
    set -- "$@" --override "file://$slot/left-out.txt"
  elif [ "$cuda" ] && ! has own-index; then
    set -- "$@" --torch-backend "$backend"
  fi
  for name in $local; do [ "$name" = - ] || set -- "$@" --reinstall-package "$name"; done
  (cd "$folder" && uv pip install "$@")
  [ "$kind" != pyproject ] || activate "export UV_NO_SYNC=1"
  refit_torch
}

install_with_uv() {
  prepare_venv
  case $kind in
    uv) sync_lock "$file" ;;
    script)
      if has lock; then sync_lock "$file.lock" --script "$file" --active; else install_requirements -r "$file"; fi
      ;;
    requirements) install_requirements -r "$file" ;;
    pyproject)
      set -- -r pyproject.toml
      if has package; then set -- -e .; fi
      for group in $groups; do set -- "$@" --group "$group"; done
      install_requirements "$@"
      ;;
    poetry)
      # Only Poetry reads its lock. It installs nothing, so that torch is seen to in one way.
      set --
      for group in $groups; do set -- "$@" --with "$group"; done
      (cd "$folder" && unset UV_PYTHON && uvx --quiet --python '>=3.10' --from "poetry==$poetry_version" \
        --with "poetry-plugin-export==$poetry_export_version" poetry export "$@" --without-hashes --with-credentials \
        --output "$listing") >&2
      set -- -r "$listing" --index-strategy unsafe-first-match
      if has package; then set -- "$@" -e .; fi
      install_requirements "$@"
      ;;
  esac
  activate "unset PYTHONHOME; export VIRTUAL_ENV=$(quoted "$venv") UV_PROJECT_ENVIRONMENT=$(quoted "$venv")"
  activate "export PATH=$(quoted "$venv/bin"):\$PATH"
}

# pixi names an environment after the project's path, and links it anew from its cache for another path.
install_with_pixi() {
  cd "$folder"
  if [ "$(cat "$slot/project" 2>/dev/null)" != "$folder" ] || [ "$local" ]; then rm -rf "$slot/pixi"; fi
  printf %s "$folder" >"$slot/project"
  mkdir -p "$slot/pixi"
  pixi config set --quiet --local detached-environments "$slot/pixi"
  pixi shell-hook --shell bash --no-completions --change-ps1 false >&3
}

install_with_micromamba() {
  export MAMBA_ROOT_PREFIX="$downloads/mamba"
  mkdir -p "$MAMBA_ROOT_PREFIX"
  if [ ! -d "$slot/conda" ] || [ "$local" ]; then
    rm -rf "$slot/conda"
    (cd "$folder" && PIP_CACHE_DIR=$downloads/pip micromamba create --yes --prefix "$slot/conda" --file "$file")
  fi
  micromamba shell activate --shell posix --prefix "$slot/conda" >&3
}

if has installed; then
  cat "$slot/activate" >&4
  echo "export UV_NO_SYNC=1 PIXI_FROZEN=true" >&4
  exit
fi
[ ! -e "$head_start" ] || flock "$head_start" true 2>/dev/null || :
[ -e "$slot/whole" ] || rm -rf "$slot"
rm -f "$slot/whole"
mkdir -p "$slot"
exec 3>"$slot/activate"
# In memory, since it may hold an index's password.
listing=/dev/shm/rrun-requirements-$$-$RRUN_RUN_ID.txt
trap 'rm -f "$listing"' EXIT
[ "$kind" != poetry ] || (umask 077 && : >"$listing")

case $kind in
  pixi) install_with_pixi ;;
  conda) install_with_micromamba ;;
  *) install_with_uv ;;
esac
: >"$slot/whole"
cat "$slot/activate" >&4
