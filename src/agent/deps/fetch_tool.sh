# shellcheck shell=sh
# Installs the pinned release of the tool $1 so that it is in $2/bin. $3 is a folder that no container can write to.
set -eu
tool=$1 place=$2 private=$3

uv_version=0.12.21
pixi_version=0.69.0
git_version=2.56.0
compiler_release=14
micromamba_version=2.9.0-0
case $(uname -m) in
  aarch64)
    uv_sha256=b7db8b4913e6cd34e6aabbe08ff82fbac7c1edae57747ea23118ca460f060d44
    micromamba_sha256=9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7
    platform=linux-aarch64
    ;;
  *)
    uv_sha256=26aaa1dce3ae90502b2d7aa15577587aa185e5ba13480afd03df6c95dc2bb55b
    micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
    platform=linux-64
    ;;
esac
releases=https://github.com/mamba-org/micromamba-releases/releases/download
micromamba_url=${RRUN_MICROMAMBA_URL:-$releases/$micromamba_version/micromamba-$platform}

scratch=$private/fetching
rm -rf "$scratch" "$place"
mkdir -p "$scratch"
trap 'rm -rf "$scratch"' EXIT

download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --connect-timeout 20 --retry 2 --output "$2" "$1"
  else
    wget -q -T 20 -O "$2" "$1"
  fi
}

get_micromamba() {
  [ ! -x "$private/micromamba-$micromamba_version" ] || return 0
  download "$micromamba_url" "$scratch/micromamba"
  if [ "$(sha256sum <"$scratch/micromamba" | cut -c 1-64)" != "$micromamba_sha256" ]; then
    echo "what came from $micromamba_url is not micromamba $micromamba_version: its SHA-256 differs" >&2
    exit 1
  fi
  chmod 755 "$scratch/micromamba"
  mv "$scratch/micromamba" "$private/micromamba-$micromamba_version"
}

# micromamba checks each package against the channel's SHA-256.
from_conda_forge() {
  micromamba=$(command -v micromamba) || micromamba=$private/micromamba-$micromamba_version
  [ -x "$micromamba" ] || get_micromamba
  # The user's settings may name a mirror. Their list of environments is no place for ours.
  [ ! -r "$HOME/.condarc" ] || cp "$HOME/.condarc" "$scratch"
  CONDA_PKGS_DIRS=$scratch/packages HOME=$scratch "$micromamba" create --yes --root-prefix "$scratch" --prefix "$place" \
    --override-channels --channel conda-forge "$1"
}

# The wheel holds static programs, and pip knows the machine's own index. It takes a tenth of conda-forge's time.
uv_from_its_wheel() {
  python3 -c 'import pip' 2>/dev/null || return
  echo "uv==$uv_version --hash=sha256:$uv_sha256" >"$scratch/uv.txt"
  PIP_REQUIRE_VIRTUALENV=0 PIP_USER=0 python3 -m pip install --quiet --no-cache-dir --retries 1 --timeout 20 --no-deps \
    --only-binary :all: --platform "musllinux_1_1_$(uname -m)" --target "$scratch/uv" --requirement "$scratch/uv.txt" &&
    mkdir -p "$place" && mv "$scratch/uv/bin" "$place"
}

case $tool in
  uv) uv_from_its_wheel || from_conda_forge "uv==$uv_version" ;;
  pixi) from_conda_forge "pixi==$pixi_version" ;;
  git) from_conda_forge "git==$git_version" ;;
  g++) from_conda_forge "gxx=$compiler_release" ;;
  micromamba)
    get_micromamba
    mkdir -p "$place/bin" "$place/ssl"
    cp "$private/micromamba-$micromamba_version" "$place/bin/micromamba"
    # It does not start without certificates, which a small image lacks.
    for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \
      /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem; do
      [ ! -r "$bundle" ] || cp "$bundle" "$place/ssl/cacert.pem"
    done
    ;;
esac
chmod -R a+rX "$place"
