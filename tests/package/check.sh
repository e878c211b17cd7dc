#!/bin/sh
# Builds and runs the examples from an archive alone, in a folder outside the checkout.
#
# usage: check.sh ARCHIVE
# needs: cc, c++, pkg-config, cmake and make
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/prefix" "$work/examples"
tar -xzf "$1" -C "$work/prefix"
cp -R "$checkout/examples/digits" "$work/examples"
cp "$checkout/examples/signatures.cc" "$checkout/tests/package/CMakeLists.txt" "$work"
cd "$work"
unset LD_LIBRARY_PATH
export PKG_CONFIG_PATH="$work/prefix/lib/pkgconfig"

# shellcheck disable=SC2046 # The flags are several words.
"${CC:-cc}" examples/digits/digits.c -o shared $(pkg-config --cflags --libs tensorflow)
LD_LIBRARY_PATH=prefix/lib ./shared >/dev/null
echo "C with pkg-config ... ok"

cmake -S . -B build -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build build >/dev/null
build/with_tensorflow >/dev/null
echo "C++ with CMake ... ok"

# Without the shared libraries, the rest cannot be using them.
rm prefix/lib/*.so*
# shellcheck disable=SC2046
"${CC:-cc}" examples/digits/digits.c -o static $(pkg-config --static --cflags --libs tensorflow)
./static >/dev/null
build/with_tensorflow_static >/dev/null
echo "static links ... ok"

prefix/bin/ferroflow check examples/digits/model >/dev/null
echo "the tool ... ok"

test -s prefix/LICENSE
grep -q '^==== prost ' prefix/THIRD_PARTY_LICENSES
echo "licences ... ok"
