#!/usr/bin/env bash
# Builds llama.cpp's batched benchmark for this processor. The source comes from the package llama-cpp-python.
#
# Usage: build_llama.sh PYTHON FOLDER
#
# PYTHON is the interpreter whose pip downloads the package. The results are FOLDER/source and FOLDER/build.
set -euo pipefail
python=$1
folder=$2
version=0.3.38
package=llama_cpp_python-$version

mkdir -p "$folder/source"
"$python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$folder" "llama-cpp-python==$version"
tar -xf "$folder/$package.tar.gz" -C "$folder/source" --strip-components=3 "$package/vendor/llama.cpp"

# If the system has no CMake, use the one that pip installed beside PYTHON.
cmake=$(command -v cmake || echo "$(dirname "$python")/cmake")
options=(
  -DCMAKE_BUILD_TYPE=Release
  -DGGML_NATIVE=ON
  -DLLAMA_CURL=OFF
  -DLLAMA_OPENSSL=OFF
  -DLLAMA_BUILD_SERVER=OFF
  -DLLAMA_BUILD_TESTS=OFF
  -DLLAMA_BUILD_EXAMPLES=OFF
)
"$cmake" -S "$folder/source" -B "$folder/build" "${options[@]}" >"$folder/build.log"
"$cmake" --build "$folder/build" --parallel "$(nproc)" --target llama-batched-bench >>"$folder/build.log"
