# shellcheck shell=bash
# Sourced by the scripts that build the image of a cluster's nodes, which they change under $work.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive LC_ALL=C
umask 022

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
cache=${RRUN_LAB_HOME:-$HOME/.cache/rrun/lab}
base=$cache/image-$(sha256sum <"$here/build-image" | cut -c1-12)/bare

# Exits if the image is there.
begin_image() {
  kind=$1
  # lab/paths.py derives the same name.
  image=$cache/$kind-$(cat "$here/build-$kind-image" "$here/cluster-image.sh" "$here/build-image" | sha256sum | cut -c1-12)
  work=$cache/building-$kind
  mkdir -p "$cache"
  exec 9>"$cache/build-$kind.lock"
  flock 9
  [[ -d $image ]] && exit 0
  "$here/build-image"
  echo "Building the lab's $kind image (log: $cache/build-$kind.log)" >&2
  trap 'tail -n 20 "$cache/build-$kind.log" >&8' EXIT
  exec 8>&2 >"$cache/build-$kind.log" 2>&1
  rm -rf --one-file-system "$work"
  cp -a "$base" "$work"
}

install_packages() {
  local mirror
  apt-cache show tini &>/dev/null || apt-get update -qq
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Created-By: Packages' 'Codename: bookworm' | sed -n 1p)
  echo "deb $mirror bookworm main" >"$work/etc/apt/sources.list"
  cp -L /etc/resolv.conf "$work/etc/resolv.conf"
  printf '#!/bin/sh\nexit 101\n' >"$work/usr/sbin/policy-rc.d"
  chmod +x "$work/usr/sbin/policy-rc.d"
  chroot "$work" apt-get update -qq
  # A package may start a server to set itself up, which must not outlive this.
  unshare --pid --fork --ipc --uts --mount --root="$work" --mount-proc \
    apt-get install -y -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@"
  chroot "$work" apt-get clean
  rm -rf "$work"/var/lib/apt/lists/* "$work"/etc/{resolv.conf,apt/sources.list}
  touch "$work/etc/resolv.conf"
}

# install_programs FOLDER PACKAGE...: from conda-forge, into /opt/FOLDER.
install_programs() {
  micromamba create --yes --quiet --prefix "$work/opt/$1" --relocate-prefix "/opt/$1" --always-copy \
    --override-channels -c conda-forge "${@:2}"
}

finish_image() {
  mv "$work" "$image"
  touch "$image"
  find "$cache" -maxdepth 1 -name "$kind-*" -mtime +7 -exec rm -rf --one-file-system {} +
  trap - EXIT
}
