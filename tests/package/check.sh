#!/bin/sh
# Builds and runs the examples from an archive alone, in a folder outside the checkout.
#
# usage: check.sh ARCHIVE
# needs: cc, c++, pkg-config, cmake and make. For another machine, set CC, CXX and RUNNER, such as "qemu-aarch64 -L DIR".
#
# shellcheck disable=SC2046,SC2086 # The commands and the flags are several words.
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/prefix" "$work/examples"
case $1 in
*.zip)
    unzip -q "$1" -d "$work/prefix"
    exe=.exe system=-DCMAKE_SYSTEM_NAME=Windows
    ;;
*)
    tar -xzf "$1" -C "$work/prefix"
    exe='' system=''
    ;;
esac
cp -R "$checkout/examples/digits" "$work/examples"
cp "$checkout/examples/signatures.cc" "$checkout/tests/package/CMakeLists.txt" "$work"
cd "$work"
unset LD_LIBRARY_PATH DYLD_LIBRARY_PATH
export PKG_CONFIG_PATH="$work/prefix/lib/pkgconfig"
: "${CC:=cc}" "${RUNNER:=}"
# Windows looks for a DLL in the working folder.
if [ -n "$exe" ]; then cp prefix/lib/tensorflow.dll .; fi

$CC examples/digits/digits.c -o shared$exe $(pkg-config --cflags --libs tensorflow)
LD_LIBRARY_PATH=prefix/lib DYLD_LIBRARY_PATH=prefix/lib $RUNNER ./shared$exe >/dev/null
echo "C with pkg-config ... ok"

cmake -S . -B build -G "Unix Makefiles" -DCMAKE_PREFIX_PATH="$work/prefix" $system >/dev/null
cmake --build build >/dev/null
$RUNNER build/with_tensorflow$exe >/dev/null
echo "C++ with CMake ... ok"

# Without the shared libraries, the rest cannot be using them.
rm -f prefix/lib/*.so* prefix/lib/*.dylib prefix/lib/*.dll* prefix/lib/*.lib tensorflow.dll
$CC examples/digits/digits.c -o static$exe $(pkg-config --static --cflags --libs tensorflow)
$RUNNER ./static$exe >/dev/null
$RUNNER build/with_tensorflow_static$exe >/dev/null
echo "static links ... ok"

$RUNNER prefix/bin/ferroflow$exe check examples/digits/model >/dev/null
echo "the tool ... ok"

test -s prefix/LICENSE
grep -q '^==== prost ' prefix/THIRD_PARTY_LICENSES
echo "licences ... ok"
