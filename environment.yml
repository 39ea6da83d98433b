# Everything that builds, tests and lints Ridgeline. `./dev` installs it; no root or GPU is needed.
name: ridgeline
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - clangxx=21.1.8
  - lld=21.1.8
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - llvm-tools=21.1.8
  - patchelf=0.17
  - python=3.12
  # Compiler
  - mlir=21.1.8
  - llvmdev=21.1.8
  - libonnx=1.22
  - libprotobuf=7.35
  - cuda-nvrtc-dev=13.0
  - eigen=5.0
  - fmt=12
  # Runtime, simulator and command line
  - cuda-driver-dev=13.0
  - cuda-cudart-dev=13.0
  - flatbuffers=25.12
  - xxhash=0.8
  - cli11=2.7
  - zlib=1.3
  - zstd=1.5
  # Triton backend
  - nlohmann_json=3.12
  # Python package
  - nanobind=2.12
  - dlpack=1.3
  # Tests and linters (`pip install` of the project takes only what is above this line)
  - clang-tools=21.1.8
  - lit=22
  - gtest=1.18
  - cuda-nvdisasm=13.0
  - cuda-cuobjdump=13.0
  - pip
  - numpy=2
  - pytest=9
  - ruff=0.16
  - mypy=1.20
  # Python references for the tests. conda-forge's onnx would tie libprotobuf to its own version.
  - pip:
      - onnx==1.22.0
      - onnxruntime==1.30.0
      - ml_dtypes==0.7.0
      - huggingface_hub==1.33.0
      - pytest-xdist==3.9.0
      # Drives the system's Chromium in the tests of the report.
      - playwright==1.66.1
      # ONNX Runtime's 4-bit quantizer imports it.
      - onnx-ir==1.0.0
      # To read photos and text, in the accuracy benchmark and the calibration example.
      - pillow==12.3.0
      - tokenizers==0.23.3
      # The chat example applies a model's template with it.
      - jinja2==3.1.6
