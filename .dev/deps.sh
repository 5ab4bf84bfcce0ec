# shellcheck shell=bash
# Installs the pinned environments of .dev/env into .deps. Sourced by ./dev, which sets $root.

: "${root:?}"
mkdir -p "$root/.deps"
deps=$(realpath "$root/.deps")

conda_program() {
  local program
  for program in micromamba mamba conda; do
    command -v "$program" && return
  done
  echo "dev: rankrun installs its tools with micromamba, mamba or conda, and none is on PATH." >&2
  echo "dev: install one of them (https://mamba.readthedocs.io), then run this command again." >&2
  return 1
}

# install_env NAME: NAME.yml from conda-forge, then the wheels of NAME.txt if there is one.
install_env() {
  local pins=$root/.dev/env/$1 prefix=$deps/$1 conda packages
  conda=$(conda_program)
  echo "dev: installing the $1 environment into .deps/$1" >&2
  mapfile -t packages < <(sed -n 's/^  - //p' "$pins.yml")
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}" >&2
  if [[ -f $pins.txt ]]; then
    "$prefix/bin/python" -m pip install --quiet --no-deps --force-reinstall --root-user-action ignore \
      --requirement "$pins.txt" >&2
  fi
}

# provide NAME...: installs each environment whose pins have changed.
provide() {
  local name wanted
  for name in "$@"; do
    wanted=$(cat <(echo "$deps") "$root/.dev/env/$name".* | sha256sum)
    (
      flock 9
      if [[ ! -f $deps/$name/.pins || $(<"$deps/$name/.pins") != "$wanted" ]]; then
        install_env "$name"
        echo "$wanted" >"$deps/$name/.pins"
      fi
    ) 9>"$deps/$name.lock"
  done
}

# need NAME...: provides each environment, and puts it on PATH.
need() {
  local name
  provide "$@"
  for name in "$@"; do
    PATH=$deps/$name/bin:$PATH
  done
}

# provide_wheels NAME: the wheels of NAME.txt, not installed, in .deps/NAME-wheels.
provide_wheels() {
  local pins=$root/.dev/env/$1.txt folder=$deps/$1-wheels
  cmp --silent "$pins" "$folder/.pins" && return
  rm -rf "$folder"
  "$deps/build/bin/python" -m pip download --quiet --no-deps --dest "$folder" --requirement "$pins" >&2
  cp "$pins" "$folder/.pins"
}
