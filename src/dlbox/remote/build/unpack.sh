#!/bin/sh
# Unpack the source in $FILE, and apply pairs of a patch's name and content.
: "${key?}"
trap 'rm -rf "$DL_BUILD/new"' EXIT
cd "$DL_BUILD" || exit
rm -rf new
mkdir new
tar -x --strip-components=1 -C new -f "$FILE"
[ -d new/tensorflow ] || { echo "error: that is not TensorFlow's source: it has no folder tensorflow"; exit 1; }
while [ $# != 0 ]; do
    printf %s "$2" | base64 -d | patch -d new -p1 --batch --forward || { echo "error: $1 does not apply"; exit 1; }
    shift 2
done
echo "$key" >new/.dlbox-inputs
rm -rf source
mv new source
