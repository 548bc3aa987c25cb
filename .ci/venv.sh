# Sourced by the other scripts: a fresh venv that goes when they end.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/venv"
source "$scratch/venv/bin/activate"

# Install a build of its own, leaving the checkout's extensions alone.
install_copy() {
  mkdir "$scratch/source"
  git ls-files -z | xargs -0 cp --parents -t "$scratch/source"
  pip install -q "$scratch/source[test]" "$@"
}
