#!/bin/sh
# Install $FILE as one version of Bazel.
: "${version?}"
new=$DL_BAZEL/.new
make_folder "$DL_BAZEL"
trap 'rm -rf "$new"' EXIT
rm -rf "$new"
install -D -m 755 "$FILE" "$new/bazel"
said=$("$new/bazel" --version 2>&1 | head -n 1)
case $said in
    "bazel $version" | "bazel $version- "* | 'bazel no_version') ;;
    *) echo "error: this is not Bazel $version. It says: $said"; exit 1 ;;
esac
switch_in "$new" "$DL_BAZEL/$version"
point "/usr/local/bin/bazel-$version" "$DL_BAZEL/$version/bazel"
# Someone's own bazel, or Bazelisk, keeps the plain name.
case $(realpath -e "$(command -v bazel)" 2>/dev/null) in
    '' | "$DL_BAZEL"/*) point /usr/local/bin/bazel "$DL_BAZEL/$version/bazel" ;;
esac
