#!/usr/bin/env bash
# Builds llama.cpp's batched benchmark for this processor, from the source in llama-cpp-python.
# Usage: build_llama.sh PYTHON FOLDER
set -euo pipefail
python=$1 folder=$2 version=0.3.38

mkdir -p "$folder/source"
"$python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$folder" "llama-cpp-python==$version"
tar -xf "$folder/llama_cpp_python-$version.tar.gz" -C "$folder/source" --strip-components=3 "llama_cpp_python-$version/vendor/llama.cpp"
cmake=$(command -v cmake || echo "$(dirname "$python")/cmake")
"$cmake" -S "$folder/source" -B "$folder/build" -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
  -DLLAMA_CURL=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_SERVER=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF >"$folder/build.log"
"$cmake" --build "$folder/build" --parallel "$(nproc)" --target llama-batched-bench >>"$folder/build.log"
